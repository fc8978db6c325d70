package symptom

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// An occupancy is the number of spans that are open, over time.
type occupancy []level

// A level lasts until the next.
type level struct {
	at    time.Duration
	count int
	area  float64 // count × seconds, up to at
}

func (t *occupancy) add(from, to time.Duration, count int) {
	*t = append(*t, level{at: from, count: count}, level{at: to, count: -count})
}

// finish is called between the last add and the first question.
func (t occupancy) finish() {
	slices.SortFunc(t, func(a, b level) int { return cmp.Or(cmp.Compare(a.at, b.at), a.count-b.count) })
	for i := 1; i < len(t); i++ {
		t[i].count += t[i-1].count
		t[i].area = t[i-1].areaTo(t[i].at)
	}
}

func (l level) areaTo(at time.Duration) float64 {
	return l.area + float64(l.count)*(at-l.at).Seconds()
}

func (t occupancy) at(when time.Duration) level {
	i := sort.Search(len(t), func(i int) bool { return t[i].at > when })
	if i == 0 {
		return level{}
	}
	return t[i-1]
}

func (t occupancy) mean(from, to time.Duration) float64 {
	return (t.at(to).areaTo(to) - t.at(from).areaTo(from)) / max(to-from, 1).Seconds()
}

// ceiling returns the highest count that was reached for a fiftieth of the busy time.
func (t occupancy) ceiling() int {
	spent := make([]time.Duration, len(t)+1)
	var busy time.Duration
	for i := 1; i < len(t); i++ {
		if count := t[i-1].count; count > 0 {
			spent[count] += t[i].at - t[i-1].at
			busy += t[i].at - t[i-1].at
		}
	}
	count := len(t)
	for above := spent[count]; count > 0 && above <= busy/50; above += spent[count] {
		count--
	}
	return count
}

// between returns the values whose time lies from one instant to another. They must be in order of time.
func between[T any](values []T, timeOf func(*T) time.Duration, from, to time.Duration) []T {
	values = values[sort.Search(len(values), func(i int) bool { return timeOf(&values[i]) >= from }):]
	return values[:sort.Search(len(values), func(i int) bool { return timeOf(&values[i]) > to })]
}
