package alarm

import (
	"context"
	"testing"
	"time"
)

func TestNeverEarlyUnlessCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	clock := New(ctx)
	defer clock.Close()
	for _, wait := range []time.Duration{-time.Second, 100 * time.Microsecond, 2 * time.Millisecond, 20 * time.Millisecond} {
		if due := time.Now().Add(wait); !clock.WaitUntil(due) || time.Now().Before(due) {
			t.Errorf("a wait of %v ended early", wait)
		}
	}
	time.AfterFunc(time.Millisecond, cancel)
	if clock.WaitUntil(time.Now().Add(time.Hour)) {
		t.Error("a cancelled wait reported its instant")
	}
}

// BenchmarkLateness compares how late a wait of 300 µs ends with how late time.Sleep does.
func BenchmarkLateness(b *testing.B) {
	clock := New(b.Context())
	defer clock.Close()
	for name, wait := range map[string]func(time.Time){
		"alarm": func(due time.Time) { clock.WaitUntil(due) },
		"sleep": func(due time.Time) { time.Sleep(time.Until(due)) },
	} {
		b.Run(name, func(b *testing.B) {
			var late time.Duration
			for b.Loop() {
				due := time.Now().Add(300 * time.Microsecond)
				wait(due)
				late += time.Since(due)
			}
			b.ReportMetric(float64(late.Microseconds())/float64(b.N), "µs-late")
		})
	}
}
