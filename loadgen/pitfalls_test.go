package loadgen_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// Each test here is a way in which a published LLM benchmark was reported to be wrong.
// These are about replies; pitfalls_load_test.go has those about the load.

// slowPrefill holds the first token back for prefillTime.
var slowPrefill = sim.Timing{Overhead: prefillTime}

const prefillTime = 20 * time.Millisecond

// saved returns the result file.
func (o outcome) saved() gjson.Result {
	o.t.Helper()
	data, err := json.Marshal(o.Result)
	if err != nil {
		o.t.Fatal(err)
	}
	return gjson.ParseBytes(data)
}

// requestBodies makes a simulator keep each body that asks it to generate.
func requestBodies(opts *sim.Options) func() []gjson.Result {
	var (
		mu     sync.Mutex
		bodies []gjson.Result
	)
	opts.OnRequest = func(r sim.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Generates {
			bodies = append(bodies, gjson.ParseBytes(r.Body))
		}
	}
	return func() []gjson.Result {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(bodies)
	}
}

func TestPitfallErrorEventUnderStatus200(t *testing.T) {
	o := trial{sim.Options{Fault: sim.EngineError, FaultEvery: 2}, loadgen.Config{MaxErrorRate: 0.5}}.run(t)
	o.is("error", o.err, nil)
	o.is("stream errors", o.Errors[loadgen.KindStreamError].Count, 2)
	o.is("the shortest reply in the figures", o.OutputLength.Min(), 16)
}

func TestPitfallRefusalsHiddenBehindSurvivors(t *testing.T) {
	tr := trial{sim.Options{Fault: sim.RateLimited, FaultEvery: 4}, loadgen.Config{Requests: 8, MaxErrorRate: 0.25}}
	o := tr.run(t)
	o.is("at the threshold", o.err, nil)
	o.is("the file", o.saved().Get("[completed,failed,loadgen.errors.http_status.count]"), "[6,2,2]")
	tr.config.MaxErrorRate = 0.24
	o.is("above it", errors.Is(tr.run(t).err, loadgen.ErrInvalid), true)
}

func TestPitfallNoTokenAsZeroTTFT(t *testing.T) {
	o := trial{server: sim.Options{Fault: sim.Empty}}.run(t)
	o.is("empty replies", o.Errors[loadgen.KindEmpty].Count, 4)
	o.is("TTFT", o.figure("median_ttft"), "absent")
	o.is("latencies in the file", o.saved().Get("*_ms").Exists(), false)
	line, _ := json.Marshal(o.records[0])
	o.is("latencies in a record", strings.Contains(string(line), "_ms"), false)
}

func TestPitfallGoodputOfABrokenRun(t *testing.T) {
	tr := trial{sim.Options{Fault: sim.EngineError, FaultEvery: 2}, loadgen.Config{API: loadgen.Chat, Goodput: loadgen.Limits{E2EL: time.Hour}}}
	bodies := requestBodies(&tr.server)
	o := tr.run(t)
	o.is("the error shows the server's message", o.err != nil && strings.Contains(o.err.Error(), "The simulated engine failed."), true)
	o.is("valid in the file", o.saved().Get("loadgen.valid"), false)
	o.is("failures count against goodput", o.figure("good_rate"), 0.5)

	tr.config.AllowEOS = true
	tr.run(t)
	o.is("ignore_eos is optional", []bool{bodies()[0].Get("ignore_eos").Bool(), bodies()[4].Get("ignore_eos").Exists()}, []bool{true, false})
}

func TestPitfallRoleEventAsFirstToken(t *testing.T) {
	for _, dialect := range sim.Dialects() {
		server := sim.Options{Dialect: dialect, Timing: slowPrefill, Quirks: []sim.Quirk{sim.EarlyRole}}
		o := trial{server, loadgen.Config{API: loadgen.Chat, Concurrency: 4}}.run(t)
		o.atLeast(string(dialect)+" TTFT", o.TTFT.Min(), prefillTime)
	}
}

func TestPitfallRestOfPrefillAsFirstGap(t *testing.T) {
	url := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(prefillTime)
		streaming(`{"choices":[{"delta":{"role":"assistant","content":""}}]}`)(w, r)
		time.Sleep(prefillTime)
		streaming(`{"choices":[{"delta":{"content":"a"}}]}`, `{"choices":[{"delta":{"content":"b"},"finish_reason":"length"}]}`, "[DONE]")(w, r)
	})
	o := trial{config: loadgen.Config{URL: url, API: loadgen.Chat, Requests: 1}}.run(t)
	o.atLeast("TTFT", o.TTFT.Min(), 2*prefillTime)
	o.is("gaps", o.ITL.Count(), 1)
}

func TestPitfallReasoningInsideTTFT(t *testing.T) {
	const step = 2 * time.Millisecond
	for _, dialect := range []sim.Dialect{sim.VLLM, sim.SGLang} { // one for each key
		server := sim.Options{Dialect: dialect, Timing: sim.Timing{Step: step}, ReasoningTokens: 15}
		o := trial{server, loadgen.Config{API: loadgen.Chat, Requests: 1}}.run(t)
		o.is("gaps, with those in the reasoning", o.ITL.Count(), 15)
		o.is("reasoning tokens", o.Tokens.Reasoning, 15)
		o.atLeast("time to the answer", o.FirstAnswer.Min(), 16*step)
		// The answer is the last token, so all the gaps lie between it and the first.
		o.is("the gaps fill the time between the two", (o.FirstAnswer.Sum()-o.TTFT.Sum()-o.ITL.Sum()).Abs() <= 16*time.Microsecond, true)
	}
}

func TestPitfallCountingOnlyVisibleContent(t *testing.T) {
	server := sim.Options{Dialect: sim.SGLang, ReasoningTokens: 474, Quirks: []sim.Quirk{sim.BlankTokens}}
	o := trial{server, loadgen.Config{API: loadgen.Chat, Requests: 1, Workload: wordy{20, 512}}}.run(t)
	o.is("output tokens", o.OutputTokens, 512)
}

func TestPitfallRequestedLengthInPlaceOfUsage(t *testing.T) {
	const text, end = `{"choices":[{"text":"a"}]`, `{"choices":[{"text":"","finish_reason":"stop"}]`
	const early, usage = `,"usage":{"prompt_tokens":20,"completion_tokens":1}}`, `,"usage":{"prompt_tokens":20,"completion_tokens":7}}`
	for name, events := range map[string][]string{
		"on a token":          {text + usage, end + `,"usage":null}`},
		"on the finish event": {text + "}", end + usage},
		"with no choices":     {text + "}", end + "}", `{"choices":[]` + usage},
		"with no such key":    {text + "}", end + "}", `{"id":"1"` + usage},
		"the last wins":       {text + early, end + usage, `{"choices":[],"sglext":{}}`},
	} {
		o := trial{config: loadgen.Config{URL: scripted(t, streaming(append(events, "[DONE]")...)), Requests: 1}}.run(t)
		o.is("usage "+name, o.OutputTokens, 7)
	}
}

func TestPitfallRetokenizedOutput(t *testing.T) {
	spaces := slices.Repeat([]string{`{"choices":[{"text":" "}]}`}, 100)
	run := func(last string) outcome {
		url := scripted(t, streaming(slices.Concat(spaces, []string{last, "[DONE]"})...))
		return trial{config: loadgen.Config{URL: url, Requests: 1, AllowEOS: true, Workload: wordy{20, 200}}}.run(t)
	}
	o := run(`{"choices":[],"usage":{"prompt_tokens":20,"completion_tokens":104}}`)
	o.is("the server's count", []any{o.OutputTokens, o.doubts()}, "[104 []]")
	o = run(`{"choices":[]}`)
	o.is("an estimate, labelled", []any{o.OutputTokens, o.doubts()}, "[100 [no_usage]]")
}

func TestPitfallEventGapsAsTokenTime(t *testing.T) {
	o := trial{sim.Options{AcceptLength: 3, Timing: sim.Timing{Step: 2 * time.Millisecond}}, loadgen.Config{Requests: 1}}.run(t)
	o.is("gaps", o.ITL.Count(), 5)
	o.is("tokens per event", o.figure("tokens_per_event"), 2.67)
	o.is("TPOT", o.TPOT.Sum(), max(1, (o.E2EL.Sum()-o.TTFT.Sum())/15))
}

func TestPitfallTimelineThatCountsEvents(t *testing.T) {
	server := sim.Options{TokensPerEvent: 10, Timing: sim.Timing{Step: 200 * time.Microsecond}}
	o := trial{server, loadgen.Config{Concurrency: 4, Workload: wordy{20, 200}}}.run(t)
	var tokens int64
	for _, bucket := range o.Timeline.Buckets {
		tokens += bucket.OutputTokens
	}
	o.is("tokens on the timeline", tokens, 800)
}

func TestPitfallSeveralTokensInTheFirstEvent(t *testing.T) {
	server := sim.Options{TokensPerEvent: 4, Timing: sim.Timing{Step: time.Millisecond}, Quirks: []sim.Quirk{sim.MergedFirst, sim.ContinuousUsage}}
	o := trial{server, loadgen.Config{Requests: 1}}.run(t)
	o.is("time per token after the first event", []any{o.TokenTime.Count(), o.TokenTime.Sum()}, []any{1, (o.E2EL.Sum() - o.TTFT.Sum()) / 12})

	events := append(slices.Repeat([]string{`{"choices":[{"text":"a"}]}`}, 30), `{"usage":{"prompt_tokens":20,"completion_tokens":16}}`, "[DONE]")
	o = trial{config: loadgen.Config{URL: scripted(t, streaming(events...))}}.run(t)
	o.is("counts that disagree", o.doubts(), "[usage_mismatch]")
}

func TestPitfallTTFTFoldedIntoITL(t *testing.T) {
	o := trial{sim.Options{Timing: slowPrefill}, loadgen.Config{Concurrency: 4}}.run(t)
	o.atLeast("TTFT", o.TTFT.Min(), prefillTime)
	o.is("the gaps fill only the time after it", (o.E2EL.Sum()-o.TTFT.Sum()-o.ITL.Sum()).Abs() <= 64*time.Microsecond, true)
}

func TestPitfallIgnoreEOSIgnored(t *testing.T) {
	tr := trial{server: sim.Options{Fault: sim.ShortOutput, FaultEvery: 4}}
	o := tr.run(t)
	o.is("tokens and warnings", []any{o.OutputTokens, o.doubts()}, "[56 [short_output]]")
	tr.config.Strict = true
	o.is("a strict run is invalid", errors.Is(tr.run(t).err, loadgen.ErrInvalid), true)
}

func TestPitfallCommentsDuringPrefill(t *testing.T) {
	server := sim.Options{Dialect: sim.LlamaCpp, Timing: slowPrefill, Quirks: []sim.Quirk{sim.Comments}}
	o := trial{server, loadgen.Config{Concurrency: 4}}.run(t)
	o.is("completed", o.Completed, 4)
	o.atLeast("TTFT", o.TTFT.Min(), prefillTime)
}

func TestPitfallReadThatEndsInsideACharacter(t *testing.T) {
	const stream = "data: {\"choices\":[{\"text\":\"é世🙂\"}]}\n\ndata: [DONE]\n\n"
	cuts := make(chan int, 2*len(stream))
	for i := range cap(cuts) {
		cuts <- i % len(stream)
	}
	url := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		cut := <-cuts
		streaming()(w, r)
		_, _ = w.Write([]byte(stream[:cut]))
		w.(http.Flusher).Flush()
		time.Sleep(5 * time.Millisecond)
		_, _ = w.Write([]byte(stream[cut:]))
	})
	tr := trial{config: loadgen.Config{URL: url, Requests: len(stream), Concurrency: 16}}
	onBothReadPaths(t, "every cut", tr, func(t *testing.T, tr trial) {
		o := tr.run(t)
		o.is("completed, and events", []any{o.Completed, o.Tokens.Events}, []any{len(stream), len(stream)})
	})
}
