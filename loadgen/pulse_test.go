package loadgen

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestThePulseReadsSteadyStreamsExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ttft, tokensPerEvent = 40 * time.Millisecond, 2
		p, events := newPulse(false), 0.0
		var got Progress
		for range 2 * pulseWindow { // in each, four streams have a first token and then ten events
			streams := make([]exchange, 4)
			for i := range streams {
				p.begin(&streams[i])
				streams[i].request.OnFirstToken(ttft)
			}
			time.Sleep(progressEvery)
			for i := range streams {
				p.end(&streams[i])
			}
			events += 4 * 11
			p.report(&got, events, tokensPerEvent)
		}
		want := Progress{TokensPerSecond: 4 * 11 * tokensPerEvent * 4, RecentTTFT: ttft, RecentTPOT: progressEvery / 10 / tokensPerEvent}
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestWholeRepliesHaveOnlyAnE2EL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, x := newPulse(true), &exchange{record: Record{E2EL: time.Second}}
		p.begin(x)
		time.Sleep(time.Second)
		p.end(x)
		var got Progress
		if p.report(&got, 50, 1); got != (Progress{TokensPerSecond: 50, RecentE2EL: time.Second}) {
			t.Errorf("got %+v", got)
		}
	})
}
