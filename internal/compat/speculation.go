package compat

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/scrape"
)

// speculation is what vLLM's counters of speculative decoding grew by.
type speculation struct {
	drafts, draftTokens, accepted, verified float64
	acceptedAt                              map[int]float64 // by position in the draft
}

func (b *Benchmark) watchSpeculation(ctx context.Context) func(*Report) {
	fetch := func(ctx context.Context, _ string) ([]byte, error) {
		return b.call(ctx, lookupTimeout, http.MethodGet, "/metrics", nil)
	}
	scraper := scrape.Start(ctx, []string{b.BaseURL + "/metrics"}, fetch, requestTimeout)
	scraper.MarkAndWait()
	return func(r *Report) {
		s := &r.speculation
		s.acceptedAt = map[int]float64{}
		for _, series := range scraper.Stop().Series {
			switch strings.TrimPrefix(series.Name, "vllm:spec_decode_num_") {
			case "drafts_total":
				s.drafts += series.Total
			case "draft_tokens_total":
				s.draftTokens += series.Total
			case "accepted_tokens_total":
				s.accepted += series.Total
			case "verified_tokens_total":
				s.verified += series.Total
			case "accepted_tokens_per_pos_total":
				if position, err := strconv.Atoi(series.Labels["position"]); err == nil {
					s.acceptedAt[position] += series.Total
				}
			}
		}
	}
}

func (s speculation) happened() bool { return s.drafts > 0 && s.draftTokens > 0 }

func (s speculation) acceptPercent() float64 { return 100 * s.accepted / s.draftTokens }

func (s speculation) acceptLength() float64 { return 1 + s.accepted/s.drafts }

// ratesByPosition returns the share of drafts whose first, second, … token was accepted.
func (s speculation) ratesByPosition() []float64 {
	rates := []float64{}
	for _, position := range slices.Sorted(maps.Keys(s.acceptedAt)) {
		rates = append(rates, s.acceptedAt[position]/s.drafts)
	}
	return rates
}
