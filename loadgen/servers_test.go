package loadgen_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A serverCase is one way for a server to behave, and what a run of four requests must make
// of it. Each asks for 16 tokens after 20.
type serverCase struct {
	name string
	trial

	failed  int
	kind    loadgen.ErrorKind
	message string   // a part of the failures' message
	events  int      // token events in each success; 0 means 16
	tokens  int      // output tokens over all successes; 0 means 16 each
	doubts  []string // warnings
	redials bool
}

func TestEveryDialectAndFault(t *testing.T) {
	cases := slices.Concat(framingCases(), faultCases())
	for _, dialect := range sim.Dialects() {
		for _, api := range []loadgen.API{loadgen.Completions, loadgen.Chat} {
			for _, c := range dialectCases(dialect, api == loadgen.Chat) {
				c.name, c.server.Dialect, c.config.API = fmt.Sprint(dialect, "/", api, "/", c.name), dialect, api
				cases = append(cases, c)
			}
		}
	}
	for _, fault := range sim.Faults() {
		if !slices.ContainsFunc(cases, func(c serverCase) bool { return c.server.Fault == fault }) {
			t.Errorf("no case has the fault %s", fault)
		}
	}
	for _, quirk := range sim.Quirks() {
		if !slices.ContainsFunc(cases, func(c serverCase) bool { return slices.Contains(c.server.Quirks, quirk) }) {
			t.Errorf("no case has the quirk %s", quirk)
		}
	}
	for _, c := range cases {
		onBothReadPaths(t, c.name, c.trial, func(t *testing.T, tr trial) {
			t.Parallel()
			tr.config.NoMetrics = true
			c.check(tr.runPatiently(t))
		})
	}
}

// runPatiently raises a short Timeout until it is long enough for every request to reach the server.
func (tr trial) runPatiently(t *testing.T) outcome {
	t.Helper()
	for ; tr.config.Timeout > 0 && tr.config.Timeout < 5*time.Second; tr.config.Timeout *= 4 {
		if o := tr.try(t); o.Result != nil && o.server.Requests() == 4 && o.Errors[loadgen.KindDial].Count == 0 {
			return o
		}
	}
	return tr.run(t)
}

func healthy(name string, server sim.Options, events int) serverCase {
	return serverCase{name: name, trial: trial{server: server}, events: events}
}

func quirky(quirks ...sim.Quirk) serverCase {
	return healthy(sim.List(quirks), sim.Options{Quirks: quirks}, 0)
}

// faulty fails every other request, so that a failure must also leave the next one unharmed.
func faulty(fault sim.Fault, kind loadgen.ErrorKind, message string) serverCase {
	server := sim.Options{Fault: fault, FaultEvery: 2}
	return serverCase{name: string(fault), trial: trial{server: server}, failed: 2, kind: kind, message: message}
}

func (c serverCase) always() serverCase {
	c.server.FaultEvery, c.failed = 1, 4
	return c
}

func (c serverCase) unstreamed() serverCase {
	c.name, c.config.NoStream = c.name+", not streamed", true
	return c
}

func (c serverCase) with(change func(*serverCase)) serverCase {
	change(&c)
	return c
}

// dialectCases are the ones in which the five servers differ.
func dialectCases(dialect sim.Dialect, chat bool) []serverCase {
	engineKind, engineMessage := loadgen.KindStreamError, "engine failed"
	if dialect == sim.TRTLLM {
		engineKind, engineMessage = loadgen.KindTruncated, ""
	}
	blankEvents := 16
	switch {
	case chat && (dialect == sim.SGLang || dialect == sim.LlamaCpp):
		blankEvents = 12 // they send no event for such a token
	case dialect != sim.LlamaCpp && dialect != sim.Dynamo:
		blankEvents = 15 // the last has a finish reason and no text
	}
	cases := []serverCase{
		healthy("plain", sim.Options{}, 0),
		healthy("plain", sim.Options{}, 0).unstreamed(),
		healthy("stream interval", sim.Options{TokensPerEvent: 5}, 4),
		healthy("speculation", sim.Options{AcceptLength: 3}, 6),
		quirky(sim.ContinuousUsage),
		quirky(sim.BlankTokens).with(func(c *serverCase) { c.events = blankEvents }),
		quirky(sim.NoUsage).with(func(c *serverCase) { c.doubts = []string{"no_usage"} }),
		faulty(sim.RateLimited, loadgen.KindHTTPStatus, "too many requests"),
		faulty(sim.Unavailable, loadgen.KindHTTPStatus, "overloaded"),
		faulty(sim.EngineError, engineKind, engineMessage),
		faulty(sim.ErrorFirst, engineKind, engineMessage),
		faulty(sim.EngineError, loadgen.KindHTTPStatus, "engine failed").unstreamed(),
		faulty(sim.Abort, loadgen.KindAborted, ""),
		faulty(sim.Empty, loadgen.KindEmpty, ""),
		faulty(sim.Empty, loadgen.KindEmpty, "").unstreamed(),
		{name: "prompt too long", trial: trial{server: sim.Options{ContextLength: 19}}, failed: 4, kind: loadgen.KindContextOverflow, message: "19"},
	}
	tight := serverCase{name: "no room for the output", trial: trial{server: sim.Options{ContextLength: 30}}}
	if dialect != sim.SGLang && dialect != sim.Dynamo {
		tight.events, tight.tokens, tight.doubts = 10, 40, []string{"short_output"}
	} else {
		tight.failed, tight.kind, tight.message = 4, loadgen.KindContextOverflow, "30"
	}
	if cases = append(cases, tight); !chat {
		return cases
	}
	return append(cases,
		quirky(sim.EarlyRole),
		healthy("reasoning", sim.Options{ReasoningTokens: 6}, 0),
		healthy("nothing but reasoning", sim.Options{ReasoningTokens: 99}, 0),
		healthy("nothing but reasoning", sim.Options{ReasoningTokens: 99}, 0).unstreamed(),
		healthy("tool call", sim.Options{ToolCalls: true}, 0),
		healthy("tool call", sim.Options{ToolCalls: true}, 0).unstreamed(),
	)
}

// framingCases are legal ways to send the same reply.
func framingCases() (cases []serverCase) {
	for _, quirk := range []sim.Quirk{
		sim.CRLF, sim.CR, sim.BOM, sim.Comments, sim.Fields, sim.NoSpace, sim.Multiline, sim.NoDone,
		sim.ChunkExtensions, sim.Trailers, sim.Informational, sim.ContentLength, sim.CloseDelimited,
	} {
		cases = append(cases, quirky(quirk))
	}
	return append(cases,
		quirky(sim.Informational).unstreamed(),
		quirky(sim.CloseDelimited, sim.CR, sim.NoDone),
		quirky(sim.ByteByByte, sim.BOM, sim.CRLF, sim.Multiline, sim.ChunkExtensions),
		healthy("merged first event", sim.Options{TokensPerEvent: 4, Quirks: []sim.Quirk{sim.MergedFirst}}, 4),
	)
}

// faultCases are the ones that look the same from any server.
func faultCases() []serverCase {
	const soon = 20 * time.Millisecond
	cases := []serverCase{
		faulty(sim.WholeJSON, loadgen.KindMalformed, "JSON"),
		faulty(sim.Stall, loadgen.KindTimeout, "").always().with(func(c *serverCase) { c.config.IdleTimeout, c.config.Concurrency = soon, 4 }),
		faulty(sim.Cut, loadgen.KindTruncated, "").with(func(c *serverCase) {
			c.name, c.server.Quirks = "cut, close-delimited", []sim.Quirk{sim.CloseDelimited}
		}),
	}
	for _, c := range []serverCase{
		faulty(sim.BadGateway, loadgen.KindHTTPStatus, "502"),
		faulty(sim.HTML, loadgen.KindMalformed, "HTML"),
		faulty(sim.NotHTTP, loadgen.KindMalformed, ""),
		faulty(sim.HugeHeader, loadgen.KindTooLarge, ""),
		faulty(sim.Malformed, loadgen.KindMalformed, ""),
		faulty(sim.EarlyEnd, loadgen.KindTruncated, ""),
		faulty(sim.Cut, loadgen.KindTruncated, ""),
		faulty(sim.HalfEvent, loadgen.KindTruncated, ""),
		faulty(sim.Reset, loadgen.KindTruncated, ""),
		faulty(sim.Abort, loadgen.KindAborted, ""),
		faulty(sim.EndlessLine, loadgen.KindTooLarge, "").with(func(c *serverCase) { c.server.FaultEvery, c.failed = 3, 1 }),
		faulty(sim.Hangup, loadgen.KindTruncated, "").always().with(func(c *serverCase) { c.redials = true }),
		faulty(sim.Silent, loadgen.KindTimeout, "").always().with(func(c *serverCase) { c.config.Timeout, c.config.Concurrency = soon, 4 }),
		faulty(sim.EarlyReply, loadgen.KindHTTPStatus, "413").always().with(func(c *serverCase) {
			c.config.Workload, c.config.Concurrency = wordy{2 << 20, 16}, 4 // more than the sockets' buffers hold
		}),
		faulty(sim.Stale, "", "").always().with(func(c *serverCase) { c.failed, c.redials = 0, true }),
		faulty(sim.ShortOutput, "", "").always().with(func(c *serverCase) {
			c.failed, c.events, c.tokens, c.doubts = 0, 8, 32, []string{"short_output"}
		}),
		faulty(sim.Die, loadgen.KindTruncated, "").with(func(c *serverCase) { c.server.FaultEvery, c.failed = 4, 1 }),
	} {
		cases = append(cases, c, c.unstreamed())
	}
	return cases
}

func (c serverCase) check(o outcome) {
	o.t.Helper()
	completed := 4 - c.failed
	o.is("completed, failed, cancelled", []int{o.Completed, o.Failed, o.Cancelled}, []int{completed, c.failed, 0})
	o.is("failures of the kind "+string(c.kind), o.Errors[c.kind].Count, c.failed)
	o.is("the message has "+c.message, strings.Contains(o.Errors[c.kind].Example, c.message), true)
	o.is("invalid", []bool{errors.Is(o.err, loadgen.ErrInvalid), !o.Valid()}, []bool{c.failed > 0, c.failed > 0})
	o.is("warnings", o.doubts(), c.doubts)
	if !c.redials {
		o.is("requests that the server saw", o.server.Requests(), 4)
	}

	// Failures add to no figure.
	o.is("input tokens", o.InputTokens, 20*completed)
	o.is("output tokens", o.OutputTokens, cmp.Or(c.tokens, 16*completed))
	streamed := completed
	if c.config.NoStream {
		streamed = 0
	}
	o.is("samples of E2EL, TTFT, TPOT and ITL",
		[]int64{o.E2EL.Count(), o.TTFT.Count(), o.TPOT.Count(), o.ITL.Count()},
		[]int{completed, streamed, streamed, streamed * (cmp.Or(c.events, 16) - 1)})
	for _, r := range o.records {
		o.is("a record has a latency if it is a success", r.E2EL > 0, r.OK())
		o.is("TTFT is within E2EL", r.TTFT <= r.E2EL, true)
	}
}

func TestARunInWhichEverythingFailsStopsEarly(t *testing.T) {
	for name, test := range map[string]struct {
		server    sim.Options
		completed int
		message   string
	}{
		"refusing": {sim.Options{Fault: sim.Unavailable}, 0, "The simulated server is overloaded."},
		"dead":     {sim.Options{Fault: sim.Die, FaultEvery: 6}, 5, "dial"},
	} {
		tr := trial{test.server, loadgen.Config{Requests: 100_000_000}}
		onBothReadPaths(t, name, tr, func(t *testing.T, tr trial) {
			t.Parallel()
			o := tr.run(t)
			o.is("completed", o.Completed, test.completed)
			if !errors.Is(o.err, loadgen.ErrInvalid) || !strings.Contains(o.err.Error(), "stopped early") || !strings.Contains(o.err.Error(), test.message) {
				t.Errorf("got %v, want an early stop with %q", o.err, test.message)
			}
		})
	}
}

func TestAStreamThatAProxyBuffersIsMarked(t *testing.T) {
	t.Parallel()
	server := sim.Options{Timing: sim.Timing{Step: 4 * time.Millisecond}, Quirks: []sim.Quirk{sim.ContentLength}}
	o := trial{server, loadgen.Config{Concurrency: 16, Requests: 16, Workload: wordy{20, 32}}}.run(t)
	o.is("warnings", o.doubts(), "[buffered_stream]")
}

func TestServerMetricsAreFoundInEveryDialect(t *testing.T) {
	for dialect, want := range map[sim.Dialect]struct{ hitRate, acceptLength string }{
		sim.VLLM: {"0.6", "3"}, sim.SGLang: {"0.6", "3.2"}, sim.TRTLLM: {"0.6", "3"}, sim.Dynamo: {"0.6", "absent"}, sim.LlamaCpp: {"absent", "2.67"},
	} {
		t.Run(string(dialect), func(t *testing.T) {
			server := simulate(t, sim.Options{Dialect: dialect, AcceptLength: 3})
			trial{config: loadgen.Config{URL: server.URL, Requests: 3}}.run(t)
			o := trial{config: loadgen.Config{URL: server.URL}}.run(t) // three of its four prompts are known, for 16 tokens of 20
			o.is("pages", len(o.Server.Metrics.URLs), 1)
			o.is("hit rate by usage", o.figure("cache_hit_rate"), "0.6")
			o.is("acceptance length", o.figure("accept_length"), want.acceptLength)
			o.Tokens.CacheReported = false
			o.is("hit rate by metrics", o.figure("cache_hit_rate"), want.hitRate)
		})
	}
}

func TestABrokenMetricsPageFailsNoRun(t *testing.T) {
	plain, untrusted := scripted(t, nil), simulate(t, sim.Options{TLS: true}).URL
	pages := []string{plain + "/v1/models", plain + "/missing", untrusted + "/metrics", "ftp://"}
	o := trial{config: loadgen.Config{MetricsURLs: pages}}.run(t)
	o.is("error", o.err, nil)
	o.is("pages that answered, and notes", []int{len(o.Server.Metrics.URLs), len(o.Server.Metrics.Notes)}, []int{0, 4})
}
