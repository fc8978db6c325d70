// Mix sends chat and long retrieval prompts together, climbing to a peak, and prints each class's figures.
//
//	go run ./examples/mix -url http://127.0.0.1:8000
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func main() {
	url := flag.String("url", "http://127.0.0.1:8000", "the server")
	stage := flag.Duration("stage", 10*time.Second, "how long to climb, and to stay at the peak")
	flag.Parse()

	res, err := loadgen.Run(context.Background(), loadgen.Config{
		URL: *url,
		API: loadgen.Chat,
		Workload: traffic.Mix{
			{
				Name: "chat", Share: 70, SLO: "p90_ttft<=2s",
				SystemLen: 1500, ISL: counts("lognormal(median=200, p99=2k)"), OSL: counts("normal(mean=300, sd=100, min=16)"),
				Turns: counts("uniform(1, 6)"), Think: traffic.Fixed(time.Second),
			},
			{Name: "rag", Share: 30, ISL: counts("uniform(4k, 16k)"), OSL: traffic.Fixed(256)},
		},
		Stages: []loadgen.Stage{
			{Name: "climb", Duration: *stage, Rate: 1, To: new(10.0)},
			{Name: "peak", Duration: *stage, Rate: 10},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range res.GroupNames("class") {
		class := res.Groups["class"][name]
		fmt.Printf("%s: %d requests, median TTFT %v\n", name, class.Completed, class.TTFT.Quantile(0.5))
	}
	for _, clause := range res.SLO {
		fmt.Println(clause)
	}
}

func counts(text string) traffic.Distribution[int] {
	d, err := traffic.Parse[int](text)
	if err != nil {
		log.Fatal(err)
	}
	return d
}
