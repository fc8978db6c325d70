package process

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
