package loadgentest_test

import (
	"fmt"
	"testing"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

// A test can see how its code takes a server that fails one request in five.
func ExampleNewServer() {
	test := func(t testing.TB) {
		server := loadgentest.NewServer(t, loadgentest.Options{Fault: "engine-error", FaultEvery: 5})
		res, err := loadgen.Run(t.Context(), loadgen.Config{
			URL:          server.URL,
			Workload:     loadgen.Synthetic{ISL: 32, OSL: 8},
			Requests:     10,
			MaxErrorRate: 0.2,
		})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(res.Completed, "completed,", res.Errors[loadgen.KindStreamError].Count, "failed")
	}
	testing.Benchmark(func(b *testing.B) { // an example has no testing.T
		for b.Loop() {
			test(b)
		}
	})
	// Output: 8 completed, 2 failed
}
