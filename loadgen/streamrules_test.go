package loadgen_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A busy machine only adds to a wait, so these tests hold times against lower bounds or each other.

const ms = time.Millisecond

var oneToken = sseDelta(`"content":" a"`)

func paced(event string, count int, gap time.Duration) play { return play{event, gap}.times(count) }

func lump(tokens int) string { return sseDelta(`"content":"` + strings.Repeat(" a", tokens) + `"`) }

func warningCodes(res *loadgen.Result) string {
	var codes []string
	for _, warning := range res.Warnings {
		if warning.Code != "client_bound" && warning.Code != "stalled" {
			codes = append(codes, warning.Code)
		}
	}
	return strings.Join(slices.Compact(codes), " ")
}

// playOne returns the result and the record of one request for 16 tokens in and so many out.
func playOne(t *testing.T, output int, reply play, change ...func(*loadgen.Config)) (*loadgen.Result, loadgen.Record) {
	t.Helper()
	cfg, records := playing(t, loadgen.Request{InputTokens: 16, OutputTokens: output}, reply)
	for _, apply := range change {
		apply(&cfg)
	}
	res, err := loadgen.Run(t.Context(), cfg)
	if res == nil {
		t.Fatal(err)
	}
	return res, records[0]
}

func TestWhatIsAToken(t *testing.T) {
	t.Parallel()
	counted := func(from, to int, delta string) (p play) {
		for n := from; n <= to; n++ {
			p = append(p, fmt.Sprintf(`data: {"choices":[{"delta":{%s}}],"usage":{"completion_tokens":%d}}`+"\n\n", delta, n))
		}
		return p
	}
	eight, empty := play{oneToken}.times(8), sseDelta(`"content":""`)
	for name, c := range map[string]struct {
		before play // what comes 20 ms before eight tokens of text
		tokens int
		events int
	}{
		"heartbeats":                        {play{empty}.times(3), 8, 8},
		"heartbeats on completions":         {play{sseChoice(`"text":""`)}.times(5), 8, 8},
		"heartbeats, then speculation":      {play{sseDelta(``)}.times(3), 24, 8},
		"comments and pings":                {play{": hi\n\n", "event: ping\ndata: {}\n\n"}, 8, 8},
		"a running count that stands still": {counted(0, 0, ``).times(3), 8, 8},
		"a running count that grows":        {counted(1, 5, ``), 13, 13},
		"a final count that needs them":     {play{empty}.times(5), 13, 13},
		"reasoning":                         {play{sseDelta(`"reasoning":"h"`)}, 9, 9},
		"reasoning under two names":         {play{sseDelta(`"reasoning":"h","reasoning_details":[{"type":"reasoning.text","text":"h"}]`)}, 9, 9},
		"thinking as a part": {
			play{sseDelta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"h"}]}]`)}, 9, 9,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := playOne(t, c.tokens, play{c.before, 20 * ms, eight, sseEnd(c.tokens, "length")})
			if !r.OK() || r.Chunks != c.events || r.OutputTokens != c.tokens || r.FirstAnswer < 20*ms {
				t.Errorf("got %+v", r)
			}
			if c.events == 8 && r.TTFT != r.FirstAnswer {
				t.Errorf("TTFT is %v, and the first text came at %v", r.TTFT, r.FirstAnswer)
			}
		})
	}
}

func TestKeepAlivesAreNoProgress(t *testing.T) {
	t.Parallel()
	for _, beat := range []string{": still here\n\n", sseDelta(``), sseChoice(`"text":""`), "event: ping\ndata: {}\n\n"} {
		_, r := playOne(t, 20, play{oneToken, paced(beat, 2000, 5*ms)}, func(cfg *loadgen.Config) { cfg.IdleTimeout = 50 * ms })
		if r.Error != loadgen.KindTimeout || !strings.Contains(r.Message, "idle timeout") {
			t.Errorf("with %q: got %s: %s", beat, r.Error, r.Message)
		}
	}
}

func TestTPOTSpansOnlyTokensThatWereStreamed(t *testing.T) {
	t.Parallel()
	const thought = `"completion_tokens_details":{"reasoning_tokens":12}`
	answer, thinking := paced(oneToken, 8, ms), paced(sseDelta(`"reasoning_content":" a"`), 12, ms)
	var step, ends string
	for index := range 4 {
		step += sseChoice(fmt.Sprintf(`"index":%d,"delta":{"content":" a"}`, index))
		ends += sseChoice(fmt.Sprintf(`"index":%d,"finish_reason":"length"`, index))
	}
	for name, c := range map[string]struct {
		reply      play
		asked      int
		output     int
		fromAnswer bool
		steps      time.Duration
	}{
		"hidden reasoning":            {play{answer, sseEnd(20, "length", thought)}, 20, 20, true, 7},
		"summarised reasoning":        {play{sseDelta(`"reasoning":"So."`), ms, answer, sseEnd(20, "length", thought)}, 20, 20, true, 7},
		"streamed reasoning":          {play{thinking, answer, sseEnd(20, "length", thought)}, 20, 20, false, 19},
		"reasoning in the answer":     {play{paced(oneToken, 20, ms), sseEnd(20, "length", thought)}, 20, 20, false, 19},
		"reasoning outside the count": {play{thinking, answer, sseEnd(8, "stop", `"total_tokens":36`, thought)}, 20, 20, false, 19},
		"four choices":                {play{paced(step, 8, ms), ends, sseEnd(32, "length")}, 8, 32, false, 7},
	} {
		t.Run(name, func(t *testing.T) {
			res, r := playOne(t, c.asked, c.reply)
			from := r.TTFT
			if c.fromAnswer {
				from = r.FirstAnswer
			}
			if want := max((r.E2EL-from)/c.steps, 1); r.OutputTokens != c.output || r.TPOT != want {
				t.Errorf("got %d tokens and a TPOT of %v, want %d and %v", r.OutputTokens, r.TPOT, c.output, want)
			}
			if res.Warned("several_choices") != (name == "four choices") || res.Warned("long_output") || res.Warned("usage_mismatch") {
				t.Errorf("warnings: %s", warningCodes(res))
			}
		})
	}
}

func TestLumpsMeetNoObjectiveOnTPOT(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]play{
		"one event":          {60 * ms, lump(96) + sseEnd(96, "length")},
		"two events":         {60 * ms, lump(48), 60 * ms, lump(48), sseEnd(96, "length")},
		"all events at once": {200 * ms, strings.Repeat(oneToken, 96) + sseEnd(96, "length")},
		"clumps of 32":       {play{60 * ms, strings.Repeat(oneToken, 32)}.times(3), sseEnd(96, "length")},
		"clumps of 12":       {play{40 * ms, strings.Repeat(oneToken, 12)}.times(8), sseEnd(96, "length")},
	} {
		t.Run(name, func(t *testing.T) {
			res, r := playOne(t, 96, reply, func(cfg *loadgen.Config) { cfg.Goodput.TPOT = ms / 2 })
			if meets, _ := res.Meets("p99_tpot<=1h"); meets || res.Good > 0 || warningCodes(res) != "buffered_stream" {
				t.Errorf("meets the objective: %v, good: %d, warnings: %s", meets, res.Good, warningCodes(res))
			}
			if (r.TPOT == 0) != (name == "one event") {
				t.Errorf("TPOT is %v", r.TPOT)
			}
		})
	}
}

func TestBriefHoldsAreMarkedWhenTheyRecur(t *testing.T) {
	t.Parallel()
	held := play{40 * ms, strings.Repeat(oneToken, 16) + sseEnd(16, "length")}
	cfg, _ := playing(t, loadgen.Request{}, slices.Repeat([]play{held}, 10)...)
	if res := runValid(t, cfg); !res.Warned("buffered_stream") {
		t.Errorf("warnings: %s", warningCodes(res))
	}
}

func TestFinishReasons(t *testing.T) {
	t.Parallel()
	for want, reasons := range map[loadgen.ErrorKind]string{
		"":                  "stop length eos end_turn MAX_TOKENS STOP tool_calls function_call a_new_one",
		loadgen.KindAborted: "network_error abort cancelled content_filter SAFETY RECITATION insufficient_system_resource sensitive timeout",
	} {
		for reason := range strings.FieldsSeq(reasons) {
			if _, r := playOne(t, 3, play{lump(3), sseEnd(3, reason)}); r.Error != want {
				t.Errorf("%s gave %q, want %q", reason, r.Error, want)
			}
		}
	}
}

func TestAShortReplyWithNoEndingFailsIfOthersHaveOne(t *testing.T) {
	t.Parallel()
	four := play{oneToken}.times(4)
	whole, cut, bare := play{four, sseEnd(4, "length")}, play{oneToken, sseDone}, play{four, sseDone}
	const counting = `data: {"choices":[{"text":"a"}],"usage":{"completion_tokens":1}}` + "\n\n"
	for name, c := range map[string]struct {
		replies []play
		failed  int
	}{
		"cut after a whole one":     {[]play{whole, cut, whole, cut}, 2},
		"cut before a whole one":    {[]play{cut, cut, cut, whole}, 3},
		"cut, with a running count": {[]play{whole, {counting, sseDone}}, 1},
		"short, with a last count":  {[]play{whole, {counting, `data: {"usage":{"completion_tokens":1}}` + "\n\n", sseDone}}, 0},
		"as long as asked":          {[]play{whole, bare}, 0},
		"short, with a reason":      {[]play{whole, {oneToken, sseChoice(`"finish_reason":"stop"`), sseDone}}, 0},
		"a server that gives none":  {slices.Repeat([]play{cut, cut, bare}, 20), 0},
		"a short run on it":         {[]play{cut, cut}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, _ := playing(t, loadgen.Request{OutputTokens: 4}, c.replies...)
			observed := map[loadgen.ErrorKind]int{}
			cfg.MaxErrorRate, cfg.OnRecord = 1, func(r loadgen.Record) { observed[r.Error]++ }
			res, completed := runValid(t, cfg), len(c.replies)-c.failed
			got := []int{res.Errors[loadgen.KindTruncated].Count, observed[loadgen.KindTruncated], res.Completed, observed[""], int(res.TTFT.Count())}
			if want := []int{c.failed, c.failed, completed, completed, completed}; !slices.Equal(got, want) {
				t.Errorf("failed and completed, in the result and the records, and TTFTs: got %v, want %v", got, want)
			}
		})
	}
}

func TestReasoningThatIsWithheldIsLeftOutOfTPOT(t *testing.T) {
	t.Parallel()
	answer := paced(sseDelta(`"content":" word"`), 20, ms)
	summary := play{sseDelta(`"reasoning":" brief"`)}.times(20)
	_, r := playOne(t, 100, play{summary, 20 * ms, answer, sseEnd(100, "length", `"reasoning_tokens":80`)})
	if want := (r.E2EL - r.FirstAnswer) / 19; r.TPOT != want {
		t.Errorf("with a summary, TPOT is %v, and the answer's is %v", r.TPOT, want)
	}

	event := func(kind, members string) string { return `data: {"type":"` + kind + `"` + members + "}\n\n" }
	for tokens, known := range map[int]bool{100: false, 21: true} {
		_, r := playOne(t, tokens, play{
			event("content_block_delta", `,"delta":{"signature":"c2VhbGVk"}`), paced(event("content_block_delta", `,"delta":{"text":" word"}`), 20, ms),
			event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":%d}`, tokens)), event("message_stop", ""),
		}, func(cfg *loadgen.Config) { cfg.API = loadgen.Messages })
		if !r.OK() || (r.TPOT > 0) != known {
			t.Errorf("with sealed thinking among %d tokens, TPOT is %v: %s", tokens, r.TPOT, r.Message)
		}
	}
}

func TestUsageWhereverServersPutIt(t *testing.T) {
	t.Parallel()
	const usual = `"usage":{"prompt_tokens":16,"completion_tokens":4,`
	for _, c := range []struct {
		members  string
		hitRate  float64 // 0 for none
		warnings string
	}{
		{usual + `"prompt_cache_hit_tokens":12}`, 0.75, ""},
		{usual + `"cached_tokens":12}`, 0.75, ""},
		{usual + `"cache_read_input_tokens":12,"prompt_tokens_details":{"cached_tokens":0}}`, 0.75, ""},
		{`"usage":{"input_tokens":4,"cache_read_input_tokens":12,"output_tokens":4}`, 0.75, ""},
		{`"usageMetadata":{"promptTokenCount":16,"candidatesTokenCount":4,"cachedContentTokenCount":12}`, 0.75, ""},
		{`"x_groq":{` + usual + `"total_tokens":20}}`, 0, ""},
		{`"choices":[{` + usual + `"cached_tokens":12}}]`, 0.75, ""},
		{`"timings":{"prompt_n":4,"cache_n":12,"predicted_n":4}`, 0.75, ""},
		{usual + `"cached_tokens":17}`, 0, "usage_mismatch"},
		{usual + `"total_tokens":3}`, 0, "usage_mismatch"},
		{usual + `"reasoning_tokens":5}`, 0, "usage_mismatch"},
		{`"usage":{"prompt_tokens":16,"completion_tokens":4000}`, 0, "usage_mismatch"},
	} {
		res, r := playOne(t, 4, play{play{oneToken}.times(4), sseChoice(`"finish_reason":"length"`), "data: {" + c.members + "}\n\n", sseDone})
		res.Warnings = slices.DeleteFunc(res.Warnings, func(w loadgen.Warning) bool { return w.Code == "prefix_cache_hit" })
		if rate, _ := res.Figure("cache_hit_rate"); r.InputTokens != 16 || r.OutputTokens != 4 || rate != c.hitRate || warningCodes(res) != c.warnings {
			t.Errorf("%s: got %d in, %d out, a hit rate of %v and warnings %q", c.members, r.InputTokens, r.OutputTokens, rate, warningCodes(res))
		}
	}
}

func TestACutPromptIsMarkedWithoutATokenizer(t *testing.T) {
	t.Parallel()
	for counted, want := range map[int]bool{4096: true, 7168: true, 8000: false, 15000: false} {
		res, _ := playOne(t, 1, play{oneToken, sseEnd(1, "length", fmt.Sprintf(`"prompt_tokens":%d`, counted))},
			func(cfg *loadgen.Config) { cfg.Workload = loadgen.Synthetic{ISL: 8000, OSL: 1} })
		if res.Warned("isl_mismatch") != want {
			t.Errorf("%d tokens for 8,000 words: warnings %s", counted, warningCodes(res))
		}
	}
}
