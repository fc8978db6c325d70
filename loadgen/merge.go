package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// Shards must all have been running together for this share of the shortest one's time.
// Otherwise the server never felt the load that the result claims.
const minOverlap = 0.5

// Merge adds up the results of every shard of one run. Each is keyed by a name for error
// messages, such as its file's. A missing, repeated or foreign shard is an error. As with
// [Run], an invalid result comes with [ErrInvalid]. Of Findings, only a replay's and a mix's are kept and added up.
func Merge(shards map[string]*Result) (*Result, error) {
	ordered, err := orderShards(shards)
	if err != nil {
		return nil, err
	}
	first := ordered[0]
	merged := &Result{
		Version: first.Version, Settings: first.Settings, Labels: maps.Clone(first.Labels),
		Errors: map[ErrorKind]ErrorCount{},
	}
	merged.Settings.Shard = Shard{}
	var slos []Clause
	for _, shard := range ordered {
		for _, c := range shard.SLO {
			if asked := (Clause{Text: c.Text, Class: c.Class}); !slices.Contains(slos, asked) {
				slos = append(slos, asked)
			}
		}
		merged.addResult(shard)
		merged.Client.add(&shard.Client)
		maps.DeleteFunc(merged.Labels, func(key, value string) bool { return shard.Labels[key] != value })
	}
	together := merged.spanOver(ordered)
	merged.addConcurrency(ordered)
	merged.addDoubts(ordered)
	merged.mergeGroups(ordered)
	// Each shard may have had too few requests to tell, and one of the first release has no queues.
	whole := merged.queues.at(queueKey{})
	whole.Offered = max(whole.Offered, merged.Settings.Rate)
	found := slices.Concat(merged.overloadWarnings(), merged.bufferedWarnings())
	found = slices.DeleteFunc(found, func(w Warning) bool { return merged.Warned(w.Code) })
	merged.Warnings = append(withoutWarning(merged.Warnings, "few_samples"), found...)
	// Every shard read the same pages, so one reading stands for all: the longest.
	merged.Server = slices.MaxFunc(ordered, func(a, b *Result) int {
		return cmp.Or(cmp.Compare(len(a.Server.Metrics.URLs), len(b.Server.Metrics.URLs)), cmp.Compare(a.Duration, b.Duration))
	}).Server

	shortest := slices.MinFunc(ordered, func(a, b *Result) int { return cmp.Compare(a.Duration, b.Duration) })
	if float64(together) < minOverlap*float64(shortest.Duration) {
		merged.InvalidReasons = append(merged.InvalidReasons, fmt.Sprintf(
			"the shards overlapped for only %v of %v: give them one start time, and check that their clocks agree",
			together.Round(time.Millisecond), merged.Duration.Round(time.Millisecond)))
	}
	merged.InvalidReasons = append(merged.InvalidReasons, merged.judge()...)
	merged.mergePower(ordered)
	merged.Warnings = append(merged.Warnings, sampleWarning(merged.checkAll(slos))...)
	merged.finishGroups()
	merged.mergeDiagnoses(ordered)
	merged.SLO = merged.checkAll(slos)
	merged.mergeFindings(ordered)
	return merged, merged.invalid()
}

// orderShards returns the shards by index, if they are exactly those of one run.
func orderShards(shards map[string]*Result) ([]*Result, error) {
	if len(shards) == 0 {
		return nil, errors.New("there are no shards to merge")
	}
	names := slices.Sorted(maps.Keys(shards))
	model := typicalShard(names, shards)
	byIndex := map[int]string{}
	for _, name := range names {
		shard := shards[name].Settings.Shard
		if shard.Count == 0 || shard.validate() != nil {
			return nil, fmt.Errorf("%s is not a shard: it is the result of a whole run", name)
		}
		if differences := jsontext.Diff(shards[name].runIdentity(), shards[model].runIdentity()); differences != nil {
			return nil, fmt.Errorf("%s (shard %v) is from another run than %s: %s", name, shard, model, strings.Join(differences, "; "))
		}
		if twin, repeated := byIndex[shard.Index]; repeated {
			return nil, fmt.Errorf("shard %v is repeated, in %s and %s: leave one out", shard, twin, name)
		}
		byIndex[shard.Index] = name
	}

	const maxNamed = 16
	count := shards[model].Settings.Shard.Count
	var ordered []*Result
	var missing []string
	for index := 0; index < count && len(missing) < maxNamed; index++ {
		if name, ok := byIndex[index]; ok {
			ordered = append(ordered, shards[name])
		} else {
			missing = append(missing, "shard "+Shard{index, count}.String())
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("only %d of %d shards are here; missing: %s", len(byIndex), count, strings.Join(missing, ", "))
	}
	return ordered, nil
}

// typicalShard names a shard of the run that most are from, so that the odd one out gets the blame.
func typicalShard(names []string, shards map[string]*Result) string {
	leader, lead := "", 0 // Boyer and Moore's majority vote
	for _, name := range names {
		switch {
		case lead == 0:
			leader, lead = name, 1
		case jsontext.Diff(shards[name].runIdentity(), shards[leader].runIdentity()) == nil:
			lead++
		default:
			lead--
		}
	}
	return leader
}

// runIdentity returns the settings that all shards of a run share. Each machine may have
// its own route to the server, and its own path to the tokenizer.
func (r *Result) runIdentity() Settings {
	s := r.Settings
	s.Shard.Index, s.URL, s.OtherURLs, s.Proxy, s.Tokenizer = 0, "", nil, "", ""
	return s
}

// spanOver sets the start, duration and steady window, and returns how long all shards ran together.
func (r *Result) spanOver(shards []*Result) time.Duration {
	var lastStart, firstEnd, lastEnd, steadyFrom, steadyTo time.Time
	allSteady := true
	for _, shard := range shards {
		end := shard.Start.Add(shard.Duration)
		r.Start, lastStart = earliest(r.Start, shard.Start), latest(lastStart, shard.Start)
		firstEnd, lastEnd = earliest(firstEnd, end), latest(lastEnd, end)
		steadyFrom, steadyTo = latest(steadyFrom, shard.Timeline.SteadyFrom), earliest(steadyTo, shard.Timeline.SteadyTo)
		allSteady = allSteady && !shard.Timeline.SteadyTo.IsZero()
	}
	r.Duration = lastEnd.Sub(r.Start)
	if allSteady && steadyTo.After(steadyFrom) {
		r.Timeline.SteadyFrom, r.Timeline.SteadyTo = steadyFrom, steadyTo
	}
	return max(firstEnd.Sub(lastStart), 0)
}

func (r *Result) addConcurrency(shards []*Result) {
	r.Client.PeakIsUpperBound = len(shards) > 1
	for _, shard := range shards {
		r.Client.PeakConcurrency += shard.Client.PeakConcurrency
		if share, ok := ratio(int64(shard.Duration), int64(r.Duration)); ok {
			r.Client.MeanConcurrency += shard.Client.MeanConcurrency * share
		}
	}
}

// addDoubts keeps every shard's warnings, and its reasons for invalidity other than those
// that are judged again on the totals.
func (r *Result) addDoubts(shards []*Result) {
	for i, shard := range shards {
		from := fmt.Sprintf("shard %v: ", shard.Settings.Shard)
		for _, warning := range shard.Warnings {
			lacks := func(other *Result) bool { return !slices.Contains(other.Warnings, warning) }
			if slices.ContainsFunc(shards, lacks) {
				r.Warnings = append(r.Warnings, Warning{warning.Code, from + warning.Message})
			} else if i == 0 {
				r.Warnings = append(r.Warnings, warning)
			}
		}
		judged := shard.judge()
		for _, reason := range shard.InvalidReasons {
			if !slices.Contains(judged, reason) {
				r.InvalidReasons = append(r.InvalidReasons, from+reason)
			}
		}
	}
}
