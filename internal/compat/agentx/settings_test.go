package agentx

import (
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/scrape"
)

func TestMetricsPagesNamesEachOnce(t *testing.T) {
	pages := MetricsPages("router:8000", []string{"http://router:8000/metrics", "worker:9/", "http://worker:9/metrics"})
	if others := pages[len(scrape.Paths()):]; !slices.Equal(others, []string{"http://worker:9/metrics"}) {
		t.Errorf("got %v", pages)
	}
}

func TestAffinityHeaders(t *testing.T) {
	headers, err := AffinityHeaders([]string{
		"AIPERF_HTTP_X_SESSION_ID_FROM_CORRELATION_ID=True", "AIPERF_HTTP_X_SMG_ROUTING_KEY_FROM_CORRELATION_ID=0", "AIPERF_HTTP_TCP_USER_TIMEOUT=9",
	})
	if err != nil || !slices.Equal(headers, []string{"X-Session-ID"}) {
		t.Errorf("got %v, %v", headers, err)
	}
	for _, entry := range []string{"AIPERF_HTTP_X_OTHER=1", "AIPERF_HTTP_X_SESSION_ID_FROM_CORRELATION_ID=maybe"} {
		if _, err := AffinityHeaders([]string{entry}); err == nil {
			t.Errorf("%s was accepted", entry)
		}
	}
}
