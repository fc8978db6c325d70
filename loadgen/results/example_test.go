package results_test

import (
	"fmt"
	"log"

	"github.com/goloadgen/go-loadgen/loadgen/results"
)

func ExampleLoad() {
	runs, err := results.Load("testdata")
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range runs {
		fmt.Printf("%s at concurrency %d: %g tokens/s\n", run.Model, run.Concurrency, run.Figures["output_throughput"])
	}
	// Output:
	// acme/model at concurrency 16: 1200 tokens/s
	// acme/model at concurrency 4: 380 tokens/s
}
