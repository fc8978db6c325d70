package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// shortfalls returns how the new runs fell short in ways that no figure shows, because the
// figures are of the requests that completed.
func (p *point) shortfalls(threshold float64) (found []string) {
	// A file that does not count what it never sent cannot show that it did better at that.
	blind := slices.ContainsFunc(p.before, fellBehindUnseen)
	oldDone, oldDue := p.before.completed(!blind)
	newDone, newDue := p.after.completed(!blind)
	if oldDue > 0 && newDue > 0 {
		const sigmas, ofThreshold = 3.5, 0.2
		old, current, both := oldDone/oldDue, newDone/newDue, (oldDone+newDone)/(oldDue+newDue)
		chance := sigmas * math.Sqrt(both*(1-both)*(1/oldDue+1/newDue))
		if old-current > max(chance, ofThreshold*threshold) {
			found = append(found, fmt.Sprintf("%s of the requests that were due completed, against %s before",
				share(current), share(old)))
		}
	}
	isNew := func(fault func(*saved.Run) bool) bool {
		return slices.ContainsFunc(p.after, fault) && !slices.ContainsFunc(p.before, fault)
	}
	if !blind && isNew(func(r *saved.Run) bool { return r.Warned("overloaded") }) {
		found = append(found, "the server was overloaded, and was not before")
	}
	if isNew(endedInSilence) {
		found = append(found, "the server stopped answering before the run ended")
	}
	return found
}

// longerWait reports requests that waited far longer for a slot, which no compared latency includes.
// A queue magnifies noise, so the wait must pass twice the worst old one by more than a usual TTFT.
func (p *point) longerWait(threshold float64) []string {
	const factor = 2
	var old, current, usual float64
	for _, r := range p.before {
		if r.Source != saved.Native { // it does not record the wait
			return nil
		}
		old = max(old, r.SlotWait)
		usual = max(usual, cmp.Or(r.Figures["mean_ttft_ms"], r.Figures["mean_e2el_ms"]))
	}
	for _, r := range p.after {
		current += r.SlotWait / float64(len(p.after))
	}
	if current <= (factor*old+usual)*max(threshold, 1) {
		return nil
	}
	return []string{fmt.Sprintf("requests waited %s ms for a slot on average, against %s ms before",
		display.Number(current), display.Number(old))}
}

// completed returns how many of a group's requests completed, and how many should have.
func (g group) completed(withDropped bool) (done, due float64) {
	for _, r := range g {
		cancelled := r.Cancelled
		if r.Pace.Rate == 0 { // a closed loop's end cuts off one wave, however well the server does
			cancelled = max(cancelled-r.Pace.Concurrency, 0)
		}
		done += float64(r.Completed)
		due += float64(r.Completed + r.Failed + cancelled)
		if withDropped {
			due += float64(r.Dropped)
		}
	}
	return done, due
}

func fellBehindUnseen(r *saved.Run) bool {
	const keptUp = 0.95
	return !r.CountsDropped && float64(r.Completed+r.Failed) < keptUp*r.Pace.Rate*r.Duration.Seconds()
}

// endedInSilence reports whether a run's figures stop well before its time was up, with
// requests still open. The first release ended a run's duration at its last reply.
func endedInSilence(r *saved.Run) bool {
	const leastShare, leastWaves = 0.1, 3
	silence := (r.TimeLimit - r.Duration).Seconds()
	usual := leastWaves * r.Figures["mean_e2el_ms"] / 1000
	return r.Cancelled > 0 && silence > max(leastShare*r.TimeLimit.Seconds(), usual)
}
