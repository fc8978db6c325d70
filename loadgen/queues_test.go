package loadgen

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// A modelMix is an open loop with the classes "a" and "b", of which "b" has the share.
type modelMix struct {
	rate, burstiness, share float64
	requests                int
	a, b                    modelServer // if b is not set, the classes share a
}

// firstTokenAfter is a server with no limit, whose first token takes so long.
func firstTokenAfter(ttft func(*rand.Rand) time.Duration) modelServer {
	return modelServer{serve: func(random *rand.Rand, arrivals []time.Duration) (replies []modelReply) {
		for _, at := range arrivals {
			first := at + ttft(random)
			replies = append(replies, modelReply{first, first + 50*ms, 10})
		}
		return replies
	}}
}

func always(ttft time.Duration) modelServer {
	return firstTokenAfter(func(*rand.Rand) time.Duration { return ttft })
}

// marked returns in how many of 100 seeded runs there is an overload, and the last one's message.
func (m modelMix) marked() (runs int, message string) {
	for seed := range uint64(100) {
		random, arrival := rand.New(rand.NewPCG(seed, 's')), gammaSchedule(m.rate, m.burstiness, m.requests, *rand.NewPCG(seed, 'm'))
		var arrivals [2][]time.Duration
		var classes [2][]string
		var last time.Duration
		for i := range m.requests {
			class, server := "a", 0
			if random.Float64() < m.share {
				if class = "b"; m.b.serve != nil {
					server = 1
				}
			}
			last = arrival(i)
			arrivals[server], classes[server] = append(arrivals[server], last), append(classes[server], class)
		}
		book := &ledger{epoch: someTime}
		for n, server := range []modelServer{m.a, m.b} {
			if arrivals[n] == nil {
				continue
			}
			for i, reply := range server.serve(random, arrivals[n]) {
				at := arrivals[n][i]
				book.addToTimeline(&Record{
					Class: classes[n][i], Due: someTime.Add(at), Start: someTime.Add(at), End: someTime.Add(reply.last),
					TTFT: reply.first - at, E2EL: reply.last - at, OutputTokens: reply.tokens,
				})
			}
		}
		res := &book.totals
		res.Completed, res.Timeline.SteadyTo = m.requests, someTime.Add(last)
		for _, q := range res.queues {
			q.Offered = m.rate * float64(q.Due) / float64(m.requests)
		}
		if warnings := res.overloadWarnings(); warnings != nil {
			runs, message = runs+1, warnings[0].Message
		}
	}
	return runs, message
}

func TestOverloadIsFoundInOneClassAndNotInAMixOfWaits(t *testing.T) {
	t.Parallel()
	type test struct {
		mix         modelMix
		least, most int
	}
	quick, slow := always(20*ms), always(3*time.Second)
	spread := firstTokenAfter(func(r *rand.Rand) time.Duration { return seconds(0.3 * math.Exp(r.NormFloat64())) })
	oneSlot := slotServer("", 1, 300*ms, 4*ms, func(*rand.Rand) int { return 10 }, 10)
	own := func(load, burstiness float64, requests int) modelMix {
		return modelMix{10 * load * oneSlot.capacity, burstiness, 0.1, 10 * requests, quick, oneSlot}
	}
	tests := map[string]test{
		"quick and slow":                {modelMix{8, 1, 0.3, 40, quick, slow}, 0, 3},
		"quick and slow, in bursts":     {modelMix{8, 0.3, 0.3, 40, quick, slow}, 0, 3},
		"quick and slow, many":          {modelMix{100, 1, 0.3, 500, quick, slow}, 0, 3},
		"quick and slow, a short run":   {modelMix{100, 1, 0.3, 100, quick, slow}, 0, 3},
		"lognormal waits":               {modelMix{50, 1, 0.3, 150, spread, modelServer{}}, 0, 5},
		"20 in their own slot, at 50%":  {own(0.5, 1, 20), 0, 0},
		"20 in their own slot, at 80%":  {own(0.8, 1, 20), 0, 1},
		"60 in their own slot, at 80%":  {own(0.8, 1, 60), 0, 1},
		"60 in bursts, at 80%":          {own(0.8, 0.25, 60), 0, 1},
		"60 in their own slot, at 150%": {own(1.5, 1, 60), 85, 100},
		"60 in their own slot, at 200%": {own(2, 1, 60), 99, 100},
	}
	for _, server := range modelServers() {
		tests[server.name+" shared at 80%"] = test{modelMix{0.8 * server.capacity, 0.25, 0.1, 300, server, modelServer{}}, 0, 0}
		tests[server.name+" at 400%"] = test{modelMix{4 * server.capacity, 1, 0, 300, server, modelServer{}}, 100, 100}
	}
	for name, test := range tests {
		runs, message := test.mix.marked()
		t.Logf("%s: overloaded in %d of 100 runs", name, runs)
		if runs < test.least || runs > test.most {
			t.Errorf("%s: want %d to %d; %s", name, test.least, test.most, message)
		}
	}
}

// modelShards books the records as so many shards of a run would, and merges their files.
func modelShards(t *testing.T, cfg Config, count int, records []Record, slos ...string) *Result {
	shards := map[string]*Result{}
	for index := range count {
		e := &engine{job: &job{Config: cfg.withStageDefaults()}}
		e.Shard = Shard{index, count}
		book := newBooks(e.job)
		book.epoch = someTime
		for i := index; i < len(records); i += count {
			for _, key := range records[i].groups() {
				if key.name != "" {
					book.group(key).epoch = someTime
				}
			}
			book.add(&records[i])
			if records[i].Turn < 2 {
				e.sessionsEnded.Add(1)
			}
		}
		res := book.result()
		res.Settings = Settings{Rate: cfg.Rate, Stages: cfg.Stages, Shard: e.Shard}
		res.Timeline.SteadyTo = records[len(records)-1].Due
		e.setOffered(res)
		res.Warnings = slices.Concat(res.overloadWarnings(), res.bufferedWarnings())
		res.finishGroups()
		if index < len(slos) {
			res.SLO, _ = res.Check(slos[index])
		}
		file, err := json.Marshal(res)
		if res = new(Result); err != nil || json.Unmarshal(file, res) != nil {
			t.Fatal(err, string(file))
		}
		shards[fmt.Sprint(index)] = res
	}
	merged, err := Merge(shards)
	if err != nil {
		t.Fatal(err)
	}
	return merged
}

// evenly returns requests that are due so far apart. Those that mark accepts share one slot.
func evenly(count int, from, gap, service time.Duration, mark func(i int, r *Record) bool) (records []Record) {
	free := someTime
	for i := range count {
		due := someTime.Add(from + time.Duration(i)*gap)
		r := Record{Due: due, Start: due, End: due.Add(20 * ms), OutputTokens: 11, TPOT: ms}
		if mark(i, &r) {
			free = latest(free, due).Add(service)
			r.End = free
		}
		r.E2EL = r.End.Sub(due)
		r.TTFT = r.E2EL - 10*ms
		records = append(records, r)
	}
	return records
}

func warningsOf(res *Result, code string) (messages string) {
	for _, w := range res.Warnings {
		if w.Code == code {
			messages += w.Message + "\n"
		}
	}
	return messages
}

func TestAnOverloadIsNamedHoweverTheRunIsSharded(t *testing.T) {
	stages := Config{Stages: []Stage{{Name: "calm", Duration: time.Second, Rate: 4}, {Name: "peak", Duration: 2 * time.Second, Rate: 24}}}
	in := func(stage string) func(int, *Record) bool {
		return func(_ int, r *Record) bool { r.Stage = stage; return true }
	}
	rare := func(name func(r *Record, name string)) []Record {
		return evenly(1260, 0, 10*ms, 320*ms, func(i int, r *Record) bool {
			name(r, map[bool]string{true: "b", false: "a"}[i%21 == 0])
			return i%21 == 0
		})
	}
	for want, test := range map[string]struct {
		cfg     Config
		records []Record
	}{
		`in stage "peak", 24.00 requests`: {stages, slices.Concat(evenly(4, 0, 250*ms, 70*ms, in("calm")), evenly(48, time.Second, time.Second/24, 70*ms, in("peak")))},
		`for class "b", `:                 {Config{Rate: 100}, rare(func(r *Record, name string) { r.Class = name })},
		`for url "b", `:                   {Config{Rate: 100}, rare(func(r *Record, name string) { r.URL = name })},
		`in stage "s", for class "b", `: {
			Config{Stages: []Stage{{Name: "s", Duration: 12600 * ms, Rate: 100}}}, rare(func(r *Record, name string) { r.Stage, r.Class = "s", name }),
		},
		`24.00 requests`: {Config{Rate: 8}, evenly(48, 0, time.Second/24, 70*ms, func(i int, r *Record) bool { r.Turn = i%3 + 1; return true })},
	} {
		for _, count := range []int{1, 4} {
			res := modelShards(t, test.cfg, count, test.records)
			if got := warningsOf(res, "overloaded"); !strings.Contains("\n"+got, "\n"+want) {
				t.Errorf("%d shards: got %q, want %q", count, got, want)
			}
			if calm := res.Groups["stage"]["calm"]; calm != nil && calm.RequestThroughput() != 4 {
				t.Errorf("%d shards: 4 requests in a second came to %v a second", count, calm.RequestThroughput())
			}
		}
	}
}

func TestHeldBackStreamsOfOneClassOrURLMeetNoSLOBetweenTokens(t *testing.T) {
	for _, test := range []struct {
		kind       string
		size, held int
		warned     bool
	}{{"class", 15, 15, true}, {"url", 15, 15, true}, {"class", 2, 2, true}, {"class", 6, 2, false}} {
		records := evenly(100, 0, 10*ms, 0, func(i int, r *Record) bool {
			name := map[bool]string{true: "b", false: "a"}[i < test.size]
			*map[string]*string{"class": &r.Class, "url": &r.URL}[test.kind], r.stream.heldBack = name, i < test.held
			return false
		})
		res := modelShards(t, Config{}, 1, records)
		if got := warningsOf(res, "buffered_stream"); strings.HasPrefix(got, "for "+test.kind+` "b", `) != test.warned {
			t.Errorf("%+v: got the warning %q", test, got)
		}
		for part, want := range map[*Result]bool{res: !test.warned, res.Groups[test.kind]["b"]: !test.warned, res.Groups[test.kind]["a"]: true} {
			if met, _ := part.Meets("p99_tpot<=5ms"); met != want {
				t.Errorf("%+v: of %d requests, the SLO is met: %t", test, part.Completed, met)
			}
		}
	}
}

func TestAMergeJudgesTheSLOsOfEveryShard(t *testing.T) {
	records := evenly(90, 0, 10*ms, 0, func(int, *Record) bool { return false })
	res := modelShards(t, Config{}, 3, records, "", "p50_ttft<=1ms", "p50_ttft<=1ms,p99_ttft<=1s")
	if len(res.SLO) != 2 || res.SLO[0].Held || !res.SLO[1].Held || !res.Warned("few_samples") {
		t.Errorf("got %v and %v", res.SLO, res.Warnings)
	}
}

func TestAWholeReplyIsFeltAtItsEnd(t *testing.T) {
	streamed, whole := completed(0, 20*ms, ms), Record{Due: someTime, Start: someTime, E2EL: time.Second, OutputTokens: 10}
	batch := Record{Due: someTime, Start: someTime, E2EL: time.Second, Inputs: 1}
	for name, test := range map[string]struct {
		records []Record
		want    string
	}{
		"in a mix":         {[]Record{streamed, whole}, "missed: 1,000 ms"},
		"alone":            {[]Record{whole}, "missed: the run has no such metric"},
		"a batch has none": {[]Record{streamed, batch}, "held: 20.00 ms"},
	} {
		if clauses, _ := fold(Limits{}, test.records...).Check("max_ttft<=200ms"); !strings.HasSuffix(clauses[0].String(), test.want) {
			t.Errorf("%s: got %v, want %s", name, clauses, test.want)
		}
	}
}
