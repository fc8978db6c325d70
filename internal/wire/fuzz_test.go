package wire

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// FuzzDecoder takes its input as a whole reply and, so that mutations get past the HTTP
// framing, as the body of a good one.
func FuzzDecoder(f *testing.F) {
	for _, c := range allCases() {
		if len(c.raw) < 2000 {
			_, body, _ := strings.Cut(c.raw, "\r\n\r\n")
			f.Add(c.raw, !c.noStream, uint8(len(c.name)))
			f.Add(body, !c.noStream, uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, input string, stream bool, size uint8) {
		for _, raw := range []string{input, streamed(input)} {
			whole, cut := decode(stream, false, raw), decode(stream, true, cutEvery(raw, int(size)+1)...)
			if outcomeOf(whole) != outcomeOf(cut) || whole.Message != cut.Message {
				t.Fatalf("whole: %+v\nin pieces: %+v", whole, cut)
			}
			checkInvariants(t, cut, stream)
		}
	})
}

func checkInvariants(t *testing.T, r *Reply, stream bool) {
	t.Helper()
	if r.Kind != "" {
		message := Clean(r.Message, secret.Set{"secret"})
		if len(message) > MaxMessage || !utf8.ValidString(message) || strings.ContainsFunc(message, unicode.IsControl) {
			t.Fatalf("a failure as %s has the message %q", r.Kind, message)
		}
		return
	}
	if r.Status != 200 || r.FinishReason == "abort" || r.FinishReason == "error" || r.Usage.Completion == 0 || stream != (r.Events > 0) {
		t.Fatalf("this is no success: %+v", r)
	}
	if !stream {
		return
	}
	last, gaps := r.FirstToken, 0
	for gap := range r.Gaps() {
		last, gaps = last.Add(gap), gaps+1
	}
	if gaps != r.Events-1 || !slices.IsSortedFunc([]time.Time{r.Start, r.FirstToken, last, r.End, r.Closed}, time.Time.Compare) {
		t.Fatalf("%d gaps end at %v in %+v", gaps, last, r)
	}
}

// checkSeeded runs a property on the same inputs every time.
func checkSeeded[T any](t *testing.T, inputs *rapid.Generator[T], n int, property func(T)) {
	t.Helper()
	for seed := range n {
		if property(inputs.Example(seed)); t.Failed() {
			t.Fatalf("with the seed %d", seed)
		}
	}
}

// A scriptedStream is a good reply in a random form, and what it must decode to.
type scriptedStream struct {
	reads []string
	want  outcome
}

func drawEvent(t *rapid.T, chat bool) (event string) {
	token, _ := json.Marshal(rapid.String().Draw(t, "text"))
	content := `"text":` + string(token)
	if chat {
		key := rapid.SampledFrom([]string{"content", "reasoning", "reasoning_content"}).Draw(t, "key")
		content = fmt.Sprintf(`"delta":{%q:"x%s}`, key, token[1:])
	}
	fields := rapid.Permutation([]string{content, `"index":0`, `"logprobs":{"text":[{"error":1}]}`, `"finish_reason":null`}).Draw(t, "fields")
	comma := rapid.SampledFrom([]string{",", " , ", ",\ndata: "}).Draw(t, "comma")
	before := rapid.SampledFrom([]string{"", ": ping\n\n", "id: 7\n", "event: message\n"}).Draw(t, "before")
	return before + data(`{"id":"1","choices":[{`+strings.Join(fields, comma)+`}],"usage":null}`)
}

func drawCuts(t *rapid.T, raw string) (pieces []string) {
	for raw != "" {
		n := min(rapid.IntRange(1, 300).Draw(t, "size"), len(raw))
		pieces, raw = append(pieces, raw[:n]), raw[n:]
	}
	return pieces
}

var scriptedStreams = rapid.Custom(func(t *rapid.T) scriptedStream {
	tokens, chat := rapid.IntRange(1, 20).Draw(t, "tokens"), rapid.Bool().Draw(t, "chat")
	var body string
	for range tokens {
		body += drawEvent(t, chat)
	}
	body += finish + usage(9, tokens) + rapid.SampledFrom([]string{done, ""}).Draw(t, "end")
	body = strings.ReplaceAll(body, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line break"))
	raw := rapid.SampledFrom([]string{streamed(drawCuts(t, body)...), sized(200, body), streamHead + "\r\n" + body}).Draw(t, "framing")
	return scriptedStream{drawCuts(t, raw), outcome{Finish: "length", Events: tokens, Usage: Usage{9, tokens, -1, -1}}}
})

func TestAnyFormOfAStreamDecodesAlike(t *testing.T) {
	checkSeeded(t, scriptedStreams, 300, func(s scriptedStream) {
		reply := decode(true, true, s.reads...)
		if got := outcomeOf(reply); got != s.want {
			t.Errorf("got %+v (%s), want %+v from %q", got, reply.Message, s.want, s.reads)
		}
		checkInvariants(t, reply, true)
	})
}

func TestAStreamCutBeforeItsFinishNeverSucceeds(t *testing.T) {
	checkSeeded(t, scriptedStreams, 100, func(s scriptedStream) {
		for n := range s.reads {
			if reply := decode(true, true, s.reads[:n]...); reply.Kind == "" && (reply.FinishReason == "" || reply.Events != s.want.Events) {
				t.Errorf("%q succeeded", s.reads[:n])
			}
		}
	})
}

func TestGapsComeBackExactly(t *testing.T) {
	checkSeeded(t, rapid.SliceOf(rapid.Int64Range(0, int64(1000*time.Hour/resolution))), 100, func(steps []int64) {
		var list gapList
		var want []time.Duration
		for _, n := range steps {
			want = append(want, time.Duration(n)*resolution)
			list.add(time.Duration(n) * resolution)
		}
		if got := slices.Collect(list.all); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
