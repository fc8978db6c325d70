package traffic_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func chat(systemLen, isl, osl, turns int) traffic.Class {
	return traffic.Class{SystemLen: systemLen, ISL: traffic.Fixed(isl), OSL: traffic.Fixed(osl), Turns: traffic.Fixed(turns)}
}

func TestTheRealReplyJoinsTheHistory(t *testing.T) {
	const think = 20 * time.Millisecond
	for _, api := range []loadgen.API{loadgen.Chat, loadgen.Completions} {
		url, all := recording(t, loadgentest.Options{})
		class := chat(64, 32, 48, 3)
		class.Think = traffic.Fixed(think)
		var records []loadgen.Record
		res := run(t, loadgen.Config{URL: url, API: api, Workload: traffic.Mix{class}, Requests: 2,
			OnRecord: func(r loadgen.Record) { records = append(records, r) }})

		for i, r := range records {
			if want := 96 + i%3*80; r.Turn != i%3+1 || r.InputTokens != want {
				t.Errorf("%s: request %d is turn %d with %d tokens, want %d", api, i, r.Turn, r.InputTokens, want)
			}
			if r.Turn == 1 {
				continue
			}
			body := (*all)[i].body
			if history := body.Get("prompt").Str + body.Get(fmt.Sprint("messages.", 2*r.Turn-2, ".content")).Str; !strings.Contains(history, `café and on to the sea — " still`) {
				t.Errorf("%s: turn %d lacks the reply: %s", api, r.Turn, body.Raw)
			}
			if pause := r.Start.Sub(records[i-1].End); pause < think {
				t.Errorf("%s: paused for %v", api, pause)
			}
		}
		// Each conversation repeats 144 and then 224 tokens, and the second one the system prompt.
		if want := int64(2*(144+224) + 64); res.Tokens.IdealCached != want || res.Tokens.Cached != want {
			t.Errorf("%s: %d tokens were cached, and ideally %d, want %d", api, res.Tokens.Cached, res.Tokens.IdealCached, want)
		}
	}
}

// checkLengths counts each prompt as the server would, with the words that a dry run has for replies.
func checkLengths(t *testing.T, prompts loadgen.Synthetic, api loadgen.API) {
	t.Helper()
	const systemLen, osl = 50, 20
	class := chat(systemLen, 0, osl, 3)
	class.ISL, class.Prompts = parse[int](t, "choice(100, 150)"), prompts
	class.Prompts.Prefixes = 4
	tok, last := prompts.Tokenizer, 0
	for _, req := range requests(t, loadgen.Config{API: api, Workload: traffic.Mix{class}, Requests: 12}) {
		got := len(tok.EncodeSpecial(req.Prompt.String()))
		if api == loadgen.Chat {
			var messages []tokenizer.Message
			for _, m := range req.Messages {
				messages = append(messages, tokenizer.Message{Role: m.Role, Content: m.Content.String()})
			}
			text, err := tok.Chat(messages, prompts.ChatOptions)
			if err != nil {
				t.Fatal(err)
			}
			got = len(tok.Encode(text))
		}
		added := got - last - osl
		if req.Turn == 1 {
			added = got - systemLen
		}
		if last = got; got != req.InputTokens || added != 100 && added != 150 {
			t.Fatalf("%s: turn %d has %d tokens, planned %d, of which %d are new", api, req.Turn, got, req.InputTokens, added)
		}
	}
}

func TestTurnsHaveExactLengths(t *testing.T) {
	tok, err := tokenizer.Load(fixture.Tokenizer(t))
	if err != nil {
		t.Fatal(err)
	}
	checkLengths(t, loadgen.Synthetic{Tokenizer: tok}, loadgen.Chat)
	checkLengths(t, loadgen.Synthetic{Tokenizer: tok}, loadgen.Completions)
	checkLengths(t, loadgen.Synthetic{Tokenizer: tok, ChatTemplate: true, PrefixLen: 10}, loadgen.Completions)
}

func TestNoCacheHoldsAReplyAfterMarksThatTheTemplateDrops(t *testing.T) {
	tok, err := tokenizer.Load(fixture.Tokenizer(t))
	if err != nil {
		t.Fatal(err)
	}
	class := chat(0, 100, 20, 2)
	class.Prompts = loadgen.Synthetic{Tokenizer: tok, ChatOptions: tokenizer.ChatOptions{Args: map[string]any{"enable_thinking": false}}}
	sent := requests(t, loadgen.Config{API: loadgen.Chat, Workload: traffic.Mix{class}, Requests: 1})
	if got, want := sent[1].CachedTokens, 100-len("<think></think>"); got != want {
		t.Errorf("an ideal cache holds %d tokens, want %d", got, want)
	}
}

func TestAConversationEndsBeforeItOutgrowsTheContext(t *testing.T) {
	for _, model := range []string{"", "one whose context is not stated"} {
		url, _ := recording(t, loadgentest.Options{ContextLength: 250})
		class := chat(0, 60, 40, 9)
		class.Model = model
		shards := map[string]*loadgen.Result{}
		for i := range 2 {
			shards[fmt.Sprint(i)] = run(t, loadgen.Config{
				URL: url, AnyModel: true, Workload: traffic.Mix{class}, Requests: 6, Warmup: 2, Concurrency: 2,
				Salt: "s", Shard: loadgen.Shard{Index: i, Count: 2},
			})
		}
		res, _ := loadgen.Merge(shards) // invalid, since the shards did not overlap
		failed := map[bool]int{true: 6}[model != ""]
		if res.Completed != 12 || res.Failed != failed || gjson.GetBytes(res.Findings, "context_outgrown").Int() != 6 || !res.Warned("context_outgrown") {
			t.Errorf("%d completed and %d failed, with %s and %v", res.Completed, res.Failed, res.Findings, res.Warnings)
		}
	}
}

func TestAFirstTurnThatDoesNotFitIsAFailure(t *testing.T) {
	url, _ := recording(t, loadgentest.Options{ContextLength: 250})
	class := chat(0, 0, 1, 2)
	class.ISL = parse[int](t, "choice(5:255, 300:1)")
	_, err := loadgen.Run(t.Context(), loadgen.Config{URL: url, Workload: traffic.Mix{class}, Requests: 256, Concurrency: 4})
	if wantError(t, err, "first did not fit the context"); !errors.Is(err, loadgen.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestTheEndOfARunCutsThinkingShort(t *testing.T) {
	class := chat(0, 5, 1, 2)
	class.Think = traffic.Fixed(time.Hour)
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	res := run(t, loadgen.Config{URL: url, Workload: traffic.Mix{class}, Duration: 500 * time.Millisecond})
	if res.Completed != 1 || res.Dropped != 0 {
		t.Errorf("%d completed and %d were dropped", res.Completed, res.Dropped)
	}
}

func TestConversationsThatOutlastTheArrivalsAreMarked(t *testing.T) {
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1), ContextLength: 100}).URL
	for name, c := range map[string]struct {
		loadgen.Config
		isl    int
		think  time.Duration
		marked bool
	}{
		"cut off by the end":         {loadgen.Config{Rate: 50, Duration: 300 * time.Millisecond}, 5, time.Hour, true},
		"in stages":                  {loadgen.Config{Stages: []loadgen.Stage{{Rate: 50, Duration: 300 * time.Millisecond}}}, 5, time.Hour, true},
		"played out after the last":  {loadgen.Config{Rate: 1000, Requests: 10}, 5, 500 * time.Millisecond, true},
		"short ones":                 {loadgen.Config{Rate: 20, Requests: 40}, 5, 0, false},
		"ended by the context":       {loadgen.Config{Rate: 100, Requests: 10}, 60, time.Hour, false},
		"in a closed loop, unmarked": {loadgen.Config{Duration: 300 * time.Millisecond}, 5, time.Hour, false},
	} {
		class := chat(0, c.isl, 1, 3)
		class.Think = traffic.Fixed(c.think)
		c.URL, c.Workload = url, traffic.Mix{class}
		if res := run(t, c.Config); res.Warned("rate_not_reached") != c.marked {
			t.Errorf("%s: %v", name, res.Warnings)
		}
	}
}

func TestArrivalsDoNotWaitForAWarmUpConversationToEnd(t *testing.T) {
	class := chat(0, 5, 1, 2)
	class.Think = traffic.Fixed(time.Hour)
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	res, err := loadgen.Run(ctx, loadgen.Config{URL: url, Workload: traffic.Mix{class}, Rate: 100, Warmup: 2, Duration: 500 * time.Millisecond})
	if err != nil || res.Completed == 0 {
		t.Errorf("got %v", err)
	}
}

func TestProgressCountsTurns(t *testing.T) {
	mix := load(t, "classes:\n  a: {isl: 1, osl: 1, turns: 'uniform(1, 9)'}\n  b: {isl: 1}").Classes
	plan, err := mix.Prepare(t.Context(), loadgen.Setup{})
	if err != nil {
		t.Fatal(err)
	}
	got, _ := plan.Extent(100, 0)
	if want := len(requests(t, loadgen.Config{Workload: mix, Requests: 100})); got != want {
		t.Errorf("got %d requests, want %d", got, want)
	}
}

// BenchmarkTurn makes the requests of conversations. Its bytes do not grow with the lengths.
func BenchmarkTurn(b *testing.B) {
	for _, length := range []int{128, 32 << 10} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			composer, err := loadgen.Synthetic{ISL: length}.Compose(b.Context(), loadgen.Setup{API: loadgen.Chat}, length, true)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			reply := loadgen.Record{Reply: &loadgen.Reply{Text: "an answer"}}
			var conversation *loadgen.Conversation
			for i := 0; b.Loop(); i++ {
				if i%8 == 0 {
					conversation = composer.Begin(i, false)
				}
				conversation.Ask(length, 1)
				conversation.Hear(reply)
			}
		})
	}
}
