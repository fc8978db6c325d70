package loadgen

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/metrics"
)

const ms = time.Millisecond

var someTime = time.Unix(1_800_000_000, 0)

// completed returns a request of 11 tokens that was sent so long after it was due.
func completed(wait, ttft, tpot time.Duration) Record {
	start, e2el := someTime.Add(wait), ttft+10*tpot
	return Record{Due: someTime, Start: start, End: start.Add(e2el), TTFT: ttft, TPOT: tpot, E2EL: e2el, OutputTokens: 11}
}

// unfinished returns a request for 11 tokens that ended as in how, after one token if ttft is above 0.
func unfinished(how Record, wait, ttft, took time.Duration) Record {
	how.Due, how.Start, how.End = someTime, someTime.Add(wait), someTime.Add(wait+took)
	how.asked.output, how.stream.firstToken = 11, ttft
	return how
}

var (
	cancelled = Record{Cancelled: true}
	dropped   = Record{Dropped: true}
	timedOut  = Record{Error: KindTimeout}
)

func fold(goodput Limits, records ...Record) *Result {
	book := newLedger(goodput, someTime)
	for _, record := range records {
		book.add(&record)
	}
	res := book.result()
	res.Settings.Goodput = goodput
	return res
}

func TestEachGoodputLimitCountsFromWhenARequestWasDue(t *testing.T) {
	const good, bad, neither = 1, 0, -1
	ttft, tpot, e2el := Limits{TTFT: 100 * ms}, Limits{TPOT: 10 * ms}, Limits{E2EL: 200 * ms}
	for name, test := range map[string]struct {
		limits Limits
		record Record
		want   int
	}{
		"TTFT at its limit":             {ttft, completed(0, 100*ms, time.Hour), good},
		"TTFT over it":                  {ttft, completed(0, 100*ms+1, 1), bad},
		"TTFT over it by the wait":      {ttft, completed(1, 100*ms, 1), bad},
		"TPOT at its limit":             {tpot, completed(time.Hour, time.Hour, 10*ms), good},
		"TPOT over it":                  {tpot, completed(0, 1, 10*ms+1), bad},
		"E2EL at its limit":             {e2el, completed(0, 100*ms, 10*ms), good},
		"E2EL over it":                  {e2el, completed(0, 100*ms+1, 10*ms), bad},
		"E2EL over it by the wait":      {e2el, completed(1, 100*ms, 10*ms), bad},
		"failed at once":                {ttft, unfinished(timedOut, 0, 0, 1), bad},
		"dropped early":                 {ttft, unfinished(dropped, 50*ms, 0, 0), neither},
		"dropped late":                  {ttft, unfinished(dropped, 101*ms, 0, 0), bad},
		"cancelled with no token":       {ttft, unfinished(cancelled, 60*ms, 0, 60*ms), bad},
		"cancelled after a quick token": {ttft, unfinished(cancelled, 0, 50*ms, time.Hour), neither},
		"cancelled after a slow token":  {ttft, unfinished(cancelled, 0, 101*ms, 102*ms), bad},
		"cancelled, and could catch up": {tpot, unfinished(cancelled, 0, ms, 101*ms), neither},
		"cancelled, and could not":      {tpot, unfinished(cancelled, 0, ms, 102*ms), bad},
		"cancelled past its E2EL":       {e2el, unfinished(cancelled, 0, ms, 201*ms), bad},
	} {
		res := fold(test.limits, test.record)
		got := neither
		if rate, judged := res.Figure("good_rate"); judged {
			got = int(rate)
		}
		if got != test.want || res.Good != max(test.want, 0) {
			t.Errorf("%s: the verdict is %d with %d good, want %d", name, got, res.Good, test.want)
		}
	}
}

func TestObjectivesJudgeWhatTheUserFelt(t *testing.T) {
	healthy := slices.Repeat([]Record{completed(0, 100*ms, 10*ms)}, 96)
	with := func(count int, record Record) []Record {
		return append(slices.Repeat([]Record{record}, count), healthy...)
	}
	for name, test := range map[string]struct {
		records []Record
		want    map[string]float64
	}{
		"a wait for a slot": {with(4, completed(time.Second, 100*ms, 10*ms)),
			map[string]float64{"p99_ttft": 1100, "p99_e2el": 1200, "p99_tpot": 10, "mean_ttft": 140, "median_ttft": 100}},
		"timeouts before a token": {with(4, unfinished(timedOut, 0, 0, time.Second)),
			map[string]float64{"p99_ttft": 1000, "p90_ttft": 100, "max_e2el": 1000, "mean_ttft": 136, "p99_tpot": 10, "min_ttft": 100}},
		"timeouts after a token": {with(4, unfinished(timedOut, 0, 100*ms, 1100*ms)),
			map[string]float64{"p99_ttft": 100, "p99_tpot": 1000, "p99_e2el": 1100}},
		"most never sent": {with(200, unfinished(dropped, 2*time.Second, 0, 0)),
			map[string]float64{"median_ttft": 2000, "median_e2el": 2000, "p10_ttft": 100}},
		"quick ends flatter nothing": {append(with(4, completed(0, time.Second, ms)), with(900, unfinished(cancelled, 0, 0, ms))[:900]...),
			map[string]float64{"p99_ttft": 1000, "mean_ttft": 136, "min_ttft": 100}},
	} {
		// Shards and a file lose nothing of it.
		merged := &Result{Errors: map[ErrorKind]ErrorCount{}}
		for shard := range slices.Chunk(test.records, 37) {
			var saved Result
			file, err := json.Marshal(fold(Limits{}, shard...))
			if err != nil || json.Unmarshal(file, &saved) != nil {
				t.Fatal(name, err)
			}
			merged.addResult(&saved)
		}
		for figure, want := range test.want {
			for _, res := range []*Result{fold(Limits{}, test.records...), merged} {
				clauses, err := res.Check(figure + "<=1h")
				if err != nil || math.Abs(*clauses[0].Value/want-1) > 0.002 {
					t.Errorf("%s: got %v, %v; want %v ms", name, clauses, err, want)
				}
			}
		}
		if merged.due() != len(test.records) {
			t.Errorf("%s: %d of %d requests are accounted for", name, merged.due(), len(test.records))
		}
	}
}

func TestALowerBoundCountsOnlyWhereItMakesAPercentileWorse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Int64Range(1, 2000), 1, 40) // a histogram holds these exactly
		exact, bounds, q := values.Draw(t, "exact"), values.Draw(t, "bounds"), rapid.Float64Range(0, 1).Draw(t, "q")
		s := sample{new(metrics.Histogram[time.Duration]), new(metrics.Histogram[time.Duration])}
		union := new(metrics.Histogram[time.Duration])
		for _, value := range exact {
			s.exact.Record(time.Duration(value))
			union.Record(time.Duration(value))
		}
		worst := union.Quantile(q)
		for _, bound := range slices.Backward(slices.Sorted(slices.Values(bounds))) {
			s.atLeast.Record(time.Duration(bound))
			union.Record(time.Duration(bound))
			worst = max(worst, union.Quantile(q))
		}
		got, least := s.quantile(q), max(s.exact.Quantile(q), union.Quantile(q))
		if got < float64(least-1) || got > float64(worst+1) {
			t.Fatalf("got %v, want %d to %d", got, least, worst)
		}
	})
}
