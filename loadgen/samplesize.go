package loadgen

import (
	"fmt"
	"math"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// doubt says so if a sample is too small for the figure's percentile. It is large enough when
// the chance that none of it lies beyond the true percentile is 5% at most.
func (f figure) doubt(r *Result) string {
	if f.quantile <= 0 || f.quantile >= 1 {
		return ""
	}
	needed := int64(min(math.Ceil(math.Log(0.05)/math.Log(max(f.quantile, 1-f.quantile))), 1<<53))
	count := r.feltSample(f.histogram).exact.Count()
	if count >= needed || needed <= 0 {
		return ""
	}
	return fmt.Sprintf("needs %s samples, and has %s", display.Count(needed), display.Count(count))
}

func sampleWarning(clauses []Clause) []Warning {
	var doubts []string
	for _, c := range clauses {
		if c.Doubt != "" {
			doubts = append(doubts, c.Figure+display.OnlyIf(c.Class != "", " for class "+c.Class)+" "+c.Doubt)
		}
	}
	if doubts == nil {
		return nil
	}
	return []Warning{{"few_samples", display.WeakEvidence(strings.Join(doubts, "; "))}}
}
