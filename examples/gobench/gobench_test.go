// Package gobench_test measures a server from a Go benchmark, so that benchstat can compare
// two versions of it:
//
//	LLM_URL=http://127.0.0.1:8000 go test ./examples/gobench -bench . -benchtime 1x -count 6 > old.txt
//	# change the server, and do the same into new.txt
//	benchstat old.txt new.txt
//
// Without LLM_URL it measures the simulator.
package gobench_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

func BenchmarkServer(b *testing.B) {
	url := os.Getenv("LLM_URL")
	if url == "" {
		url = loadgentest.NewServer(b, loadgentest.Options{}).URL
	}
	for _, concurrency := range []int{1, 16} {
		b.Run(fmt.Sprint("concurrency=", concurrency), func(b *testing.B) {
			loadgentest.Benchmark(b, loadgen.Config{
				URL:         url,
				APIKey:      os.Getenv("OPENAI_API_KEY"),
				Workload:    loadgen.Synthetic{ISL: 1024, OSL: 64},
				Concurrency: concurrency,
			})
		})
	}
}
