package loadgen

import (
	"strings"
	"testing"
	"time"
)

func TestMeets(t *testing.T) {
	res := &Result{Duration: 2 * time.Second, Completed: 9, Failed: 1, OutputTokens: 1000, Histograms: newHistograms()}
	for _, ms := range []int{100, 200, 300} {
		res.TTFT.Record(time.Duration(ms) * time.Millisecond)
	}
	for objective, want := range map[string]bool{
		"max_ttft<=300ms":          true,
		"max_ttft<300ms":           false,
		"max_ttft<301ms":           true,
		"max_ttft<=299ms":          false,
		"max_ttft>=300ms":          true,
		"max_ttft>=301ms":          false,
		"max_ttft>300ms":           false,
		"max_ttft>299ms":           true,
		"max_ttft<1ms,max_ttft<1h": false,
		"p99.9_ttft<=0.3s":         true,
		"mean_ttft_ms<=199":        false,
		"median_ttft > 150ms, output_throughput>=500": true,
		"median_ttft > 150ms, output_throughput>500":  false,
		"error_rate<=10%":    true,
		"error_rate<0.1":     false,
		"p99_tpot<=1h":       false, // it has no samples
		"request_goodput>=0": false,
		"accept_length<=10":  false,
	} {
		if got, err := res.Meets(objective); got != want || err != nil {
			t.Errorf("Meets(%q) = %v, %v; want %v", objective, got, err, want)
		}
	}
	for objective, want := range map[string]string{
		"":                       "write a metric",
		"p99_ttft=5ms":           "write a metric",
		"p99_ttft<=500":          "with its unit",
		"p101_ttft<=5ms":         "no metric",
		"max_ttft<1ns,speed>1":   "no metric",
		"output_throughput>5ms":  "not a number",
		"output_throughput>=50%": "not a number",
	} {
		if got, err := res.Meets(objective); got || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Meets(%q) = %v, %v; want an error with %q", objective, got, err, want)
		}
	}

	res.InvalidReasons = []string{"interrupted"}
	if met, _ := res.Meets("max_ttft<=1h"); met {
		t.Error("an invalid run met an objective")
	}
}

func TestAnObjectiveExplainsItself(t *testing.T) {
	res := fold(Limits{TTFT: time.Hour}, completed(200*ms, 100*ms, 10*ms))
	res.Warnings = []Warning{{Code: "overloaded"}}
	for objective, want := range map[string]string{
		"p99_ttft<=250ms":      "p99_ttft<=250ms missed: 300.0 ms",
		"p99_ttft<=1s":         "p99_ttft<=1s missed: 300.0 ms, but the server was overloaded",
		"good_rate>=90%":       "good_rate>=90% missed: 100.0%, but the server was overloaded",
		"output_throughput>=1": "output_throughput>=1 held: 55.00",
		"accept_length>=2":     "accept_length>=2 missed: the run has no such metric",
	} {
		if got, err := res.Check(objective); err != nil || got[0].String() != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}
