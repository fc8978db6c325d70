package loadgen_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

func quickRun(t *testing.T, cfg loadgen.Config) *loadgen.Result {
	t.Helper()
	cfg.URL = loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	cfg.Workload = loadgen.Synthetic{ISL: 12, OSL: 4}
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func TestStopIfEndsARunThatStaysValid(t *testing.T) {
	res := quickRun(t, loadgen.Config{Rate: 200, Duration: time.Hour, SLO: "max_ttft<=1ns", StopIf: func(soFar *loadgen.Result) bool {
		return soFar.Completed >= 10 && !soFar.SLO[0].Held
	}})
	if !res.Warned("ended_early") || res.Completed < 10 {
		t.Errorf("%d completed, with %v", res.Completed, res.Warnings)
	}
}

func TestAPercentileBeyondItsSampleIsMarked(t *testing.T) {
	for _, test := range []struct {
		slo      string
		requests int
		doubt    string
	}{
		{"p99_ttft<=1h", 298, "needs 299 samples, and has 298"},
		{"p99_ttft<=1h", 299, ""},
		{"p99_itl<=1h", 100, ""}, // three gaps each
		{"p90_e2el<=1ns", 20, "needs 29 samples"},
		{"median_ttft<=1h", 4, "needs 5 samples"},
		{"max_ttft<=1h,mean_ttft<=1h,error_rate<=1%", 2, ""},
	} {
		res := quickRun(t, loadgen.Config{Requests: test.requests, SLO: test.slo})
		if res.Warned("few_samples") != (test.doubt != "") || !strings.Contains(res.SLO[0].Doubt, test.doubt) {
			t.Errorf("%v: got %q and %v", test, res.SLO[0].Doubt, res.Warnings)
		}
	}
}

func TestAMillionTokensCostTheGPUsTime(t *testing.T) {
	res := quickRun(t, loadgen.Config{GPUs: 8, GPUPrice: 2.5})
	spent := 8 * 2.5 * res.Duration.Hours()
	for name, tokens := range map[string]float64{"cost_per_million_tokens": 160, "cost_per_million_output_tokens": 40} {
		if got, _ := res.Figure(name); math.Abs(got*tokens/1e6/spent-1) > 1e-9 {
			t.Errorf("%s is %g, where %g tokens cost %g", name, got, tokens, spent)
		}
	}
	res.Settings.Shard = loadgen.Shard{Count: 2}
	if got, ok := res.Figure("cost_per_million_tokens"); ok {
		t.Errorf("a shard's tokens cost %g", got)
	}
}

func TestFewSamplesLeaveAStrictRunValid(t *testing.T) {
	cfg := loadgen.Config{URL: newStub(t, nil).URL, Workload: loadgen.Synthetic{ISL: 12, OSL: 4}, Strict: true, SLO: "p99_ttft<=1h"}
	res, _ := loadgen.Run(t.Context(), cfg) // a busy machine may draw other warnings
	if !res.Warned("few_samples") || strings.Contains(strings.Join(res.InvalidReasons, ""), "few_samples") {
		t.Errorf("warnings %v, invalid for %q", res.Warnings, res.InvalidReasons)
	}
}
