package scrape

import "time"

const maxSamples = 512

// A Sample holds the gauges at one moment. Nil means that the server has no such gauge.
type Sample struct {
	UnixMilli int64    `json:"unix_ms"`
	Running   *float64 `json:"running,omitempty"`
	Queued    *float64 `json:"queued,omitempty"`
	KVUsage   *float64 `json:"kv_usage,omitempty"`
}

// A Gauge sums up the samples of one value.
type Gauge struct {
	Mean    float64 `json:"mean"`
	Max     float64 `json:"max"`
	Samples int     `json:"samples"`
}

func (g *Gauge) add(value float64) {
	g.Samples++
	if g.Samples == 1 {
		g.Max = value
	}
	g.Mean += (value - g.Mean) / float64(g.Samples)
	g.Max = max(g.Max, value)
}

func (g Gauge) orNil() *Gauge {
	if g.Samples == 0 {
		return nil
	}
	return &g
}

// history follows the gauges over all pages. Its means and maxima use every sample, while
// its list thins out as the run grows.
type history struct {
	running, queued, kvUsage, acceptLength, prefixHits Gauge

	samples  []Sample
	seen     int
	halvings int
}

func (h *history) add(at time.Time, gauges engineTable) Sample {
	sums, means, highest := gauges.byName()
	if rate := first(means, prefixHitNames); rate != nil {
		h.prefixHits.add(*rate)
	}
	if length := first(highest, acceptLengthNames); length != nil && *length >= 1 { // 0 without speculation
		h.acceptLength.add(*length)
	}
	sample := Sample{at.UnixMilli(), first(sums, runningNames), first(sums, queuedNames), first(highest, kvUsageNames)}
	known := false
	for gauge, value := range map[*Gauge]*float64{&h.running: sample.Running, &h.queued: sample.Queued, &h.kvUsage: sample.KVUsage} {
		if value != nil {
			gauge.add(*value)
			known = true
		}
	}
	if known {
		h.keep(sample)
	}
	return sample
}

func (h *history) keep(sample Sample) {
	if len(h.samples) == maxSamples {
		for i := range maxSamples / 2 {
			h.samples[i] = h.samples[2*i]
		}
		h.samples = h.samples[:maxSamples/2]
		h.halvings++
	}
	if h.seen%(1<<h.halvings) == 0 {
		h.samples = append(h.samples, sample)
	}
	h.seen++
}

// first returns the value of the first of names that has one.
func first(values map[string]float64, names []string) *float64 {
	for _, name := range names {
		if value, ok := values[name]; ok {
			return &value
		}
	}
	return nil
}
