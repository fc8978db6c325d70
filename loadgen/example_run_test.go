package loadgen_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// startServer stands in for vLLM, SGLang or another server.
func startServer(fault sim.Fault) *sim.Server {
	server, err := sim.Start(sim.Options{Unpaced: true, Fault: fault, FaultEvery: 5})
	if err != nil {
		log.Fatal(err)
	}
	return server
}

func ExampleRun() {
	server := startServer("")
	defer server.Close()

	res, err := loadgen.Run(context.Background(), loadgen.Config{
		URL:         server.URL,
		Workload:    loadgen.Synthetic{ISL: 128, OSL: 16},
		Concurrency: 4,
		Requests:    40,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(res.Completed, "requests gave", res.OutputTokens, "tokens")
	fmt.Println(res.Meets("p99_ttft<=1m,error_rate<=0"))
	// Output:
	// 40 requests gave 640 tokens
	// true <nil>
}

// A run with too many failures returns its result as well as an error.
func ExampleRun_invalid() {
	server := startServer("503")
	defer server.Close()

	res, err := loadgen.Run(context.Background(), loadgen.Config{URL: server.URL, Workload: loadgen.Synthetic{ISL: 8, OSL: 8}})
	if errors.Is(err, loadgen.ErrInvalid) {
		fmt.Println(res.Completed, "completed, and", res.Errors[loadgen.KindHTTPStatus].Count, "were refused")
	}
	// Output: 8 completed, and 2 were refused
}

func ExampleResult_UnmarshalJSON() {
	file := `{"completed": 10, "total_output_tokens": 5000, "duration": 2.5, "loadgen": {"format": 1, "valid": true}}`
	var res loadgen.Result
	if err := json.Unmarshal([]byte(file), &res); err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Figure("output_throughput"))
	fmt.Println(res.Figure("p99_ttft"))
	// Output:
	// 2000 true
	// 0 false
}

// A soak of an hour that gives up at the first failure.
func ExampleConfig_stopIf() {
	server := startServer("503")
	defer server.Close()

	res, _ := loadgen.Run(context.Background(), loadgen.Config{
		URL: server.URL, Workload: loadgen.Synthetic{ISL: 32, OSL: 8}, Rate: 100, Duration: time.Hour,
		StopIf: func(soFar *loadgen.Result) bool { return soFar.Failed > 0 },
	})
	fmt.Println(res.Warned("ended_early"))
	// Output: true
}

// The worst that the median TTFT became in any stretch of the run.
func ExampleTimeline_Quantiles() {
	server := startServer("")
	defer server.Close()

	res, err := loadgen.Run(context.Background(), loadgen.Config{URL: server.URL, Workload: loadgen.Synthetic{ISL: 32, OSL: 8}, Requests: 50})
	if err != nil {
		fmt.Println(err)
		return
	}
	var worst time.Duration
	for _, median := range res.Timeline.Quantiles("ttft", 0.5) {
		worst = max(worst, median)
	}
	fmt.Println(worst > 0 && worst < time.Minute)
	// Output: true
}
