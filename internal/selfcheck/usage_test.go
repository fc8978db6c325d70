package selfcheck

import (
	"testing"
	"time"
)

func TestWorkShowsAsCPU(t *testing.T) {
	before, deadline := Read(), time.Now().Add(time.Minute)
	for Read().CPU <= before.CPU {
		if time.Now().After(deadline) {
			t.Fatalf("CPU time stays at %v", before.CPU)
		}
	}
}

func TestAQuotaLimitsTheCores(t *testing.T) {
	if free, limited := (Usage{}).Cores(), (Usage{Quota: 0.25}).Cores(); free < 1 || limited != 0.25 {
		t.Errorf("%v cores with no quota, and %v with a quarter", free, limited)
	}
}

func TestStarvedSince(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name  string
		after Usage
		want  bool
	}{
		{"beside a hog", Usage{CPU: 400 * ms, Waiting: 500 * ms, Busy: 1000 * ms}, true},
		{"beside its server", Usage{CPU: 400 * ms, Waiting: 500 * ms, Busy: 1000 * ms, Idle: 900 * ms}, false},
		{"ahead of a hog", Usage{CPU: 400 * ms, Waiting: 20 * ms, Busy: 1000 * ms}, false},
		{"busy by itself", Usage{CPU: 700 * ms, Waiting: 500 * ms, Busy: 750 * ms}, false},
		{"where the system does not tell", Usage{CPU: 400 * ms}, false},
	} {
		if got := c.after.StarvedSince(Usage{}, time.Second); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
