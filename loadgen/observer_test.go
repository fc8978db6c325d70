package loadgen

import "testing"

func TestAnObserverThatFallsTooFarBehindIsToldWhatItMissed(t *testing.T) {
	const offered = maxUnobserved + 10
	stuck, seen := make(chan struct{}), 0
	o := startObserver(func(Record) {
		<-stuck
		seen++
	})
	for range offered {
		o.offer(&Record{})
	}
	close(stuck)
	o.stop()
	if o.lost != 10 || seen+o.lost != offered || o.warnings()[0].Code != "records_lost" {
		t.Errorf("%d seen and %d lost, of %d", seen, o.lost, offered)
	}
}
