package loadgen

import (
	"cmp"
	"time"
)

// feltSamples hold what a verdict needs besides the saved latencies, to judge what the server's
// user would have felt. A result from before they were saved has none.
type feltSamples struct {
	// FromDue has the completed requests' TTFT, first answer and E2EL, from when each was due.
	FromDue Histograms `json:"from_due,omitzero"`
	// Unfinished has, for each other request, the least that its latencies would have been.
	Unfinished Histograms `json:"unfinished,omitzero"`
	// Undecided counts the requests that were cut off while still inside the goodput limits.
	// They are neither good nor bad.
	Undecided int `json:"undecided,omitzero"`
	// HeldBack counts the completed streams that came in lumps, and SurelyHeldBack those of them
	// that no pause of the machine explains.
	HeldBack       int `json:"held_back,omitzero"`
	SurelyHeldBack int `json:"surely_held_back,omitzero"`
}

func (f *feltSamples) countHeldBack(record *Record) {
	if record.stream.heldBack {
		f.HeldBack++
		if !record.mayHavePaused() {
			f.SurelyHeldBack++
		}
	}
}

// feltLatencies are one request's, from when it was due. If it did not complete, they are how
// long it had waited by then. Zero means that it has no such latency.
type feltLatencies struct{ ttft, firstAnswer, tpot, e2el time.Duration }

func (r *Record) felt() feltLatencies {
	fromDue := func(latency time.Duration) time.Duration {
		if latency == 0 {
			return 0
		}
		return r.wait() + latency
	}
	if r.OK() {
		tpot := r.TPOT
		if r.stream.heldBack {
			tpot = r.E2EL / time.Duration(r.OutputTokens) // the most that it can have been
		}
		if r.TTFT == 0 && r.Inputs == 0 { // the user of a whole reply sees nothing until its end
			return feltLatencies{fromDue(r.E2EL), fromDue(r.E2EL), tpot, fromDue(r.E2EL)}
		}
		return feltLatencies{fromDue(r.TTFT), fromDue(r.FirstAnswer), tpot, fromDue(r.E2EL)}
	}
	took := max(r.took(), 1)
	if r.Inputs > 0 { // a batch has no tokens to wait for
		return feltLatencies{e2el: fromDue(took)}
	}
	felt := feltLatencies{
		ttft:        fromDue(cmp.Or(r.stream.firstToken, took)),
		firstAnswer: fromDue(cmp.Or(r.stream.firstAnswer, took)),
		e2el:        fromDue(took),
	}
	if r.stream.firstToken > 0 {
		// A failed stream is judged by the pace that it had kept. One that was cut off might have
		// caught up, and its events may each have held several tokens.
		steps := max(r.OutputTokens, 1)
		if r.Cancelled {
			steps = max(steps, r.asked.output-1)
		}
		felt.tpot = (took - r.stream.firstToken) / time.Duration(steps)
	}
	return felt
}

// longestGap returns the longest wait for a token after the first, counting the one that never ended.
func (r *Record) longestGap() (longest time.Duration) {
	if r.stream.firstToken == 0 {
		return 0
	}
	left := r.took() - r.stream.firstToken
	for gap := range r.stream.gaps.All {
		longest, left = max(longest, gap), left-gap
	}
	return max(longest, left)
}

// admit takes a reply that came whole, as one class's may, to have had its first token at its end.
func (l Limits) admit(record *Record, felt feltLatencies) bool {
	if record.OK() && record.TTFT == 0 && record.OutputTokens > 1 {
		felt.tpot = record.E2EL / time.Duration(record.OutputTokens) // the most that it can have been
	}
	within := func(took, limit time.Duration) bool { return limit == 0 || took <= limit }
	return within(cmp.Or(felt.ttft, felt.e2el), l.TTFT) && within(felt.tpot, l.TPOT) && within(felt.e2el, l.E2EL)
}

func (h *Histograms) addFromDue(felt feltLatencies) {
	recordIfKnown(h.TTFT, felt.ttft)
	recordIfKnown(h.FirstAnswer, felt.firstAnswer)
	recordIfKnown(h.E2EL, felt.e2el)
}

func (h *Histograms) addUnfinished(record *Record, felt feltLatencies) {
	h.addFromDue(felt)
	recordIfKnown(h.TPOT, felt.tpot)
	recordIfKnown(h.TokenTime, felt.tpot)
	recordIfKnown(h.ITL, record.longestGap())
	if record.Dropped {
		recordIfKnown(h.SlotWait, record.SlotWait)
	}
}

// feltSample returns a latency as verdicts see it.
func (r *Result) feltSample(latency string) sample {
	return sample{
		exact:   cmp.Or(r.felt.FromDue.latency(latency), r.latency(latency)),
		atLeast: r.felt.Unfinished.latency(latency),
	}
}

func (r *Result) addFelt(other *Result) {
	r.felt.FromDue.addSamples(&Histograms{
		TTFT:        other.feltSample("ttft").exact,
		FirstAnswer: other.feltSample("first_answer").exact,
		E2EL:        other.feltSample("e2el").exact,
	})
	r.felt.Unfinished.addSamples(&other.felt.Unfinished)
	r.felt.Undecided += other.felt.Undecided
	r.felt.HeldBack += other.felt.HeldBack
	r.felt.SurelyHeldBack += other.felt.SurelyHeldBack
}
