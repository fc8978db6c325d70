package wire

import (
	"testing"
	"time"
)

func TestALoopNapsOnlyWhereItPaysAndMovesNoToken(t *testing.T) {
	const at, step, us = time.Minute, 20 * time.Millisecond, time.Microsecond
	stamped := arrival{at: at, read: at, stamped: true}
	for _, c := range []struct {
		name           string
		when           arrival
		events, ready  int
		gap, round, in time.Duration
		naps           bool
	}{
		{"a dense burst", stamped, 1, 10, step, 100 * us, 0, true},
		{"a round that took long because it was large", stamped, 1, 200, step, 900 * us, 0, true},
		{"the end of a reply, right after its last token", stamped, 0, 10, 5 * us, 100 * us, 0, true},
		{"sparse tokens", stamped, 1, 1, step, 100 * us, 0, false},
		{"no timestamps", arrival{at: at, read: at}, 1, 10, step, 100 * us, 0, false},
		{"two tokens in one read", stamped, 2, 10, step, 100 * us, 0, false},
		{"a token every millisecond", stamped, 1, 10, time.Millisecond, 100 * us, 0, false},
		{"a token that waited for an acknowledgement", stamped, 1, 10, 160 * us, 100 * us, 0, false},
		{"the next step after it", stamped, 1, 10, 160 * us, 100 * us, step, false},
		{"long after it", stamped, 1, 10, 160 * us, 100 * us, 2 * time.Second, true},
	} {
		var n napper
		n.sawRead(c.when, c.events, at-c.gap)
		n.sawRound(c.ready, c.round)
		if nap := n.nextRound(at+c.in) - (at + c.in); (nap > 0) != c.naps || nap > 100*us {
			t.Errorf("%s: a nap of %v", c.name, nap)
		}
	}
}
