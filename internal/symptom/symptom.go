package symptom

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// With fewer requests than this, any pattern may be chance.
const minRequests = 8

// Symptoms are what a Log shows. Times are means over its measured requests, and a zero field shows nothing.
type Symptoms struct {
	Requests           int
	TTFT, Decode, E2EL time.Duration

	// Queued was spent behind a batch that held Batch streams and never more.
	Queued time.Duration
	Batch  int
	// Stalled was spent standing still while another's prompt was taken in, in stalls of about Stall.
	Stalled, Stall time.Duration
	// Paused was spent standing still while others went on, until one of them ended. That happened Pauses times.
	Paused time.Duration
	Pauses int
	// Streams that were open together ran at two paces. SlowShare of them had the slower.
	FastGap, SlowGap time.Duration
	SlowShare        float64
	// Spread is the pace of the slowest streams over that of the fastest, whenever they ran.
	Spread float64
	// Prompts that repeat an earlier one took WarmTTFT, in step with their whole length, and new ones ColdTTFT.
	ColdTTFT, WarmTTFT time.Duration
}

// An analysis is a Log made ready for questions.
type analysis struct {
	Symptoms
	all      []Request // in order of first token
	measured []Request // the same
	decoding occupancy
}

// Symptoms is called after the last Add. It leaves out the requests for which skip is true.
func (l *Log) Symptoms(skip func(start, end time.Duration) bool) Symptoms {
	s := analysis{all: l.requests}
	s.findFloors()
	slices.SortFunc(s.all, func(a, b Request) int { return cmp.Compare(a.First, b.First) })
	for _, r := range s.all {
		s.decoding.add(r.First, r.End, 1)
		if !r.Warmup && r.End >= l.since && !skip(r.Start, r.End) {
			s.measured = append(s.measured, r)
			s.TTFT, s.E2EL = s.TTFT+r.ttft(), s.E2EL+r.End-r.Start
		}
	}
	s.Requests = len(s.measured)
	if s.Requests < minRequests {
		return Symptoms{}
	}
	s.decoding.finish()
	s.TTFT, s.E2EL = s.each(s.TTFT), s.each(s.E2EL)
	s.Decode = s.E2EL - s.TTFT
	s.explainStalls(slices.DeleteFunc(slices.Collect(maps.Values(l.stalls)), func(st stall) bool { return skip(st.from, st.to) }))
	s.findQueue()
	s.findPaces()
	s.findMisses()
	return s.Symptoms
}

func (s *analysis) each(total time.Duration) time.Duration { return total / time.Duration(s.Requests) }

// findFloors gives each request the best TTFT of any longer prompt, or of a shorter one scaled up.
func (s *analysis) findFloors() {
	slices.SortFunc(s.all, func(a, b Request) int { return cmp.Or(a.fresh()-b.fresh(), cmp.Compare(a.ttft(), b.ttft())) })
	perToken, best := math.Inf(1), time.Duration(math.MaxInt64)
	for i := range s.all {
		r := &s.all[i]
		perToken = min(perToken, float64(r.ttft())/float64(r.fresh()))
		r.floor = time.Duration(perToken * float64(r.fresh()))
	}
	for i, r := range slices.Backward(s.all) {
		best = min(best, r.ttft())
		s.all[i].floor = min(r.floor, best)
	}
}

// explainStalls puts a stall down to prefill if prompts that were waiting when it began, and that
// take about that long, gave their first tokens in it. A server that pauses for other reasons
// does so now and then by chance, so most of the long prompts must have caused one.
func (s *analysis) explainStalls(stalls []stall) {
	var still, prefills occupancy
	var ends, lengths []time.Duration
	for _, st := range stalls {
		still.add(st.from, st.to, st.streams)
	}
	still.finish()
	for _, r := range s.all {
		ends = append(ends, r.End)
	}
	slices.Sort(ends)

	var stalled, paused time.Duration
	for _, st := range stalls {
		length, slack := st.to-st.from, st.usual+grain
		arrivedBy := st.from + slack
		if st.steps > 2 { // later prompts can prolong it
			arrivedBy = st.to
		}
		open := s.decoding.mean(st.from, st.to)
		flowing := open - still.mean(st.from, st.to)
		ended := between(ends, func(end *time.Duration) time.Duration { return *end }, st.from+length/2, st.to)
		switch {
		case prefillWork(s.all, arrivedBy, st.from+length/4, st.to+slack) >= length/3:
			stalled, lengths = stalled+st.lost, append(lengths, length)
			prefills.add(st.from+length/4, st.to+slack, 1)
		case st.lost > 0 && !st.withheld && length >= 10*slack && flowing >= max(open/4, 0.7) && len(ended) > 0:
			paused, s.Pauses = paused+st.lost, s.Pauses+st.streams
		}
	}
	s.Paused = s.each(paused)
	prefills.finish()

	var beside, stalling float64
	for _, r := range s.measured {
		if s.decoding.at(r.First-r.floor/2-1).count > 0 {
			weight := float64(r.fresh()) * float64(r.fresh())
			beside, stalling = beside+weight, stalling+weight*float64(min(prefills.at(r.First).count, 1))
		}
	}
	if len(lengths) >= 3 && stalling > beside/2 {
		s.Stalled, s.Stall = s.each(stalled), sortedMedian(lengths)
	}
}

// prefillWork adds up the floors of the requests that had arrived by one instant, and gave their first tokens between two others.
func prefillWork(requests []Request, arrivedBy, from, to time.Duration) (work time.Duration) {
	for _, r := range between(requests, func(r *Request) time.Duration { return r.First }, from, to) {
		if r.Start <= arrivedBy {
			work += r.floor
		}
	}
	return work
}

// Prefilling reports whether the prompts that were waiting as a silence began account for most of it.
// It is called after Symptoms.
func (l *Log) Prefilling(from, to time.Duration) bool {
	slack := (to - from) / 8
	return prefillWork(l.requests, from+slack, to-slack, to+slack) >= (to-from)/2
}

// findQueue counts a request as queued until the last moment of its wait at which the batch was
// at its ceiling. Delays that have nothing to do with the batch seldom see that moment, and they
// neither keep the batch nearly full nor end in the order in which they began.
func (s *analysis) findQueue() {
	batch := s.decoding.ceiling()
	var full []time.Duration // the ends of the stretches at the ceiling
	for i := 1; i < len(s.decoding); i++ {
		if s.decoding[i-1].count >= batch-batch/32 {
			full = append(full, s.decoding[i].at)
		}
	}
	var late, queued, outOfTurn, lastStart time.Duration
	var occupied float64
	for _, r := range s.measured {
		// A wait of a few steps is no queue, however long prefill makes them.
		if wait := r.ttft() - r.floor; wait > 2*max(r.usual, s.Stall) {
			late, outOfTurn = late+wait, outOfTurn+min(max(lastStart-r.Start, 0), wait)
			occupied += s.decoding.mean(r.Start, r.Start+wait) * wait.Seconds()
			if seen := between(full, func(at *time.Duration) time.Duration { return *at }, r.Start, r.First); len(seen) > 0 {
				queued += min(seen[len(seen)-1]-r.Start, wait)
			}
		}
		lastStart = max(lastStart, r.Start)
	}
	if queued > late*6/10 && (occupied >= 0.85*float64(batch)*late.Seconds() || outOfTurn < late/8) {
		s.Queued, s.Batch = s.each(queued), batch
	}
}

// findPaces looks for two paces at once. One engine steps all of its streams together.
func (s *analysis) findPaces() {
	streams := slices.DeleteFunc(slices.Clone(s.measured), func(r Request) bool { return r.pace == 0 })
	slices.SortFunc(streams, func(a, b Request) int { return cmp.Compare(a.pace, b.pace) })
	if len(streams) > 0 {
		s.Spread = float64(streams[len(streams)*19/20].pace) / float64(max(streams[len(streams)/10].pace, 1))
	}
	// Split them where the pace changes most within a twentieth of the streams. A fast few are
	// only those that ran as the load began or drained.
	split, jump, reach := 0, 1.3, len(streams)/40
	for i := max(minRequests/2, len(streams)*3/10); i <= len(streams)-max(minRequests/2, len(streams)/12); i++ {
		if ratio := float64(streams[i+reach].pace) / float64(streams[i-1-reach].pace); ratio > jump {
			split, jump = i, ratio
		}
	}
	if split == 0 {
		return
	}
	fast, slow := streams[:split], streams[split:]
	fastGap, slowGap := fast[len(fast)/2].pace, slow[len(slow)/2].pace
	// A stream that others' prompts have slowed still has some quick steps.
	alwaysSlow := median(slow, func(r Request) time.Duration { return r.quick }) >= fastGap*5/4
	together := max(overlap(fast, slow, 0), overlap(slow, fast, 0.25)) > 0.6
	if slowGap >= max(fastGap*3/2, fastGap+2*sameStep) && alwaysSlow && together && median(slow, inputOf) <= 2*median(fast, inputOf) {
		s.FastGap, s.SlowGap, s.SlowShare = fastGap, slowGap, float64(len(slow))/float64(len(streams))
	}
}

// overlap returns the share of some streams that were halfway while one of the others was open,
// leaving out a share of its time at each end.
func overlap(some, others []Request, margin float64) (share float64) {
	var open occupancy
	for _, r := range others {
		edge := time.Duration(margin * float64(r.End-r.Start))
		open.add(r.Start+edge, r.End-edge, 1)
	}
	open.finish()
	for _, r := range some {
		share += float64(min(open.at((r.First+r.End)/2).count, 1)) / float64(len(some))
	}
	return share
}

// findMisses compares long prompts that should be mostly cached with short ones that cannot be.
func (s *analysis) findMisses() {
	cold := slices.DeleteFunc(slices.Clone(s.measured), func(r Request) bool { return r.Cached > r.Input/4 })
	if len(cold) < minRequests/2 {
		return
	}
	length := median(cold, inputOf)
	warm := slices.DeleteFunc(slices.Clone(s.measured), func(r Request) bool { return r.Input < 2*length || r.fresh() > length*5/4 })
	if len(warm) < minRequests {
		return
	}
	growth := float64(median(warm, inputOf)) / float64(length)
	coldTTFT, warmTTFT := median(cold, ttftOf), median(warm, ttftOf)
	if float64(warmTTFT) >= (1+growth)/2*float64(coldTTFT) && warmTTFT-coldTTFT >= minStall {
		s.ColdTTFT, s.WarmTTFT = coldTTFT, warmTTFT
	}
}

func inputOf(r Request) int          { return r.Input }
func ttftOf(r Request) time.Duration { return r.ttft() }

func median[T cmp.Ordered](requests []Request, value func(Request) T) T {
	values := make([]T, len(requests))
	for i, r := range requests {
		values[i] = value(r)
	}
	return sortedMedian(values)
}
