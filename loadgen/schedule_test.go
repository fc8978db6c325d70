package loadgen_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestArrivalsThatNeverGotASlotAreReported(t *testing.T) {
	t.Parallel()
	stopping := make(chan (<-chan struct{}), 1)
	server := newStub(t, func(context.Context, string) int {
		<-<-stopping
		return http.StatusOK
	})
	script := func(ctx context.Context, s *loadgen.Session) error {
		stopping <- s.Stopping()
		return sendIndex(ctx, s)
	}
	// The one request that is sent holds the slot for the whole run, and itself waited for nothing.
	res := runValid(t, loadgen.Config{URL: server.URL, Workload: planned{Script: script}, Concurrency: 1, Rate: 20, Duration: time.Second})
	if res.Completed != 1 || !res.Warned("slot_wait") {
		t.Errorf("%d of 20 arrivals completed, with the warnings %v", res.Completed, res.Warnings)
	}
}

func TestASilentMetricsPageDoesNotDelayASetStart(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer page.Close()
	var began time.Time
	res := runValid(t, loadgen.Config{
		URL: newStub(t, nil).URL, Workload: indexed, Requests: 1, MetricsURLs: []string{page.URL},
		StartAt: time.Now(), OnStart: func() { began = time.Now() },
	})
	if held := res.Start.Sub(began); held >= 2*time.Second { // which is how long a page is waited for
		t.Errorf("the start was held up for %v", held)
	}
}
