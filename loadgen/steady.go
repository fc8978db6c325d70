package loadgen

import "time"

// minSteadyCycle is the share of a mean request that a closed loop's steady window must span.
const minSteadyCycle = 0.75

// A steadyWindow finds the part of a run in which the load was fully on. It runs from the end of
// one request to the end of another. Streams that start together stay in step, so a window from
// their first tokens would hold more decoding than prefill, and show more than the server sustains.
type steadyWindow struct {
	firstEnd    time.Time
	allDecoding time.Time // when the requests that first filled the slots all had a token
	draining    bool      // the last session has been started
	to          time.Time
}

func (w *steadyWindow) add(record *Record, opening bool) {
	end := record.Start.Add(record.took())
	w.firstEnd = earliest(w.firstEnd, end)
	if opening {
		w.allDecoding = latest(w.allDecoding, record.Start.Add(record.TTFT))
	}
	if w.draining {
		w.to = earliest(w.to, end)
	}
}

// span returns the window, unless it is too short to hold about one cycle of the load.
func (w *steadyWindow) span(cycle time.Duration) (from, to time.Time, ok bool) {
	from = latest(w.firstEnd, w.allDecoding)
	return from, w.to, !w.firstEnd.IsZero() && w.to.Sub(from).Seconds() > minSteadyCycle*cycle.Seconds()
}
