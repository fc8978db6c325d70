package loadgen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// Turns after this one share a group.
const lastOwnTurn = 8

// A groupKey names one group, such as {"class", "chat"}.
type groupKey struct{ kind, name string }

// prefix starts a warning that is about the group alone.
func (k groupKey) prefix() string {
	return display.OnlyIf(k.name != "", fmt.Sprintf("for %s %q, ", k.kind, k.name))
}

func (r *Record) groups() [4]groupKey {
	var turn string
	if r.Turn > lastOwnTurn {
		turn = strconv.Itoa(lastOwnTurn+1) + "+"
	} else if r.Turn > 0 {
		turn = strconv.Itoa(r.Turn)
	}
	return [...]groupKey{{"class", r.Class}, {"stage", r.Stage}, {"url", r.URL}, {"turn", turn}}
}

// assignGroups names the groups of a session's request, once it is known when that was due.
func (e *engine) assignGroups(record *Record, r *route, turn int) {
	record.Class, record.Turn = r.Name, max(turn, 0)
	if r.Name != "" {
		record.Turn = max(turn, 1) // another class may hold conversations
	}
	if len(e.servers) > 1 {
		record.URL = e.servers[e.serverOf(record.Session)].name
	}
	if len(e.Stages) > 0 && !record.Warmup {
		record.Stage = stageAt(e.Stages, record.Due.Sub(e.origin)).Name
	}
}

// stageAt returns the stage that is on so long into a run, or else the last.
func stageAt(stages []Stage, elapsed time.Duration) Stage {
	for _, s := range stages {
		if elapsed -= s.Duration; elapsed < 0 {
			return s
		}
	}
	return stages[len(stages)-1]
}

// books are the ledger of a run and those of its groups. They are safe for concurrent use.
type books struct {
	*ledger
	groupsMu sync.Mutex
	groups   map[groupKey]*ledger
}

// newBooks opens a ledger for each group that is known beforehand, so that one which gets no request shows.
func newBooks(j *job) *books {
	b := &books{ledger: newLedger(j.Goodput, time.Now()), groups: map[groupKey]*ledger{}}
	b.noQueues = j.Rate == 0 && len(j.Stages) == 0
	for _, class := range j.plan.Classes {
		b.group(groupKey{"class", class.Name})
	}
	for _, stage := range j.Stages {
		b.group(groupKey{"stage", stage.Name})
	}
	if len(j.servers) > 1 {
		for _, server := range j.servers {
			b.group(groupKey{"url", server.name})
		}
	}
	return b
}

func (b *books) group(key groupKey) *ledger {
	b.groupsMu.Lock()
	defer b.groupsMu.Unlock()
	if b.groups[key] == nil {
		b.groups[key] = newLedger(b.goodput, b.epoch)
		b.groups[key].noTimeline = true
	}
	return b.groups[key]
}

func (b *books) add(record *Record) {
	b.ledger.add(record)
	for _, key := range record.groups() {
		if key.name != "" {
			b.group(key).add(record)
		}
	}
}

// result is called after the last add.
func (b *books) result() *Result {
	res := b.ledger.result()
	for key, group := range b.groups {
		*res.group(key) = *group.result()
	}
	return res
}

// group returns a group's result, which it adds if need be.
func (r *Result) group(key groupKey) *Result {
	r.Groups = notNil(r.Groups)
	r.Groups[key.kind] = notNil(r.Groups[key.kind])
	if r.Groups[key.kind][key.name] == nil {
		r.Groups[key.kind][key.name] = &Result{Errors: map[ErrorKind]ErrorCount{}}
	}
	return r.Groups[key.kind][key.name]
}

// GroupNames returns the names in one kind of Groups: stages in the order in which they ran, and others sorted.
func (r *Result) GroupNames(kind string) []string {
	position := func(name string) int {
		return slices.IndexFunc(r.Settings.Stages, func(s Stage) bool { return kind == "stage" && s.Name == name })
	}
	return slices.SortedFunc(maps.Keys(r.Groups[kind]), func(a, b string) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(a, b))
	})
}

// mergeGroups adds up the groups of each kind that every shard has.
func (r *Result) mergeGroups(shards []*Result) {
	for _, shard := range shards {
		for kind, groups := range shard.Groups {
			if slices.ContainsFunc(shards, func(other *Result) bool { return other.Groups[kind] == nil }) {
				continue
			}
			for name, part := range groups {
				sum := r.group(groupKey{kind, name})
				if part.due() > 0 {
					end := latest(sum.Start.Add(sum.Duration), part.Start.Add(part.Duration))
					if q := r.queues[queueKey{Stage: name}]; kind == "stage" && q != nil {
						end = q.LastEnd // a shard has stretched the stage from its own first request
					}
					sum.Start = earliest(sum.Start, part.Start)
					sum.Duration = end.Sub(sum.Start)
				}
				sum.addResult(part)
			}
		}
	}
}

// finishGroups is called once the run's own figures and doubts are final. A shard keeps a kind
// with one group, since the other shards may have more.
func (r *Result) finishGroups() {
	maps.DeleteFunc(r.Groups, func(_ string, groups map[string]*Result) bool {
		return len(groups) < 2 && r.Settings.Shard.Count == 0
	})
	if r.Settings.Shard.Count == 0 {
		r.queues = nil
	}
	for kind, groups := range r.Groups {
		for _, group := range groups {
			group.Client = ClientStats{}
			// These share the run's time, so that their throughputs add up to its own.
			if kind != "stage" || group.due() == 0 {
				group.Start, group.Duration = r.Start, r.Duration
			}
		}
	}
	// A stage's requests may all have come and gone in a part of it.
	var elapsed time.Duration
	for _, stage := range r.Settings.Stages {
		if group := r.Groups["stage"][stage.Name]; group != nil {
			group.Duration = max(min(stage.Duration, r.Duration-elapsed), group.Duration)
		}
		elapsed += stage.Duration
	}
	r.shareWithGroups()
}

// shareWithGroups gives each group what it needs of the run to be judged.
func (r *Result) shareWithGroups() {
	for _, groups := range r.Groups {
		for _, group := range groups {
			group.Settings, group.InvalidReasons, group.Warnings = r.Settings, r.InvalidReasons, r.Warnings
			if group.felt.HeldBack == 0 {
				group.Warnings = withoutWarning(r.Warnings, "buffered_stream")
			}
		}
	}
}

func withoutWarning(warnings []Warning, code string) []Warning {
	return slices.DeleteFunc(slices.Clone(warnings), func(w Warning) bool { return w.Code == code })
}
