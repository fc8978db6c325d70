package loadgen

import (
	"errors"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	bucketsPerWindow = 4
	binsPerDoubling  = 16 // the middle of a bin is within 2.2% of all that it holds
	binCount         = 62 * binsPerDoubling
)

// windows hold coarse distributions of latencies over time, by latency and then by the window's
// number since the Unix epoch. They are aligned as buckets are, so they too add up exactly.
type windows map[string]map[int64]*bins

// bins count latencies. Bin n starts at 2^(n/binsPerDoubling) nanoseconds.
type bins struct {
	first  int
	counts []int
}

func (b *bins) add(first int, counts ...int) {
	if len(b.counts) == 0 {
		b.first = first
	}
	if first < b.first {
		b.first, b.counts = first, slices.Insert(b.counts, 0, make([]int, b.first-first)...)
	}
	for first+len(counts) > b.first+len(b.counts) {
		b.counts = append(b.counts, 0)
	}
	for i, count := range counts {
		b.counts[first-b.first+i] += count
	}
}

func (b *bins) total() (n int) {
	for _, count := range b.counts {
		n += count
	}
	return n
}

// quantile interpolates between two ranks, as a histogram's does.
func (b *bins) quantile(q float64) time.Duration {
	at := func(rank float64) float64 {
		i := slices.IndexFunc(b.counts, func(count int) bool {
			rank -= float64(count)
			return rank < 0
		})
		return math.Exp2((float64(b.first+i) + 0.5) / binsPerDoubling)
	}
	rank := q * float64(b.total()-1)
	below, fraction := math.Modf(rank)
	return time.Duration((1-fraction)*at(below) + fraction*at(math.Ceil(rank)))
}

// MarshalText gives the number of the first bin, and then the counts.
func (b *bins) MarshalText() ([]byte, error) {
	text := strconv.AppendInt(nil, int64(b.first), 10)
	for _, count := range b.counts {
		text = strconv.AppendInt(append(text, ' '), int64(count), 10)
	}
	return text, nil
}

var errDamagedWindow = errors.New("its timeline has a window that no run gives")

func (b *bins) UnmarshalText(text []byte) error {
	var numbers []int
	for field := range strings.FieldsSeq(string(text)) {
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return errDamagedWindow
		}
		numbers = append(numbers, int(n))
	}
	if len(numbers) < 2 || numbers[0] > binCount-len(numbers[1:]) {
		return errDamagedWindow
	}
	b.first, b.counts = numbers[0], numbers[1:]
	return nil
}

func (t *Timeline) window(latency string, when time.Time) *bins {
	t.windows = notNil(t.windows)
	t.windows[latency] = notNil(t.windows[latency])
	all, number := t.windows[latency], when.UnixNano()/int64(bucketsPerWindow*t.Width)
	if all[number] == nil {
		all[number] = new(bins)
	}
	return all[number]
}

func (t *Timeline) startOfWindow(number int64) time.Time {
	return time.Unix(0, number*int64(bucketsPerWindow*t.Width))
}

func (t *Timeline) addLatency(latency string, when time.Time, took time.Duration) {
	t.window(latency, when).add(min(int(math.Log2(float64(max(took, 1)))*binsPerDoubling), binCount-1), 1)
}

// addWindows adds the windows of a timeline whose buckets are no wider than t's.
func (t *Timeline) addWindows(other *Timeline) {
	for latency, all := range other.windows {
		for number, b := range all {
			t.window(latency, other.startOfWindow(number)).add(b.first, b.counts...)
		}
	}
}

// Quantiles traces a quantile, from 0 to below 1, of "ttft", "tpot" or "e2el" over the run, to within 2.2%.
// It yields the middle and the value of consecutive stretches, each long enough to have a request
// beyond the quantile. These are the requests of the buckets, timed from when they were due.
// It yields nothing if the result, or any shard of it, was saved without their distributions.
func (t *Timeline) Quantiles(latency string, q float64) iter.Seq2[time.Time, time.Duration] {
	return func(yield func(time.Time, time.Duration) bool) {
		sum := sumOfBuckets(t.Buckets)
		all, left := t.windows[latency], 0
		for _, b := range all {
			left += b.total()
		}
		if !(q >= 0 && q < 1) || left != map[string]int{"ttft": sum.TTFTCount, "tpot": sum.TPOTCount, "e2el": sum.Completed}[latency] {
			return
		}
		enough := int(math.Round(1 / (1 - q)))
		var stretch bins
		var from time.Time
		for _, number := range slices.Sorted(maps.Keys(all)) {
			from = earliest(from, t.startOfWindow(number))
			stretch.add(all[number].first, all[number].counts...)
			left -= all[number].total()
			if stretch.total() < enough || left > 0 && left < enough { // the last stretch takes the remainder
				continue
			}
			if !yield(from.Add(t.startOfWindow(number+1).Sub(from)/2), stretch.quantile(q)) {
				return
			}
			stretch, from = bins{}, time.Time{}
		}
	}
}

// A savedTimeline is a Timeline as a result file has it.
type savedTimeline struct {
	Timeline
	Windows windows `json:"windows,omitempty"`
}

// read refuses a timeline that could not be merged.
func (s savedTimeline) read() (Timeline, error) {
	s.windows = s.Windows
	for _, all := range s.windows {
		if slices.Contains(slices.Collect(maps.Values(all)), nil) {
			return Timeline{}, errDamagedWindow
		}
	}
	return s.Timeline, s.check()
}
