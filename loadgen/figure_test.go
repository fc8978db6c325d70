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
		"max_ttft<=300ms":   true,
		"max_ttft<300ms":    false,
		"p99.9_ttft<=0.3s":  true,
		"mean_ttft_ms<=199": false,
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
		"":                       "write a figure",
		"p99_ttft=5ms":           "write a figure",
		"p99_ttft<=500":          "with its unit",
		"p101_ttft<=5ms":         "no figure",
		"max_ttft<1ns,speed>1":   "no figure",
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
