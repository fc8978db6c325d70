package symptom

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// A model is a server with no clock and no code in common with the simulator. It has 16 clients
// in a closed loop. Unlike the simulator it may be random, and it stops decoding to take in prompts.
type model struct {
	slots   int
	prefill time.Duration                  // for which one prompt holds up every stream
	delay   func(*rand.Rand) time.Duration // before a request can join
	hiccup  time.Duration                  // for which the server stops, now and then
	preempt bool                           // now and then, until some other request ends
	slow    bool                           // every other request gets only every third step
}

func (m model) run(seed uint64, requests int) *Log {
	type stream struct {
		Request
		ready, last time.Duration
		gaps        []time.Duration
		every       int
		paused      bool
	}
	random, log := rand.New(rand.NewPCG(seed, 1)), new(Log)
	var now time.Duration
	var waiting, batch []*stream
	send := func() {
		s := &stream{Request: Request{Start: now, Input: 500, Output: 30 + random.IntN(60)}, ready: now, every: 1}
		if m.delay != nil {
			s.ready += m.delay(random)
		}
		if m.slow && requests%2 == 0 {
			s.every = 3
		}
		if requests--; requests >= 0 {
			waiting = append(waiting, s)
		}
	}
	for range 16 {
		send()
	}
	for step := 0; len(waiting)+len(batch) > 0; step++ {
		now += 8*ms + time.Duration(random.IntN(4000))*time.Microsecond
		if random.IntN(40) == 0 {
			now += m.hiccup
		}
		if m.preempt && len(batch) > 8 && random.IntN(20) == 0 {
			batch[len(batch)-1].paused = true
		}
		ended := 0
		batch = slices.DeleteFunc(batch, func(s *stream) bool {
			if s.paused || step%s.every != 0 {
				return false
			}
			if s.gaps, s.last = append(s.gaps, now-s.last), now; len(s.gaps) < s.Output-1 {
				return false
			}
			s.End, ended = now, ended+1
			log.Add(s.Request, s.Output, slices.Values(s.gaps))
			return true
		})
		waiting = slices.DeleteFunc(waiting, func(s *stream) bool {
			if s.ready > now || len(batch) == m.slots && m.slots > 0 {
				return false
			}
			now += m.prefill + 10*time.Microsecond
			s.First, s.last, batch = now, now, append(batch, s)
			return true
		})
		for range ended {
			send()
			if i := slices.IndexFunc(batch, func(s *stream) bool { return s.paused }); i >= 0 && random.IntN(4) == 0 {
				batch[i].paused = false
			}
		}
		if len(batch) > 0 {
			batch[0].paused = false
		}
	}
	return log
}

// shown names the symptoms that took more than a trace of the time.
func shown(log *Log) string {
	s := log.Symptoms(func(_, _ time.Duration) bool { return false })
	var names []string
	for name, shows := range map[string]bool{
		"queued": s.Queued > s.E2EL/10, "stalled": s.Stalled > s.Decode/5, "paused": s.Paused > s.E2EL/50,
		"paces": s.SlowShare > 0, "misses": s.WarmTTFT > 0,
	} {
		if shows {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestEachSymptomShowsAloneInAtLeast19Of20Seeds(t *testing.T) {
	constant := func(*rand.Rand) time.Duration { return 400 * ms }
	within := func(most time.Duration) func(*rand.Rand) time.Duration {
		return func(r *rand.Rand) time.Duration { return time.Duration(r.Int64N(int64(most))) }
	}
	for name, test := range map[string]struct {
		model
		want string
	}{
		"healthy":                  {model{}, ""},
		"a long TTFT":              {model{delay: constant}, ""},
		"a random TTFT":            {model{delay: within(600 * ms)}, ""},
		"a far longer random TTFT": {model{delay: within(8 * time.Second)}, ""},
		"hiccups":                  {model{hiccup: 200 * ms}, ""},
		"hiccups and a long TTFT":  {model{hiccup: 200 * ms, delay: constant}, ""},
		"few slots":                {model{slots: 4}, "queued"},
		"nearly enough slots":      {model{slots: 12}, "queued"},
		"few slots behind a delay": {model{slots: 4, delay: constant}, "queued"},
		"long prefills":            {model{prefill: 60 * ms}, "stalled"},
		"preemption":               {model{preempt: true}, "paused"},
		"a slow worker":            {model{slow: true}, "paces"},
	} {
		var wrong []string
		for seed := range uint64(20) {
			if got := shown(test.run(seed, 100)); got != test.want {
				wrong = append(wrong, got)
			}
		}
		if len(wrong) > 1 {
			t.Errorf("%s: got %q, want %q", name, wrong, test.want)
		}
	}
}

func TestALongRunIsJudgedByItsEndInBoundedMemory(t *testing.T) {
	log := model{slots: 4}.run(1, 5*keptRequests)
	if got := shown(log); got != "queued" || len(log.requests) > 2*keptRequests {
		t.Errorf("it shows %q, and keeps %d requests", got, len(log.requests))
	}
}

func TestTTFTThatGrowsWithTheHistoryIsAMiss(t *testing.T) {
	for want, perCachedToken := range map[string]time.Duration{"misses": 100 * time.Microsecond, "": 10 * time.Microsecond} {
		var log Log
		for i := range 20 {
			r := Request{Start: time.Duration(i) * time.Second, Input: 500 * (i%5 + 1), Cached: 500 * (i % 5), Output: 1}
			r.First = r.Start + 50*ms + time.Duration(r.Cached)*perCachedToken
			r.End = r.First + ms
			log.Add(r, 1, slices.Values([]time.Duration{}))
		}
		if got := shown(&log); got != want {
			t.Errorf("at %v a cached token, got %q, want %q", perCachedToken, got, want)
		}
	}
}
