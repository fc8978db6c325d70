package scrape

import (
	"maps"
	"slices"
	"time"
)

// A Summary is what the pages showed between the mark and the stop. A nil figure is one that
// the server does not report, or a gauge of a run shorter than the time between samples.
type Summary struct {
	URLs  []string `json:"urls,omitempty"`  // the pages that answered, without credentials
	Notes []string `json:"notes,omitempty"` // what went wrong with any page

	Running *Gauge `json:"running,omitempty"`  // requests in the batch, over all engines
	Queued  *Gauge `json:"queued,omitempty"`   // requests waiting for it
	KVUsage *Gauge `json:"kv_usage,omitempty"` // 0 to 1, of the fullest engine

	Preemptions   *float64 `json:"preemptions,omitempty"`
	PrefixHitRate *float64 `json:"prefix_hit_rate,omitempty"` // 0 to 1, by tokens
	AcceptLength  *float64 `json:"accept_length,omitempty"`   // tokens per speculative step

	Samples []Sample `json:"samples,omitempty"` // evenly thinned to at most 512
	Series  []Series `json:"series,omitempty"`  // page by page, sorted by name and labels
}

// A Series is one name and set of labels on one page. A histogram appears as two counters,
// its _sum and its _count.
type Series struct {
	Name    string            `json:"name"` // as on the page, with any _total
	Labels  map[string]string `json:"labels,omitempty"`
	URL     string            `json:"url"`
	Counter bool              `json:"counter,omitempty"`
	Total   float64           `json:"total,omitempty"` // a counter's growth
	Avg     float64           `json:"avg,omitempty"`   // a gauge's mean; its last value if it was never sampled under load
	Max     float64           `json:"max,omitempty"`

	// With StartKeeping: a gauge's value, or a counter's growth so far, at each of these times.
	Values []float64   `json:"-"`
	Times  []time.Time `json:"-"`
}

func summarize(endpoints []*endpoint, h *history) Summary {
	var sum Summary
	growth := engineTable{}
	for _, e := range endpoints {
		sum.Notes = append(sum.Notes, e.notes()...)
		if e.answered {
			sum.URLs = append(sum.URLs, e.shown)
		}
		for _, key := range slices.Sorted(maps.Keys(e.series)) {
			s := e.series[key]
			if s.counter && (e.pages < 2 || e.mixed) { // one reading of a counter says nothing of the run
				continue
			}
			sum.Series = append(sum.Series, s.summary(e))
			if s.counter {
				growth.add(e.url, reading{s.name, s.labels, true, s.total})
			}
		}
	}
	if slices.ContainsFunc(endpoints, func(e *endpoint) bool { return e.mixed }) {
		return sum // even a gauge is that of only one replica at a time
	}
	totals, _, _ := growth.byName()
	sum.Running, sum.Queued, sum.KVUsage, sum.Samples = h.running.orNil(), h.queued.orNil(), h.kvUsage.orNil(), h.samples
	sum.Preemptions = first(totals, preemptionNames)
	sum.PrefixHitRate = firstRatio(totals, prefixHitRatios)
	if sum.PrefixHitRate == nil && h.prefixHits.Samples > 0 {
		sum.PrefixHitRate = new(h.prefixHits.Mean)
	}
	if sum.PrefixHitRate != nil && *sum.PrefixHitRate > 1 {
		sum.PrefixHitRate, sum.Notes = nil, append(sum.Notes, "the pages count more cached tokens than prompt tokens, so they give no hit rate")
	}
	sum.AcceptLength = firstRatio(totals, acceptLengthRatios)
	if sum.AcceptLength == nil && h.acceptLength.Samples > 0 {
		sum.AcceptLength = new(h.acceptLength.Mean)
	}
	return sum
}

func (s *series) summary(e *endpoint) Series {
	out := Series{Name: s.name, Labels: s.labels, URL: e.shown, Counter: s.counter, Values: s.kept, Times: e.times[len(e.times)-len(s.kept):]}
	switch {
	case s.counter:
		out.Total = s.total
	case s.during.Samples > 0:
		out.Avg, out.Max = s.during.Mean, s.during.Max
	default:
		out.Avg, out.Max = s.value, s.value
	}
	return out
}

func firstRatio(totals map[string]float64, ratios []ratio) *float64 {
	for _, r := range ratios {
		part, hasPart := totals[r.part]
		whole, hasWhole := totals[r.whole]
		if r.partOutside {
			whole += part
		}
		if hasPart && hasWhole && whole >= 1 {
			return new(part/whole + r.plus)
		}
	}
	return nil
}
