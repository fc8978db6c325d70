// Basic measures one point, and fails if it misses an objective.
//
//	go run ./examples/basic -url http://127.0.0.1:8000 -tokenizer path/to/model
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func main() {
	url := flag.String("url", "http://127.0.0.1:8000", "the server")
	folder := flag.String("tokenizer", "", "the model's folder; without it, lengths are approximate")
	objective := flag.String("objective", "p99_ttft<=2s", "what the run must meet")
	flag.Parse()

	workload := loadgen.Synthetic{ISL: 1024, OSL: 128}
	if *folder != "" {
		tok, err := tokenizer.Load(*folder)
		if err != nil {
			log.Fatal(err)
		}
		workload.Tokenizer = tok
	}

	res, err := loadgen.Run(context.Background(), loadgen.Config{
		URL:         *url,
		APIKey:      os.Getenv("OPENAI_API_KEY"),
		Workload:    workload,
		Concurrency: 16,
		Requests:    64,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, warning := range res.Warnings {
		log.Print(warning.Message)
	}
	fmt.Printf("%d requests, p99 TTFT %v, %.0f tokens/s\n", res.Completed, res.TTFT.Quantile(0.99), res.OutputThroughput())

	met, err := res.Meets(*objective)
	if err != nil {
		log.Fatal(err)
	}
	if !met {
		log.Fatalf("the run does not meet %s", *objective)
	}
}
