package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

func TestEveryPercentileIsCompared(t *testing.T) {
	before, after := run(2, 16, 1, classes(1, 8)), run(2, 16, 3, classes(3, 8))
	for _, statistic := range []string{"median", "p50", "p50.0", "p05", "p75", "p99.0", "p99.99"} {
		opts := compare.Options{Statistic: statistic}
		text := mustCompare(t, set(t, before), set(t, after), opts).Text()
		if strings.Count(text, statistic+" TTFT") != 3 || strings.Contains(text, "not in both") { // the whole, and two classes
			t.Errorf("%s:\n%s", statistic, text)
		}
		if c, err := compare.Results(inMemory(before), inMemory(after), opts); err != nil || c.Text() != text {
			t.Errorf("%s in memory: %+v, error %v", statistic, c, err)
		}
	}
}

func TestAStatisticThatTheFilesLackIsNoPass(t *testing.T) {
	file := func(throughput, ttft int) string {
		return set(t, fmt.Sprintf(`{"max_concurrency": 4, "completed": 40, "output_throughput": %d,
			"median_ttft_ms": %d, "p99_ttft_ms": %[2]d}`, throughput, ttft))
	}
	for statistic, listed := range map[string]bool{"p50": true, "p99.0": true, "p75": false, "mean": false} {
		opts := compare.Options{Statistic: statistic}
		c, err := compare.Paths(file(700, 20), file(700, 60), opts)
		if listed && (err != nil || c.Passed) || !listed && !strings.Contains(fmt.Sprint(err), "share the "+statistic) {
			t.Errorf("%s: %+v, error %v", statistic, c, err)
		}
		if mustCompare(t, file(700, 20), file(300, 20), opts).Passed {
			t.Errorf("%s: a loss of throughput passed", statistic)
		}
	}
}
