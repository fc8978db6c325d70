package compare_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/metrics"
)

// A pause is a freeze that begins when a wave does, and lasts a share of a healthy run.
type pause struct {
	wave  int
	share float64
}

const waves, streams, replyTokens = 100, 8, 8

// frozenRun plays a closed loop of waves that take 120 ms × slowness. Each pause holds up the
// first token of half of the streams, and the second token of the rest.
func frozenRun(random *rand.Rand, slowness float64, pauses ...pause) *loadgen.Result {
	r := resultstest.Point{TP: 1, Concurrency: streams, Waves: resultstest.Steady(1)}.Result()
	r.Completed, r.OutputTokens, r.Duration = waves*streams, waves*streams*replyTokens, 0
	r.InputTokens = int64(r.Completed) * 1024
	for _, h := range []**metrics.Histogram[time.Duration]{&r.TTFT, &r.TPOT, &r.ITL, &r.E2EL} {
		*h = new(metrics.Histogram[time.Duration])
	}
	held := map[int]time.Duration{}
	for _, p := range pauses {
		held[p.wave] = time.Duration(p.share * float64(waves*120*time.Millisecond))
	}
	const tick = time.Millisecond
	ticks := map[time.Duration]*loadgen.Bucket{}
	at := func(offset time.Duration) *loadgen.Bucket {
		when := (r.Duration + offset).Truncate(tick)
		if ticks[when] == nil {
			ticks[when] = new(loadgen.Bucket)
		}
		return ticks[when]
	}
	slowness *= math.Exp(0.003 * random.NormFloat64())
	for wave, speed := range resultstest.Drifting(random, waves, slowness, 0.02, 0.3) {
		step := time.Duration(speed * float64(10*time.Millisecond))
		e2el := 12*step + held[wave]
		for stream := range streams {
			ttft := 5*step + time.Duration(stream%2)*held[wave]
			tpot := (e2el - ttft) / (replyTokens - 1)
			r.TTFT.Record(ttft)
			r.TPOT.Record(tpot)
			r.E2EL.Record(e2el)
			first, last := at(ttft), at(e2el)
			first.OutputTokens++
			first.TTFTCount, first.TTFTSum = first.TTFTCount+1, first.TTFTSum+ttft
			last.TPOTCount, last.TPOTSum = last.TPOTCount+1, last.TPOTSum+tpot
			last.Completed, last.E2ELSum = last.Completed+1, last.E2ELSum+e2el
			for token := range replyTokens - 1 {
				at(e2el-time.Duration(token)*step).OutputTokens++
			}
		}
		r.Duration += e2el
	}
	width := tick
	for r.Duration/width >= 128 {
		width *= 2
	}
	r.Timeline = loadgen.Timeline{Start: r.Start, Width: width, Buckets: make([]loadgen.Bucket, r.Duration/width+1)}
	for when, from := range ticks {
		b := &r.Timeline.Buckets[when/width]
		b.OutputTokens += from.OutputTokens
		b.TTFTCount, b.TTFTSum = b.TTFTCount+from.TTFTCount, b.TTFTSum+from.TTFTSum
		b.TPOTCount, b.TPOTSum = b.TPOTCount+from.TPOTCount, b.TPOTSum+from.TPOTSum
		b.Completed, b.E2ELSum = b.Completed+from.Completed, b.E2ELSum+from.E2ELSum
	}
	return r
}

// asFile returns a result's JSON after an edit.
func asFile(t *testing.T, r any, change func(file, own map[string]any)) any {
	t.Helper()
	data, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	var file map[string]any
	err = json.Unmarshal(data, &file)
	if err != nil {
		t.Fatal(err)
	}
	own, _ := file["loadgen"].(map[string]any)
	change(file, own)
	return file
}

func missed(ch change) bool { return ch.Verdict != "regression" }

func TestAFreezeCannotFoolTheGate(t *testing.T) {
	spaced := func(n, gap int, share float64) (pauses []pause) {
		for i := range n {
			pauses = append(pauses, pause{3 + i*gap, share})
		}
		return pauses
	}
	freezes := map[string][]pause{
		"half of the run": {{45, 1}}, "at the start": {{0, 0.5}}, "at the end": {{99, 0.5}}, "short": {{62, 0.25}},
		"nearly all of the run": {{30, 50}}, "three": spaced(3, 33, 0.08), "six in a row": spaced(6, 10, 0.04),
		"twenty early on": spaced(20, 2, 0.012),
	}
	clients := map[string]func(file, own map[string]any){
		"loadgen":              func(_, _ map[string]any) {},
		"benchmark_serving.py": func(file, _ map[string]any) { delete(file, "loadgen") },
		"vllm without E2EL": func(file, _ map[string]any) {
			for _, key := range []string{"loadgen", "mean_e2el_ms", "median_e2el_ms", "std_e2el_ms"} {
				delete(file, key)
			}
		},
	}
	for name, pauses := range freezes {
		for client, convert := range clients {
			for _, repeats := range []int{1, 3} {
				t.Run(fmt.Sprintf("%s, %s, %d a side", name, client, repeats), func(t *testing.T) {
					random := rand.New(rand.NewPCG(1, uint64(len(name))))
					side := func(slowness float64, pauses ...pause) []any {
						files := []any{asFile(t, frozenRun(random, slowness, pauses...), convert)}
						for range repeats - 1 {
							files = append(files, asFile(t, frozenRun(random, slowness), convert))
						}
						return files
					}
					steady, frozen, slower := set(t, side(1)...), set(t, side(1, pauses...)...), set(t, side(1.2)...)
					for what, c := range map[string]outcome{
						"a new freeze":                mustCompare(t, steady, frozen, defaults),
						"a loss behind an old freeze": mustCompare(t, frozen, slower, defaults),
					} {
						if c.Passed || slices.ContainsFunc(c.Points[0].Changes, missed) {
							t.Errorf("%s should show in every figure:\n%s", what, c.Text())
						}
					}
					for what, c := range map[string]outcome{
						"a freeze that is gone": mustCompare(t, frozen, steady, defaults),
						"the same freeze":       mustCompare(t, frozen, set(t, side(1, pauses...)...), defaults),
					} {
						if !c.Passed {
							t.Errorf("%s should pass:\n%s", what, c.Text())
						}
					}
				})
			}
		}
	}
}

func TestALossShowsWhenBothSidesFroze(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, wave := range []int{45, 75} {
		before, after := frozenRun(random, 1, pause{45, 1}), frozenRun(random, 1.15, pause{wave, 1})
		c := mustCompare(t, set(t, before), set(t, after), defaults)
		if c.Passed || !strings.Contains(c.Text(), "with its freeze") {
			t.Errorf("want a regression against a marked baseline:\n%s", c.Text())
		}
	}
}

func TestLessOfABaselineMakesItLessCertain(t *testing.T) {
	width := func(pauses ...pause) float64 {
		random := rand.New(rand.NewPCG(1, 1))
		c := mustCompare(t, set(t, frozenRun(random, 1, pauses...)), set(t, frozenRun(random, 1.2)), defaults)
		e2el := c.Points[0].Changes[3]
		return e2el.High - e2el.Low
	}
	whole := width()
	part := width(pause{15, 0.1}, pause{25, 0.1}, pause{45, 0.1}, pause{55, 0.1}, pause{75, 0.1}, pause{85, 0.1})
	if part <= whole {
		t.Errorf("the interval is %v wide from four batches, and %v from ten", part, whole)
	}
}

func TestAnOpenLoopsThroughputIsNotCorrected(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	before, after := frozenRun(random, 1, pause{45, 1}), frozenRun(random, 1.2)
	before.Settings.Rate, after.Settings.Rate = 30, 30
	c := mustCompare(t, set(t, before), set(t, after), defaults)
	changes := c.Points[0].Changes
	if changes[0].OldWithFreeze != 0 || slices.ContainsFunc(changes[1:], missed) {
		t.Errorf("want the measured throughput, and a regression in every latency:\n%s", c.Text())
	}
}

func TestAFreezeCannotFoolAPercentile(t *testing.T) {
	random, opts := rand.New(rand.NewPCG(1, 1)), defaults
	opts.Statistic = "p99"
	frozen := set(t, frozenRun(random, 1, pause{20, 0.5}, pause{50, 0.5}, pause{70, 0.5}))
	for _, c := range []outcome{
		mustCompare(t, set(t, frozenRun(random, 1)), frozen, opts),
		mustCompare(t, frozen, set(t, frozenRun(random, 1.2)), opts),
	} {
		if slices.ContainsFunc(c.Points[0].Changes, missed) {
			t.Errorf("want a regression in every figure:\n%s", c.Text())
		}
	}
}

func TestUnservedRequestsFailTheGate(t *testing.T) {
	type keys = map[string]any
	overloaded := []keys{{"code": "overloaded", "message": "the backlog grew"}}
	const keptUp, tooFast = 60, 100 // the runs serve 67 requests a second
	for _, tc := range []struct {
		name          string
		rate          float64
		before, after keys
		want          string // empty for a pass
	}{
		{"dropped", keptUp, keys{"dropped": 0}, keys{"dropped": 200}, "80% of the requests that were due completed"},
		{"cancelled", keptUp, nil, keys{"cancelled": 200}, "80% of the requests"},
		{"failed", 0, nil, keys{"failed": 32}, "96.15% of the requests"},
		{"a few failed", 0, nil, keys{"failed": 4}, ""},
		{"as many dropped", tooFast, keys{"dropped": 390}, keys{"dropped": 410}, ""},
		{"more dropped", tooFast, keys{"dropped": 100}, keys{"dropped": 400}, "against 88.89% before"},
		{"overloaded", keptUp, nil, keys{"warnings": overloaded}, "was overloaded"},
		{"overloaded before", tooFast, keys{"dropped": 0, "warnings": overloaded}, keys{"warnings": overloaded}, ""},
		{"the old file could not say", tooFast, nil, keys{"dropped": 400, "warnings": overloaded}, ""},
		{"cut off on time", 0, nil, keys{"cancelled": streams, "limit": 12}, ""},
		{"hung until the end", 0, nil, keys{"cancelled": streams, "limit": 25}, "stopped answering"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			file := func(set keys) any {
				r := frozenRun(rand.New(rand.NewPCG(1, 1)), 1)
				limit, _ := set["limit"].(int)
				r.Failed, _ = set["failed"].(int)
				r.Settings.Rate, r.Settings.Duration = tc.rate, time.Duration(limit)*time.Second
				return asFile(t, r, func(_, own map[string]any) {
					delete(own, "dropped")
					for _, key := range []string{"dropped", "cancelled", "warnings"} {
						if value, ok := set[key]; ok {
							own[key] = value
						}
					}
				})
			}
			c := mustCompare(t, set(t, file(tc.before)), set(t, file(tc.after)), defaults)
			if c.Passed != (tc.want == "") || !strings.Contains(c.Text(), tc.want) {
				t.Errorf("want %q in:\n%s", tc.want, c.Text())
			}
		})
	}
}
