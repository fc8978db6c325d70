package scrape

import (
	"fmt"
	"testing"
)

func TestMoreHitsThanQueriesGiveNoRate(t *testing.T) {
	for hits, possible := range map[int]bool{100: true, 101: false} {
		e := newEndpoint("http://server/metrics", false)
		for i := range 2 {
			readings, _, err := parsePage(fmt.Appendf(nil, "vllm:prefix_cache_hits_total %d\nvllm:prefix_cache_queries_total %d\n", i*hits, i*100))
			e.take(page{readings: readings, err: err}, false)
		}
		sum := summarize([]*endpoint{e}, new(history))
		if (sum.PrefixHitRate != nil) != possible || (sum.Notes == nil) != possible {
			t.Errorf("%d hits in 100: got a rate of %v, and %q", hits, sum.PrefixHitRate, sum.Notes)
		}
	}
}
