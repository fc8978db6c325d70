package metrics_test

import (
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

func ExampleHistogram() {
	var latency metrics.Histogram[time.Duration]
	for i := range 10 {
		latency.Record(time.Duration(i+1) * 100 * time.Millisecond)
	}
	fmt.Println(latency.Count(), latency.Max(), latency.Quantile(0.99).Round(time.Millisecond))
	// Output: 10 1s 991ms
}

func ExampleHistogram_Merge() {
	var here, there metrics.Histogram[int64]
	here.RecordAll(slices.Values([]int64{100, 200}))
	there.RecordAll(slices.Values([]int64{300, 1000}))

	// Another machine sends its part as JSON.
	sent, err := json.Marshal(&there)
	if err != nil {
		log.Fatal(err)
	}
	var received metrics.Histogram[int64]
	if err := json.Unmarshal(sent, &received); err != nil {
		log.Fatal(err)
	}

	here.Merge(&received)
	fmt.Println(here.Count(), here.Mean(), here.Quantile(0.5))
	// Output: 4 400 250
}
