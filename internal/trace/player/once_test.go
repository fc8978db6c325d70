package player

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// checkOnce plays a corpus of one trace, and holds what the server saw against the recording.
func checkOnce(t *testing.T, corpus *Corpus) {
	t.Helper()
	server := recorder{refuse: func(s *seen) string {
		time.Sleep(time.Duration(s.Out%3) * time.Millisecond) // so that parallel streams overtake each other
		return ""
	}}
	res := server.mustPlay(t, Workload{Corpus: corpus, Once: true, Speed: 1e6}, loadgen.Config{})
	if res.Warned("isl_mismatch") {
		t.Error(res.Warnings)
	}
	recorded := corpus.Traces[0]
	requests := slices.Collect(recorded.Requests())
	sent, unmatched := map[*trace.Request]*seen{}, server.seen
	for _, r := range requests {
		i := slices.IndexFunc(unmatched, func(s *seen) bool { return s.Out == r.Out && words(s.text()) == r.In })
		if i < 0 {
			t.Fatalf("no request with %d tokens in and %d out", r.In, r.Out)
		}
		sent[r] = unmatched[i]
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	if len(unmatched) > 0 {
		t.Fatalf("%d requests too many", len(unmatched))
	}
	checkOrder(t, recorded, sent)
	checkPrefixes(t, requests, recorded.BlockSize, sent)
}

// checkOrder knows nothing of chains: what had ended before a request began must do so again.
func checkOrder(t *testing.T, recorded *trace.Trace, sent map[*trace.Request]*seen) {
	t.Helper()
	inOrder := func(a, b *trace.Request) {
		if sent[b].arrived.Before(sent[a].answered) {
			t.Errorf("request %d was sent before request %d had ended", b.Out, a.Out)
		}
	}
	for _, agent := range append([]trace.Agent{recorded.Main}, recorded.Subagents...) {
		for _, a := range agent.Requests {
			for _, b := range agent.Requests {
				if a.Start < b.Start && a.End <= b.Start {
					inOrder(a, b)
				}
			}
		}
	}
	root := recorded.Tree(trace.Recorded).Streams[0].Turns
	for _, agent := range recorded.Subagents {
		for _, turn := range root {
			for _, inner := range agent.Requests {
				if turn.Position > agent.Position && turn.Start >= agent.End {
					inOrder(inner, turn.Request)
				} else if turn.Position < agent.Position && turn.End <= root[0].End && turn.End <= agent.Start {
					inOrder(turn.Request, inner)
				}
			}
		}
	}
}

// checkPrefixes compares each prompt with the few before it. Blocks that differ may still open with the same word.
func checkPrefixes(t *testing.T, requests []*trace.Request, blockSize int, sent map[*trace.Request]*seen) {
	t.Helper()
	var texts []string
	var ids [][]uint64
	for i, r := range requests {
		texts, ids = append(texts, sent[r].text()), append(ids, slices.Collect(r.Blocks.All()))
		for j := max(i-6, 0); j < i; j++ {
			blocks := 0
			for blocks < min(len(ids[i]), len(ids[j])) && ids[i][blocks] == ids[j][blocks] {
				blocks++
			}
			want, got := min(blocks*blockSize, r.In, requests[j].In), sharedWords(texts[i], texts[j])
			if got > want+3 || got < want {
				t.Errorf("requests %d and %d share %d tokens, want %d", requests[j].Out, r.Out, got, want)
			}
		}
	}
}

func TestOnceSendsTheRecording(t *testing.T) {
	for seed := range uint64(6) {
		checkOnce(t, corpusOf(t, tracetest.Generate(seed, tracetest.Shape{Requests: 40, Opening: 8, Growth: 4})))
	}
}

func TestDelaysRunFromTheReply(t *testing.T) {
	server := recorder{refuse: func(*seen) string {
		time.Sleep(30 * time.Millisecond)
		return ""
	}}
	corpus := corpusOf(t, tracetest.New("t", call(0, 1, 1, 1), call(6, 1, 2, 1, 2), call(1e6, 1, 3, 1, 2, 3)))
	server.mustPlay(t, Workload{Corpus: corpus, Speed: 100, IdleCap: 8 * time.Second}, loadgen.Config{})
	for i, want := range []time.Duration{50 * time.Millisecond, 80 * time.Millisecond} {
		if pause := server.seen[i+1].arrived.Sub(server.seen[i].answered); pause < want {
			t.Errorf("pause %d took %v, want %v", i, pause, want)
		}
	}
}

func TestConcurrencyCountsTrees(t *testing.T) {
	tree := func(id string) tracetest.Trace {
		return tracetest.New(id, call(0, 1, 1, 1), subagent("a", 2, call(2, 1, 2, 2)), subagent("b", 2, call(2, 1, 2, 3)), call(3, 1, 3, 1, 4))
	}
	both := make(chan struct{})
	server := recorder{refuse: func(s *seen) string {
		if s.Out == 2 { // a sub-agent is answered only when its sibling has arrived
			select {
			case both <- struct{}{}:
			case <-both:
			}
		}
		return ""
	}}
	w := Workload{Corpus: corpusOf(t, tree("x"), tree("y")), Affinity: Affinity{Headers: []string{DynamoSessionHeader}, DynamoLease: time.Hour}, Speed: 1e3}
	server.mustPlay(t, w, loadgen.Config{Concurrency: 1})
	if got := server.outs(); !slices.Equal(got, []int{1, 2, 2, 3, 1, 2, 2, 3}) {
		t.Fatalf("requests %v", got)
	}

	id := func(i int) string { return server.seen[i].header.Get("X-Correlation-ID") }
	if len(id(0)) != 36 || id(0) != id(3) || id(1) == id(0) || id(1) == id(2) || id(4) == id(0) {
		t.Errorf("ids %s %s %s %s %s", id(0), id(1), id(2), id(3), id(4))
	}
	root, child := server.seen[0], server.seen[1]
	if child.header.Get(DynamoSessionHeader) != id(1) || child.header.Get("X-Dynamo-Parent-Session-ID") != id(0) || root.header.Get("X-Dynamo-Parent-Session-ID") != "" {
		t.Errorf("headers %v and %v", root.header, child.header)
	}
	if got := string(root.Nvext) + string(server.seen[3].Nvext); got != `{"session_control":{"action":"bind","session_id":"`+id(0)+`","timeout":3600}}`+
		`{"session_control":{"action":"close","session_id":"`+id(0)+`"}}` {
		t.Errorf("session control %s", got)
	}
	if shared := sharedWords(root.text(), server.seen[4].text()); shared > 2 {
		t.Errorf("two traces share %d tokens", shared)
	}
}

func TestOverflowEndsItsStreamOnly(t *testing.T) {
	corpus := corpusOf(t, tracetest.New("t",
		call(0, 1, 1, 1), subagent("a", 1, call(1, 1, 2, 7), call(2, 1, 3, 7, 8)), call(4, 1, 4, 1, 2), call(5, 1, 5, 1, 2, 3),
		subagent("b", 7, call(7, 1, 6, 9)), call(9, 1, 7, 1, 2, 3, 4)))
	server := recorder{refuse: func(s *seen) string {
		return map[int]string{2: "maximum context length is 9 tokens", 4: "busy", 5: "prompt is too long"}[s.Out]
	}}
	res := server.mustPlay(t, Workload{Corpus: corpus, Speed: 1e6}, loadgen.Config{MaxErrorRate: 0.5})
	if got := server.outs(); !slices.Equal(got, []int{1, 2, 4, 5}) || trace.ParseFindings(res.Findings).Overflows != 2 || !res.Warned("context_overflow") {
		t.Errorf("requests %v, findings %s", got, res.Findings)
	}
}

func TestManyOverflowsMeetNoLatencySLO(t *testing.T) {
	corpus := corpusOf(t, tracetest.New("fits", call(0, 1, 1, 1)), tracetest.New("long", call(0, 1, 2, 1, 2)))
	for allowed, want := range map[float64]string{0: "too many requests overflowed the context", 0.5: ""} {
		server := recorder{refuse: func(s *seen) string { return map[int]string{2: "prompt is too long"}[s.Out] }}
		res := server.mustPlay(t, Workload{Corpus: corpus}, loadgen.Config{SLO: "p90_e2el<=1h", MaxErrorRate: allowed})
		if clause := res.SLO[0]; !res.Valid() || clause.Reason != want || clause.Held != (want == "") {
			t.Errorf("with %v allowed: %v, invalid for %q", allowed, clause, res.InvalidReasons)
		}
	}
}

func TestMaxContextDropsWholeTraces(t *testing.T) {
	corpus := corpusOf(t, tracetest.New("long", call(0, 1, 1, 1), call(1, 1, 2, 1, 2)), tracetest.New("short", call(0, 1, 3, 1)))
	var server recorder
	res := server.mustPlay(t, Workload{Corpus: corpus, MaxContext: 139}, loadgen.Config{})
	if !slices.Equal(server.outs(), []int{3}) || trace.ParseFindings(res.Findings).Dropped != 1 || !res.Warned("traces_dropped") {
		t.Errorf("requests %v, findings %s", server.outs(), res.Findings)
	}
	if _, err := server.play(t, Workload{Corpus: corpus, MaxContext: 76}, loadgen.Config{}); err == nil || !strings.Contains(err.Error(), "the smallest needs 77") {
		t.Errorf("error %v", err)
	}
}

func TestSaltAndReplayMissTheCache(t *testing.T) {
	w := Workload{Corpus: corpusOf(t, tracetest.New("t", call(0, 1, 1, 1, 2)))}
	var server recorder
	server.mustPlay(t, w, loadgen.Config{Requests: 2})
	server.mustPlay(t, w, loadgen.Config{Salt: "other"})
	server.mustPlay(t, w, loadgen.Config{})
	first := server.seen[0].text()
	for _, other := range server.seen[1:3] {
		if sharedWords(first, other.text()) > 2 || !strings.HasSuffix(other.text(), first[len(first)-100:]) {
			t.Errorf("want only the start to differ:\n%s\n%s", first, other.text())
		}
	}
	if server.seen[3].text() != first {
		t.Error("the same salt gave another prompt")
	}
}

func TestShardsSendWhatOneProcessWould(t *testing.T) {
	var traces []tracetest.Trace
	for seed := range uint64(5) {
		traces = append(traces, tracetest.Generate(seed, tracetest.Shape{Requests: 6, Opening: 2, Growth: 2}))
	}
	w := Workload{Corpus: corpusOf(t, traces...), Speed: 1e6}
	sent := func(shards ...loadgen.Shard) (all []string) {
		var server recorder
		for _, shard := range shards {
			server.mustPlay(t, w, loadgen.Config{Concurrency: 4, Shard: shard})
		}
		for _, s := range server.seen {
			all = append(all, s.header.Get("X-Correlation-ID")+s.text())
		}
		return slices.Sorted(slices.Values(all))
	}
	if whole := sent(loadgen.Shard{}); len(whole) != 30 || !slices.Equal(whole, sent(loadgen.Shard{Count: 2}, loadgen.Shard{Index: 1, Count: 2})) {
		t.Error("the shards' requests differ")
	}
}
