package loadgen

import (
	"errors"
	"math/bits"
	"slices"
	"time"
)

const (
	maxBuckets       = 128
	minBucketWidth   = 8 * time.Millisecond
	minSteadyBuckets = 4
)

// A Timeline shows a run over time, in at most 128 buckets. Their width is a power of two
// milliseconds and they are aligned to Unix time, so timelines from many machines add up.
type Timeline struct {
	Start   time.Time     `json:"start,omitzero"` // of the first bucket
	Width   time.Duration `json:"width_ns,omitzero"`
	Buckets []Bucket      `json:"buckets,omitempty"`

	// The steady window runs from when the load was fully on to when it began to drain.
	// Both ends are zero if the run had none.
	SteadyFrom time.Time `json:"steady_from,omitzero"`
	SteadyTo   time.Time `json:"steady_to,omitzero"`

	// Stalls are the stretches, in order, in which requests were open or failing and no token
	// arrived. Only the longest 64 are kept.
	Stalls []Stall `json:"stalls,omitempty"`

	windows windows
}

// A Bucket is one stretch of a [Timeline]. Latencies are sums: divide by their counts.
type Bucket struct {
	// OutputTokens arrived in this stretch. A reply that was not streamed is spread evenly.
	OutputTokens int64 `json:"output_tokens,omitzero"`
	// Busy is the time that requests were open. Busy / Width is the mean concurrency.
	Busy time.Duration `json:"busy_ns,omitzero"`

	// These are of the requests whose first token came in this stretch.
	TTFTCount int           `json:"ttft_count,omitzero"`
	TTFTSum   time.Duration `json:"ttft_sum_ns,omitzero"`
	// FeltTTFTSum, like FeltE2ELSum, counts from when each request was due.
	FeltTTFTSum time.Duration `json:"felt_ttft_sum_ns,omitzero"`

	// These are of the requests that ended in this stretch.
	Completed       int           `json:"completed,omitzero"`
	Failed          int           `json:"failed,omitzero"`
	InputTokens     int64         `json:"input_tokens,omitzero"`
	CompletedTokens int64         `json:"completed_tokens,omitzero"` // their whole output
	E2ELSum         time.Duration `json:"e2el_sum_ns,omitzero"`
	FeltE2ELSum     time.Duration `json:"felt_e2el_sum_ns,omitzero"`
	TPOTCount       int           `json:"tpot_count,omitzero"`
	TPOTSum         time.Duration `json:"tpot_sum_ns,omitzero"`
}

func (b *Bucket) add(other Bucket) {
	b.OutputTokens += other.OutputTokens
	b.Busy += other.Busy
	b.TTFTCount += other.TTFTCount
	b.TTFTSum += other.TTFTSum
	b.FeltTTFTSum += other.FeltTTFTSum
	b.Completed += other.Completed
	b.Failed += other.Failed
	b.InputTokens += other.InputTokens
	b.CompletedTokens += other.CompletedTokens
	b.E2ELSum += other.E2ELSum
	b.FeltE2ELSum += other.FeltE2ELSum
	b.TPOTCount += other.TPOTCount
	b.TPOTSum += other.TPOTSum
}

func sumOfBuckets(buckets []Bucket) (sum Bucket) {
	for _, b := range buckets {
		sum.add(b)
	}
	return sum
}

// check refuses a timeline from a file if it could not be merged.
func (t *Timeline) check() error {
	const maxWidth = 365 * 24 * time.Hour
	powerOfTwo := t.Width%time.Millisecond == 0 && bits.OnesCount64(uint64(t.Width.Milliseconds())) == 1
	inRange := t.Start.Year() >= 1970 && t.Start.Year() < 2100 && t.Width > 0 && t.Width <= maxWidth
	if len(t.Buckets) > 0 && (len(t.Buckets) > maxBuckets || !powerOfTwo || !inRange) {
		return errors.New("its timeline has a start, a width or a length that no run gives")
	}
	return nil
}

// steadyThroughput returns output tokens per second over the whole buckets in the steady window.
func (t *Timeline) steadyThroughput() (float64, bool) {
	var tokens, buckets int64
	for i, bucket := range t.Buckets {
		if from := t.startOf(i); !from.Before(t.SteadyFrom) && !from.Add(t.Width).After(t.SteadyTo) {
			tokens += bucket.OutputTokens
			buckets++
		}
	}
	return float64(tokens) / (float64(buckets) * t.Width.Seconds()), buckets >= minSteadyBuckets
}

func (t *Timeline) startOf(bucket int) time.Time { return t.Start.Add(time.Duration(bucket) * t.Width) }

// cover grows the timeline to hold the instants from and to, in buckets at least width wide.
func (t *Timeline) cover(from, to time.Time, width time.Duration) {
	if len(t.Buckets) > 0 {
		last := t.startOf(len(t.Buckets)).Add(-1)
		if width <= t.Width && !from.Before(t.Start) && !to.After(last) {
			return
		}
		from, to = earliest(from, t.Start), latest(to, last)
	}
	width = max(width, t.Width, minBucketWidth)
	number := func(at time.Time) int64 { return at.UnixNano() / int64(width) }
	for number(to)-number(from) >= maxBuckets {
		width *= 2
	}
	if len(t.Buckets) > 0 && width == t.Width && !from.Before(t.Start) {
		t.Buckets = append(t.Buckets, make([]Bucket, int(number(to)-number(from))+1-len(t.Buckets))...)
		return
	}
	old := *t
	t.Start, t.Width = time.Unix(0, number(from)*int64(width)).UTC(), width
	t.Buckets = make([]Bucket, number(to)-number(from)+1)
	t.addBuckets(&old)
	if width != old.Width {
		t.windows = nil
		t.addWindows(&old)
	}
}

// addBuckets adds the buckets of a timeline that t covers.
func (t *Timeline) addBuckets(other *Timeline) {
	for i, bucket := range other.Buckets {
		t.at(other.startOf(i)).add(bucket)
	}
}

func (t *Timeline) merge(other *Timeline) {
	if len(other.Buckets) > 0 {
		t.cover(other.Start, other.startOf(len(other.Buckets)-1), other.Width)
		t.addBuckets(other)
		t.addWindows(other)
	}
	t.Stalls = joinStalls(slices.Concat(t.Stalls, other.Stalls))
}

// at returns the bucket of an instant that t covers.
func (t *Timeline) at(when time.Time) *Bucket { return &t.Buckets[when.Sub(t.Start)/t.Width] }

// spread calls add for each bucket that the span touches, with the part of the span that
// lies before the bucket and the part that lies in it.
func (t *Timeline) spread(from time.Time, length time.Duration, add func(b *Bucket, before, within time.Duration)) {
	offset := from.Sub(t.Start)
	for before := time.Duration(0); before < length; {
		within := min(length-before, t.Width-(offset+before)%t.Width)
		add(&t.Buckets[(offset+before)/t.Width], before, within)
		before += within
	}
}

// addBusy makes t cover a request that was open so long, however it ended.
func (t *Timeline) addBusy(start time.Time, took time.Duration) {
	t.cover(start, start.Add(took), 0)
	t.spread(start, took, func(b *Bucket, _, within time.Duration) { b.Busy += within })
}

// buckets returns what a completed request adds at its first token, and at its end.
func (r *Record) buckets() (first, ended Bucket) {
	if r.TTFT > 0 {
		first = Bucket{TTFTCount: 1, TTFTSum: r.TTFT, FeltTTFTSum: r.wait() + r.TTFT}
	}
	return first, Bucket{
		Completed: 1, InputTokens: int64(r.InputTokens), CompletedTokens: int64(r.OutputTokens),
		E2ELSum: r.E2EL, FeltE2ELSum: r.wait() + r.E2EL,
	}
}

// addCompleted adds a request that started at start, and whose span t covers.
func (t *Timeline) addCompleted(record *Record, start time.Time) {
	tokens := int64(record.OutputTokens)
	began, ended := record.buckets()
	if record.TPOT > 0 {
		ended.TPOTCount, ended.TPOTSum = 1, record.TPOT
		t.addLatency("tpot", start.Add(record.E2EL), record.felt().tpot)
	}
	t.at(start.Add(record.E2EL)).add(ended)
	t.addLatency("e2el", start.Add(record.E2EL), ended.FeltE2ELSum)

	if record.TTFT == 0 {
		by := func(elapsed time.Duration) int64 {
			return int64(float64(elapsed) / float64(record.E2EL) * float64(tokens))
		}
		t.spread(start, record.E2EL, func(b *Bucket, before, within time.Duration) {
			b.OutputTokens += by(before+within) - by(before)
		})
		return
	}

	// The first event has its own count if the stream gave one. The others share the rest.
	events := int64(max(record.Chunks, 1))
	first := tokens / events
	if known := int64(record.stream.firstEventTokens); known > 0 && events > 1 {
		first = min(known, tokens)
	}
	by := func(gaps int64) int64 { return (tokens - first) * gaps / max(events-1, 1) }
	began.OutputTokens = first
	t.at(start.Add(record.TTFT)).add(began)
	t.addLatency("ttft", start.Add(record.TTFT), record.wait()+record.TTFT)

	at, end := start.Sub(t.Start)+record.TTFT, start.Sub(t.Start)+record.E2EL
	bucket := int(at / t.Width)
	var gaps, placed int64
	for gap := range record.stream.gaps.All {
		if at = min(at+gap, end); at >= time.Duration(bucket+1)*t.Width {
			t.Buckets[bucket].OutputTokens += by(gaps) - placed
			bucket, placed = int(at/t.Width), by(gaps)
		}
		gaps++
	}
	t.Buckets[bucket].OutputTokens += tokens - first - placed
}

// earliest returns the earlier of two instants. The zero time stands for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
