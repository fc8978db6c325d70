package player

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// conversation has a turn every so many seconds. Turn k has k+1 blocks, and asks for 100+k tokens.
func conversation(id string, turns int, every float64) tracetest.Trace {
	t := tracetest.New(id)
	var ids []int
	for k := range turns {
		ids = append(slices.Clone(ids), k)
		t.Requests = append(t.Requests, call(float64(k)*every, 0, 100+k, ids...))
	}
	return t
}

// midway is AgentX with every lane joining at the middle of its trace.
func midway(warmup int) *Scenario {
	s := AgentX()
	s.StartMin, s.StartMax, s.WarmupRequests = 0.5, 0.5, warmup
	return s
}

// playUntil runs a scenario until it has had so many replies, and returns them.
func playUntil(t *testing.T, server *recorder, w Workload, lanes, replies int) (turns []Turn) {
	t.Helper()
	w.OnTurn = func(turn Turn) {
		if turns = append(turns, turn); len(turns) == replies {
			server.interrupt()
		}
	}
	if _, err := server.play(t, w, loadgen.Config{Concurrency: lanes, Duration: time.Minute}); !errors.Is(err, loadgen.ErrInterrupted) {
		t.Fatalf("after %d replies: %v", len(turns), err)
	}
	return turns[:replies]
}

func TestStartInstantsAreTheReferences(t *testing.T) {
	l := lanes{replay: &replay{Workload: Workload{Scenario: AgentX()}, setup: loadgen.Setup{Seed: 42}}}
	tree := corpusOf(t, conversation("trace_0277", 2, 1)).Traces[0].Tree(trace.AgentX)
	for lane, want := range []time.Duration{749592117, 312306695} {
		if got := l.startInstant(tree, lane); got != want {
			t.Errorf("lane %d starts at %v, want %v", lane, got, want)
		}
	}
}

func TestLaneWarmsUpResumesAndRecycles(t *testing.T) {
	var server recorder
	w := Workload{Corpus: corpusOf(t, conversation("a", 8, 1), conversation("b", 1, 1)), Scenario: midway(2), Speed: 1e3}
	turns := playUntil(t, &server, w, 1, 7)
	if got := server.outs()[:7]; !slices.Equal(got, []int{1, 1, 1, 106, 107, 100, 100}) {
		t.Fatalf("output lengths %v", got)
	}
	var markers []string
	for i, want := range []Turn{{Stream: "a", Index: 3}, {Stream: "a", Index: 4}, {Stream: "a", Index: 5}, {Stream: "a", Index: 6}, {Stream: "a", Index: 7}, {Stream: "b"}, {Stream: "a"}} {
		if got := turns[i]; got.Stream != want.Stream || got.Index != want.Index || got.Warmup != (i < 3) {
			t.Errorf("request %d is turn %d of %s, warm-up %t", i, got.Index, got.Stream, got.Warmup)
		}
		markers = append(markers, regexp.MustCompile(`^<user>\[rid:[0-9a-f]{12}\]\n\n`).FindString(server.seen[i].text()))
	}
	if markers[0] == "" || markers[0] != markers[4] || markers[5] == markers[0] || markers[6] == markers[0] {
		t.Errorf("markers %q", markers)
	}
	if server.seen[0].Temperature != nil {
		t.Error("a temperature was sent")
	}
}

func TestWarmUpDrainsOnAllLanes(t *testing.T) {
	var traces []tracetest.Trace
	for seed := range uint64(3) {
		traces = append(traces, tracetest.Generate(seed, tracetest.Shape{Requests: 20, Opening: 3, Growth: 2}))
	}
	turns := playUntil(t, new(recorder), Workload{Corpus: corpusOf(t, traces...), Scenario: AgentX(), Speed: 1e5}, 8, 400)
	warm := map[int]int{}
	measuring := slices.IndexFunc(turns, func(turn Turn) bool { return !turn.Warmup })
	for i, turn := range turns {
		if turn.Warmup != (i < measuring) {
			t.Fatalf("warm-up goes on at request %d, after measuring began at %d", i, measuring)
		}
		if turn.Warmup {
			warm[turn.Session]++
		}
	}
	for lane := range 8 {
		if warm[lane] < 10 || warm[lane] > 14 {
			t.Errorf("lane %d sent %d warm-up requests, want 10 and its primers", lane, warm[lane])
		}
	}
}

func TestIdleCapsSkipLongPauses(t *testing.T) {
	corpus := corpusOf(t, conversation("a", 8, 1e6))
	for name, caps := range map[string][2]time.Duration{"tree": {30 * time.Millisecond, 0}, "run": {0, 30 * time.Millisecond}} {
		var server recorder
		scenario := midway(0)
		scenario.TreeIdleCap, scenario.RunIdleCap = caps[0], caps[1]
		playUntil(t, &server, Workload{Corpus: corpus, Scenario: scenario}, 1, 4)
		for i := 2; i < 4; i++ {
			if pause := server.seen[i].arrived.Sub(server.seen[i-1].answered); pause < 30*time.Millisecond {
				t.Errorf("%s cap: a pause of %v", name, pause)
			}
		}
	}
}

func TestRunCapWaitsWhileAnyLaneIsBusy(t *testing.T) {
	busy := conversation("busy", 2, 1e9)
	busy.Requests[1].Out = 7
	server := recorder{refuse: func(s *seen) string {
		if s.Out == 7 {
			time.Sleep(100 * time.Millisecond)
		}
		return ""
	}}
	scenario := midway(0)
	scenario.TreeIdleCap, scenario.RunIdleCap = 0, time.Nanosecond
	turns := playUntil(t, &server, Workload{Corpus: corpusOf(t, busy, conversation("late", 2, 2e9)), Scenario: scenario}, 2, 3)
	if first := turns[2]; first.Stream != "busy" || first.Warmup {
		t.Errorf("the first measured reply is from %s", first.Stream)
	}
}

func TestScenarioVerdicts(t *testing.T) {
	corpus := corpusOf(t, conversation("a", 8, 1))
	for _, test := range []struct {
		name, refusal string
		failing       int // the output length of the requests that are refused
		invalid       string
		reason        string
	}{
		{"short and local", "", 0, "", "unsafe_override"},
		{"a root's warm-up fails", "broken", 1, `warm-up turn 3 of trace "a" ended with http_status`, "run_cancelled"},
		{"too many fail", "broken", 105, "of the first 10 requests failed", "run_cancelled"},
		{"too many overflow", "prompt is too long", 104, TooManyOverflows, "context_overflow_rate_exceeded"},
	} {
		server := recorder{refuse: func(s *seen) string { return map[int]string{test.failing: test.refusal}[s.Out] }}
		cfg := loadgen.Config{Duration: 300 * time.Millisecond}
		if test.reason == "run_cancelled" {
			cfg.Duration = time.Minute
		}
		scenario := midway(0)
		scenario.AbortErrorRate = 0.05
		res, _ := server.play(t, Workload{Corpus: corpus, Scenario: scenario, Speed: 1e3}, cfg)
		verdict, reasons := trace.ParseFindings(res.Findings).Submission, strings.Join(res.InvalidReasons, "; ")
		if res.Valid() != (test.invalid == "") || !strings.Contains(reasons, test.invalid) || verdict.Valid || !slices.Contains(verdict.Reasons, test.reason) {
			t.Errorf("%s: invalid for %q, submission %+v", test.name, reasons, verdict)
		}
	}
}

func TestWarmUpGraceEndsAHungRoot(t *testing.T) {
	server := recorder{refuse: func(*seen) string {
		time.Sleep(200 * time.Millisecond)
		return ""
	}}
	scenario := midway(0)
	scenario.WarmupGrace = time.Millisecond
	_, err := server.play(t, Workload{Corpus: corpusOf(t, conversation("a", 8, 1)), Scenario: scenario}, loadgen.Config{})
	if !errors.Is(err, loadgen.ErrInvalid) || !strings.Contains(err.Error(), "warm-up grace period") {
		t.Errorf("error %v", err)
	}
}
