package sim_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/goloadgen/go-loadgen/internal/sim"
)

// These tests use net/http as their client, so that they do not share a mistake with loadgen's own.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	completions = "/v1/completions"
	chat        = "/v1/chat/completions"
	withUsage   = `"stream":true,"stream_options":{"include_usage":true}`
)

type server struct {
	*sim.Server
	t      *testing.T
	client *http.Client
	key    string
}

func start(t *testing.T, opts sim.Options) server {
	t.Helper()
	opts.Unpaced = opts.Timing == sim.Timing{}
	s, err := sim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(s.Close)
	t.Cleanup(client.CloseIdleConnections)
	return server{Server: s, t: t, client: client}
}

// open sends a POST, or a GET if there is no body.
func (s server) open(path, body string) (*http.Response, error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+s.key)
	return s.client.Do(request)
}

func (s server) call(path, body string) (status int, reply string) {
	s.t.Helper()
	response, err := s.open(path, body)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// ask returns the body of a request for some tokens, with more fields.
func ask(path, prompt string, tokens int, more string) string {
	if path == chat {
		return fmt.Sprintf(`{"messages":[{"role":"user","content":%q}],"max_tokens":%d,%s}`, prompt, tokens, more)
	}
	return fmt.Sprintf(`{"prompt":%q,"max_tokens":%d,%s}`, prompt, tokens, more)
}

// outline gives each event of a stream as a word for each thing that it holds.
func outline(t *testing.T, stream string) string {
	t.Helper()
	var events []string
	for event := range strings.SplitSeq(strings.TrimSuffix(stream, "\n\n"), "\n\n") {
		data := strings.TrimPrefix(event, "data: ")
		if data == "[DONE]" {
			events = append(events, "done")
			continue
		}
		if !gjson.Valid(data) {
			t.Fatalf("not JSON: %q", event)
		}
		var words []string
		for _, part := range [][2]string{
			{"role", "choices.0.delta.role"}, {"text", "choices.0.text"}, {"text", "choices.0.delta.content"},
			{"reasoning", "choices.0.delta.reasoning"}, {"reasoning_content", "choices.0.delta.reasoning_content"},
			{"tool", "choices.0.delta.tool_calls.0.function.arguments"},
			{"finish", "choices.0.finish_reason"}, {"error", "error.message"},
		} {
			if gjson.Get(data, part[1]).Str != "" {
				words = append(words, part[0])
			}
		}
		if count := gjson.Get(data, "usage.completion_tokens"); count.Exists() {
			words = append(words, "usage"+count.Raw)
		}
		events = append(events, strings.Join(words, "+"))
	}
	return strings.Join(events, " ")
}

func TestStreams(t *testing.T) {
	const continuous = `"stream":true,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`
	type options = sim.Options
	for _, test := range []struct {
		opts   options
		path   string
		tokens int
		fields string
		want   string
	}{
		{options{}, completions, 2, withUsage, "text text+finish usage2 done"},
		{options{}, completions, 2, `"stream":true`, "text text+finish done"},
		{options{}, chat, 2, withUsage, "role text text+finish usage2 done"},
		{options{}, chat, 2, continuous, "role+usage0 text+usage1 text+finish+usage2 usage2 done"},
		{options{Dialect: sim.SGLang}, completions, 2, withUsage, "text text+finish usage2 done"},
		{options{Dialect: sim.SGLang}, chat, 2, continuous, "role text+usage1 text+usage2 finish usage2 done"},
		{options{Dialect: sim.TRTLLM}, chat, 2, withUsage, "role text text+finish usage2 done"},
		{options{Dialect: sim.Dynamo}, chat, 2, withUsage, "role+text text finish usage2 done"},
		{options{Dialect: sim.LlamaCpp}, completions, 2, `"stream":true`, "text text finish+usage2 done"},
		{options{Dialect: sim.LlamaCpp}, chat, 2, continuous, "role text text finish usage2 done"},

		{options{ReasoningTokens: 1}, chat, 2, withUsage, "role reasoning text+finish usage2 done"},
		{options{ReasoningTokens: 2, TokensPerEvent: 2, ToolCalls: true, Dialect: sim.SGLang}, chat, 3, withUsage, "role reasoning_content reasoning_content tool finish usage3 done"},
		{options{TokensPerEvent: 3}, completions, 8, continuous, "text+usage1 text+usage4 text+usage7 text+finish+usage8 usage8 done"},
		{options{TokensPerEvent: 3, Quirks: []sim.Quirk{sim.MergedFirst}}, completions, 6, continuous, "text+usage3 text+finish+usage6 usage6 done"},
		{options{AcceptLength: 2.5}, completions, 8, continuous, "text+usage1 text+usage3 text+usage6 text+finish+usage8 usage8 done"},
		{options{Quirks: []sim.Quirk{sim.BlankTokens}}, chat, 5, withUsage, "role text text text  text+finish usage5 done"},
		{options{Quirks: []sim.Quirk{sim.BlankTokens}, Dialect: sim.SGLang}, chat, 5, withUsage, "role text text text text finish usage5 done"},
		{options{Quirks: []sim.Quirk{sim.NoUsage, sim.NoDone}}, completions, 2, withUsage, "text text+finish"},
		{options{Quirks: []sim.Quirk{sim.Informational, sim.ChunkExtensions, sim.Trailers}}, completions, 2, withUsage, "text text+finish usage2 done"},
		{options{Quirks: []sim.Quirk{sim.CloseDelimited, sim.ByteByByte}}, completions, 2, withUsage, "text text+finish usage2 done"},
		{options{Quirks: []sim.Quirk{sim.ContentLength}}, completions, 2, withUsage, "text text+finish usage2 done"},

		{options{Fault: sim.EngineError}, completions, 4, withUsage, "text text error done"},
		{options{Fault: sim.EngineError, Dialect: sim.SGLang}, completions, 4, withUsage, "text text error usage2 done"},
		{options{Fault: sim.EngineError, Dialect: sim.LlamaCpp}, completions, 4, withUsage, "text text error"},
		{options{Fault: sim.ErrorFirst}, chat, 4, withUsage, "error done"},
		{options{Fault: sim.Empty}, chat, 4, withUsage, "role finish usage0 done"},
		{options{Fault: sim.EarlyEnd}, completions, 4, withUsage, "text text"},
		{options{Fault: sim.ShortOutput}, completions, 4, withUsage, "text text+finish usage2 done"},
	} {
		status, stream := start(t, test.opts).call(test.path, ask(test.path, "one two three", test.tokens, test.fields))
		if got := outline(t, stream); status != http.StatusOK || got != test.want {
			t.Errorf("%+v on %s:\n got %d %s\nwant 200 %s", test.opts, test.path, status, got, test.want)
		}
	}
}

func TestWholeRepliesShareOneConnectionWithOtherRoutes(t *testing.T) {
	for _, dialect := range sim.Dialects() {
		s := start(t, sim.Options{Dialect: dialect, ReasoningTokens: 4})
		for path, text := range map[string]string{completions: "choices.0.text", chat: "choices.0.message.content"} {
			_, reply := s.call(path, ask(path, "one two three", 20, `"stream":false`))
			counts := gjson.Get(reply, "[usage.prompt_tokens,usage.completion_tokens]").Raw
			if !gjson.Valid(reply) || counts != "[3,20]" || !strings.Contains(gjson.Get(reply, text).Str, `café and`) {
				t.Errorf("%s on %s: %s", dialect, path, reply)
			}
			if _, models := s.call("/v1/models", ""); gjson.Get(models, "data.0.owned_by").Str != sim.Owner {
				t.Errorf("%s lists %s", dialect, models)
			}
		}
		if s.Connections() != 1 || s.Requests() != 2 {
			t.Errorf("%s counted %d connections and %d requests, want 1 and 2", dialect, s.Connections(), s.Requests())
		}
	}
}
