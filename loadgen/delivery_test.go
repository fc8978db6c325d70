package loadgen

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

func TestHeldBackStreamsAreToldFromOthers(t *testing.T) {
	const ms = time.Millisecond
	type gaps = []time.Duration
	even := func(count int, gap time.Duration) gaps { return slices.Repeat(gaps{gap}, count) }
	clumps := func(count, size int, wait time.Duration) gaps {
		return slices.Repeat(append(gaps{wait}, even(size-1, 40*time.Microsecond)...), count)
	}
	for name, c := range map[string]struct {
		waits        gaps // before each event
		perEvent     int
		acceptLength float64
		held         bool
	}{
		"a delayed acknowledgement":        {waits: slices.Concat(clumps(1, 8, 45*ms), even(50, 5*ms)), held: true},
		"one that holds most of the reply": {waits: slices.Concat(clumps(1, 27, 46*ms), even(5, 1400*time.Microsecond)), held: true},
		"a buffer of 16 events":            {waits: clumps(20, 16, 160*ms), held: true},
		"an even pace":                     {waits: even(100, 10*ms)},
		"a very quick model":               {waits: append(gaps{time.Second}, even(100, 300*time.Microsecond)...)},
		"a server with no model":           {waits: clumps(1, 100, ms)},
		"a stall":                          {waits: slices.Concat(even(50, ms), gaps{time.Minute}, even(50, ms))},
		"speculation in large events":      {waits: even(10, 30*ms), perEvent: 4},
		"speculation in runs of events":    {waits: clumps(20, 5, 30*ms)},
		"long drafts that are reported":    {waits: clumps(20, 12, 60*ms), acceptLength: 12},
		"a stream interval":                {waits: even(50, 200*ms), perEvent: 20},
	} {
		r := Record{TTFT: c.waits[0], E2EL: c.waits[0], Chunks: len(c.waits), AcceptLength: c.acceptLength}
		var packed []byte
		var last time.Duration
		for _, gap := range c.waits[1:] {
			packed, last, r.E2EL = binary.AppendVarint(packed, (gap-last).Microseconds()), gap, r.E2EL+gap
		}
		perEvent := max(c.perEvent, 1)
		r.OutputTokens, r.stream = r.Chunks*perEvent, streamDetails{gaps: wire.Gaps(packed), choices: 1}
		if got := r.wasHeldBack(wire.TextSizes{All: 4 * r.OutputTokens, First: 4 * perEvent}); got != c.held {
			t.Errorf("%s: held back is %v", name, got)
		}
	}
}
