package process

import (
	"runtime"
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
	before := Usage{Idle: time.Hour}
	for _, c := range []struct {
		name  string
		after Usage
		want  bool
	}{
		{"beside a hog", Usage{CPU: 400 * ms, Waiting: 500 * ms, Idle: time.Hour}, true},
		{"beside its server", Usage{CPU: 400 * ms, Waiting: 500 * ms, Idle: time.Hour + 300*ms}, false},
		{"ahead of a hog", Usage{CPU: 400 * ms, Waiting: 20 * ms, Idle: time.Hour}, false},
		{"busy by itself", Usage{CPU: time.Duration(runtime.NumCPU()) * time.Second, Waiting: time.Hour, Idle: time.Hour}, false},
		{"with no count of idle time", Usage{CPU: 400 * ms, Waiting: 500 * ms}, false},
	} {
		if got := c.after.StarvedSince(before, time.Second); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
