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
	const sigmas = 3.5
	if old, current := p.before.completed(!blind), p.after.completed(!blind); current.fellBelow(old, sigmas, threshold) {
		found = append(found, fmt.Sprintf("%s of the requests that were due completed, against %s before",
			share(current.share()), share(old.share())))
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

// groupShortfalls does the same for each class, stage, URL and turn, since a small one can die unseen in the whole.
func (p *point) groupShortfalls(threshold float64) (found []string) {
	const sigmas, healthy, leastDead = 4.5, 0.9, 3 // a point has many groups, and their counts are small
	for _, g := range p.before[0].Groups {
		old, current := p.before.parts(g, 0).completed(true), p.after.parts(g, 0).completed(true)
		died := old.share() >= healthy && current.done == 0 && min(old.due, current.due) >= leastDead
		if died || current.fellBelow(old, sigmas, threshold) {
			found = append(found, fmt.Sprintf("in %s %s, %.0f of %.0f completed, against %.0f of %.0f before",
				g.Kind, g.Name, current.done, current.due, old.done, old.due))
		}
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

// A tally is how many requests completed, and how many should have.
type tally struct{ done, due float64 }

func (t tally) share() float64 { return t.done / t.due }

// fellBelow reports whether a smaller share completed, by so many standard errors and by enough to matter.
func (t tally) fellBelow(old tally, sigmas, threshold float64) bool {
	const ofThreshold = 0.2
	both := (old.done + t.done) / (old.due + t.due)
	chance := sigmas * math.Sqrt(both*(1-both)*(1/old.due+1/t.due))
	return min(old.due, t.due) > 0 && old.share()-t.share() > max(chance, ofThreshold*threshold)
}

func (g group) completed(withDropped bool) (t tally) {
	for _, r := range g {
		cancelled := r.Cancelled
		if r.Pace.Rate == 0 { // a closed loop's end cuts off one wave, however well the server does
			cancelled = max(cancelled-r.Pace.Concurrency, 0)
		}
		t.done += float64(r.Completed)
		t.due += float64(r.Completed + r.Failed + cancelled)
		if withDropped {
			t.due += float64(r.Dropped)
		}
	}
	return t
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
