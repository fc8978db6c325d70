package loadgen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// A queue is a part of an open loop that may be overloaded by itself: the run or a stage, or one
// class or URL in that. Only a shard's result keeps them, so that a merge can judge them again.
type queue struct {
	queueKey
	Due     int       `json:"due"`
	Offered float64   `json:"offered"` // requests a second, or 0 if the rate was not steady
	LastEnd time.Time `json:"last_end"`
	// Served has requests where they were answered, and is empty for the run, which has its own
	// timeline. ByDue has them where they were due.
	Served Timeline `json:"served"`
	ByDue  Timeline `json:"by_due"`
}

type queueKey struct {
	Stage string `json:"stage,omitzero"`
	Kind  string `json:"kind,omitzero"`
	Name  string `json:"name,omitzero"`
}

type queues map[queueKey]*queue

// at returns a queue, which it adds if need be.
func (all *queues) at(key queueKey) *queue {
	if *all = notNil(*all); (*all)[key] == nil {
		(*all)[key] = &queue{queueKey: key}
	}
	return (*all)[key]
}

// sorted puts the run or a stage before its classes and URLs.
func (all queues) sorted() []*queue {
	return slices.SortedFunc(maps.Values(all), func(a, b *queue) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// add does no work for each token.
func (q *queue) add(record *Record, start time.Time) {
	due, end := start.Add(-record.wait()), start.Add(record.took())
	q.Due, q.LastEnd = q.Due+1, latest(q.LastEnd, end)
	q.ByDue.cover(due, due, 0)
	var first, ended Bucket
	if record.OK() {
		first, ended = record.buckets()
	}
	q.ByDue.at(due).add(first)
	q.ByDue.at(due).add(ended)
	if q.queueKey != (queueKey{}) {
		q.Served.addBusy(start, record.took())
		q.Served.at(start.Add(record.TTFT)).add(first)
		q.Served.at(end).add(ended)
	}
}

func (q *queue) merge(other *queue) {
	q.Due, q.Offered, q.LastEnd = q.Due+other.Due, q.Offered+other.Offered, latest(q.LastEnd, other.LastEnd)
	q.Served.merge(&other.Served)
	q.ByDue.merge(&other.ByDue)
}

// overloadWarnings judges the run or each steady stage and, where that nearly kept up, each class and URL in it.
func (r *Result) overloadWarnings() (warnings []Warning) {
	marked := map[string]bool{} // by stage
	for _, q := range r.queues.sorted() {
		served, due := q.Served, q.Due
		served.SteadyTo = q.ByDue.startOf(len(q.ByDue.Buckets) - 1)
		if q.queueKey == (queueKey{}) {
			served, due = r.Timeline, r.due()
		}
		found, overloaded := findOverload(&served, &q.ByDue, due, q.Offered)
		if !overloaded || marked[q.Stage] || q.Kind != "" && !found.beyondChance(due) {
			continue
		}
		marked[q.Stage] = q.Kind == "" && found.served < 0.9*q.Offered
		where := display.OnlyIf(q.Stage != "", fmt.Sprintf("in stage %q, ", q.Stage)) + groupKey{q.Kind, q.Name}.prefix()
		warnings = append(warnings, Warning{"overloaded", fmt.Sprintf(
			"%s%s requests a second were offered and %s served, so the backlog kept growing and the wait rose from %v to %v: "+
				"a longer run would be slower still, so lower the rate",
			where, display.Number(q.Offered), display.Number(found.served), rounded(found.from), rounded(found.to))})
	}
	return warnings
}
