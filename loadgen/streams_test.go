package loadgen_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A play is a reply: strings to write, and durations to wait between them.
type play []any

func (p play) times(n int) play { return slices.Repeat(p, n) }

func (p play) perform(ctx context.Context, w http.ResponseWriter) {
	for _, step := range p {
		switch step := step.(type) {
		case string:
			_, _ = io.WriteString(w, step)
			w.(http.Flusher).Flush()
		case time.Duration:
			select {
			case <-time.After(step):
			case <-ctx.Done():
			}
		case play:
			step.perform(ctx, w)
		}
	}
}

const sseDone = "data: [DONE]\n\n"

func sseChoice(members string) string { return `data: {"choices":[{` + members + "}]}\n\n" }
func sseDelta(members string) string  { return sseChoice(`"delta":{` + members + `}`) }

// sseEnd ends a reply to a prompt of 16 tokens. A count in more replaces the usual one.
func sseEnd(tokens int, reason string, more ...string) string {
	usage := append([]string{fmt.Sprintf(`"prompt_tokens":16,"completion_tokens":%d`, tokens)}, more...)
	return sseChoice(`"delta":{},"finish_reason":"`+reason+`"`) +
		`data: {"choices":[],"usage":{` + strings.Join(usage, ",") + "}}\n\n" + sseDone
}

// playing returns a config that sends one request for each play, in turn, and the records that it will fill in.
func playing(t *testing.T, req loadgen.Request, plays ...play) (loadgen.Config, []loadgen.Record) {
	var next atomic.Int64
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		plays[int(next.Add(1)-1)%len(plays)].perform(r.Context(), w)
	}
	mux.HandleFunc("POST /v1/completions", answer)
	mux.HandleFunc("POST /v1/chat/completions", answer)
	mux.HandleFunc("POST /v1/messages", answer)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	records := make([]loadgen.Record, len(plays))
	req.Prompt = loadgen.Text{"a"}
	script := func(ctx context.Context, s *loadgen.Session) (err error) {
		records[s.Index()], err = s.Do(ctx, req)
		return err
	}
	return loadgen.Config{
		URL: server.URL, Model: "m", API: loadgen.Chat, Concurrency: 1, Requests: len(plays), Workload: planned{Script: script},
	}, records
}

func TestKeptReplies(t *testing.T) {
	call := func(members string) string { return sseDelta(`"tool_calls":[{` + members + `}]`) }
	for name, c := range map[string]struct {
		reply    play
		noStream bool
		want     string
	}{
		"text": {
			reply: play{sseDelta(`"content":"a\n"`), sseDelta(`"content":"\ud83d"`), sseDelta(`"content":"\ude00"`), sseEnd(3, "stop")},
			want:  `{"reply":"a\n😀"}`,
		},
		"reasoning under two names": {
			reply: play{play{sseDelta(`"reasoning":"h","reasoning_content":"h"`)}.times(2), sseDelta(`"content":"a"`), sseEnd(3, "stop")},
			want:  `{"reply":"a","reasoning":"hh"}`,
		},
		"text that is repeated beside its delta": {
			reply: play{
				sseChoice(`"text":"a","delta":{"content":"a"}`), sseChoice(`"message":{"content":"ab"},"delta":{"content":"b"}`),
				sseChoice(`"delta":{},"message":{"content":"ab"}`), sseEnd(2, "stop"),
			},
			want: `{"reply":"ab"}`,
		},
		"tool calls": {
			reply: play{
				call(`"index":0,"id":"x","function":{"name":"f","arguments":""}`), call(`"index":1,"id":"y","function":{"name":"g"}`),
				call(`"index":0,"function":{"arguments":"{"}`), call(`"index":0,"function":{"arguments":"}"}`), sseEnd(4, "tool_calls"),
			},
			want: `{"reply":"","tool_calls":[{"id":"x","name":"f","arguments":"{}"},{"id":"y","name":"g","arguments":""}]}`,
		},
		"the first of two choices": {
			reply: play{play{sseChoice(`"text":"a","index":0`), sseChoice(`"text":"b","index":1`)}.times(2), sseEnd(4, "stop")},
			want:  `{"reply":"aa"}`,
		},
		"a failed reply": {reply: play{sseDelta(`"content":"a"`), `data: {"error":"no"}` + "\n\n"}, want: `{"reply":"a"}`},
		"not streamed": {
			reply: play{`{"choices":[{"message":{"content":"a","reasoning":"h"},"finish_reason":"stop"}]}`}, noStream: true,
			want: `{"reply":"a","reasoning":"h"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, records := playing(t, loadgen.Request{KeepReply: true}, c.reply)
			cfg.NoStream = c.noStream
			_, _ = loadgen.Run(t.Context(), cfg)
			if got, _ := json.Marshal(records[0].Reply); string(got) != c.want {
				t.Errorf("kept %s, want %s", got, c.want)
			}
			if line, _ := json.Marshal(records[0]); !strings.HasSuffix(string(line), ","+c.want[1:]) {
				t.Errorf("the record is %s", line)
			}
		})
	}
}

func TestRepliesAreKeptOnlyWhenAskedFor(t *testing.T) {
	for _, keep := range []bool{true, false} {
		cfg, records := playing(t, loadgen.Request{}, play{sseDelta(`"content":"a"`), sseEnd(1, "stop")})
		cfg.KeepReplies = keep
		runValid(t, cfg)
		if line, _ := json.Marshal(records[0]); strings.Contains(string(line), `"reply"`) != keep {
			t.Errorf("with KeepReplies %v the record is %s", keep, line)
		}
	}
}

func TestAKeptReplyIsBounded(t *testing.T) {
	megabyte := sseDelta(`"content":"` + strings.Repeat("a", 1<<20) + `"`)
	cfg, records := playing(t, loadgen.Request{KeepReply: true}, play{play{megabyte}.times(17), sseEnd(17, "stop")})
	_, _ = loadgen.Run(t.Context(), cfg)
	if r := records[0]; r.Error != loadgen.KindTooLarge || len(r.Reply.Text) != 16<<20 {
		t.Errorf("got %q, with %d bytes kept", r.Error, len(r.Reply.Text))
	}
}
