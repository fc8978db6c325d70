package loadgen

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

func TestBodies(t *testing.T) {
	const usual = `"model":"m","temperature":0,"stream":true,"stream_options":{"include_usage":true},"ignore_eos":true`
	hello := Request{Prompt: Text{"Hel", "lo"}, OutputTokens: 5}
	withSystem := []Message{{"system", Text{"a"}}, {"developer", Text{"b"}}, {"user", Text{"c"}}}
	for _, test := range []struct {
		name string
		cfg  Config
		req  Request
		want string // the body, or part of an error
	}{
		{"completions", Config{}, hello, `{` + usual + `,"max_tokens":5,"prompt":"Hello"}`},
		{"a prompt on chat", Config{API: Chat}, hello, `{` + usual + `,"max_tokens":5,"messages":[{"role":"user","content":"Hello"}]}`},
		{"token ids", Config{}, Request{TokenIDs: []int{1, 20}}, `{` + usual + `,"prompt":[1,20]}`},
		{"a raw prompt", Config{}, Request{RawPrompt: Text{`"prompt":`, `[[1]]`}}, `{` + usual + `,"prompt":[[1]]}`},
		{
			"messages", Config{API: Chat}, Request{Messages: []Message{{"system", Text{`"a"`}}, {"user", Text{"\n"}}}},
			`{` + usual + `,"messages":[{"role":"system","content":"\"a\""},{"role":"user","content":"\n"}]}`,
		},
		{
			"whole replies that may stop", Config{NoStream: true, AllowEOS: true, Temperature: 0.5}, hello,
			`{"model":"m","temperature":0.5,"stream":false,"max_tokens":5,"prompt":"Hello"}`,
		},
		{
			"extra fields merge, remove and override",
			Config{ExtraBody: map[string]any{"stream_options": map[string]any{"x": 1}, "ignore_eos": nil, "max_tokens": 9}}, hello,
			`{"model":"m","temperature":0,"stream":true,"stream_options":{"include_usage":true,"x":1},"max_tokens":9,"prompt":"Hello"}`,
		},
		{
			"the caller's fields win over the workload's", Config{ExtraBody: map[string]any{"top_k": 1}},
			Request{Prompt: Text{"a"}, OutputTokens: 5, ExtraBody: map[string]any{"top_k": 2, "max_tokens": nil, "n": json.RawMessage("null")}},
			`{` + usual + `,"top_k":1,"n":null,"prompt":"a"}`,
		},
		{
			"one name for the limit on chat", Config{API: Chat, ExtraBody: map[string]any{"max_completion_tokens": 9}}, hello,
			`{` + usual + `,"max_completion_tokens":9,"messages":[{"role":"user","content":"Hello"}]}`,
		},
		{
			"completions know only max_tokens", Config{ExtraBody: map[string]any{"max_completion_tokens": 9}}, hello,
			`{` + usual + `,"max_completion_tokens":9,"max_tokens":5,"prompt":"Hello"}`,
		},
		{"ids on chat", Config{API: Chat}, Request{TokenIDs: []int{1}}, "only to the completions API"},
		{"messages on completions", Config{}, Request{Messages: []Message{{}}}, "only to the chat, responses and messages APIs"},
		{
			"responses", Config{API: Responses}, Request{Prompt: Text{"a", "\n"}, OutputTokens: 5},
			`{"model":"m","stream":true,"store":false,"temperature":0,"ignore_eos":true,"max_output_tokens":5,"input":"a\n"}`,
		},
		{
			"a conversation on responses", Config{API: Responses, AllowEOS: true, NoStream: true}, Request{Messages: withSystem[1:]},
			`{"model":"m","stream":false,"store":false,"temperature":0,
			"input":[{"type":"message","role":"developer","content":"b"},{"type":"message","role":"user","content":"c"}]}`,
		},
		{
			"messages", Config{API: Messages}, Request{Messages: withSystem, OutputTokens: 5},
			`{"model":"m","stream":true,"temperature":0,"ignore_eos":true,"max_tokens":5,"min_tokens":5,
			"system":"a\nb","messages":[{"role":"user","content":"c"}]}`,
		},
		{
			"messages needs a limit", Config{API: Messages}, Request{Prompt: Text{"a"}},
			`{"model":"m","stream":true,"temperature":0,"ignore_eos":true,"max_tokens":1024,"messages":[{"role":"user","content":"a"}]}`,
		},
		{
			"no floor above the user's limit", Config{API: Messages, ExtraBody: map[string]any{"max_tokens": 2}}, Request{OutputTokens: 5},
			`{"model":"m","stream":true,"temperature":0,"ignore_eos":true,"max_tokens":2,"messages":[{"role":"user","content":""}]}`,
		},
		{
			"another length field", Config{API: Chat, MaxTokensField: "max_completion_tokens", NoStream: true, AllowEOS: true},
			Request{OutputTokens: 5, ExtraBody: map[string]any{"seed": 1}},
			`{"model":"m","stream":false,"temperature":0,"seed":1,"max_completion_tokens":5,"messages":[{"role":"user","content":""}]}`,
		},
		{
			"embeddings", Config{API: Embeddings}, Request{Inputs: []Text{{"a", `"`}, {"b"}}, OutputTokens: 5},
			`{"model":"m","encoding_format":"base64","input":["a\"","b"]}`,
		},
		{
			"a lone document", Config{API: Rerank}, Request{Prompt: Text{"a b"}},
			`{"model":"m","return_documents":false,"query":"a b","documents":["a b"]}`,
		},
		{"ids on rerank", Config{API: Rerank}, Request{TokenIDs: []int{1}}, "not messages or token ids"},
		{"inputs on chat", Config{API: Chat}, Request{Inputs: []Text{{"a"}}}, "only to the embeddings and rerank APIs"},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.cfg.Model = "m"
			writer, err := newBodyWriter(test.cfg, protocol.Find(string(cmp.Or(test.cfg.API, Completions))))
			if err != nil {
				t.Fatal(err)
			}
			pieces, err := writer.appendBody(nil, &test.req)
			if err != nil {
				if !strings.Contains(err.Error(), test.want) {
					t.Fatal(err)
				}
				return
			}
			var got, want any
			body := strings.Join(pieces, "")
			if json.Unmarshal([]byte(body), &got) != nil || json.Unmarshal([]byte(test.want), &want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got  %s\nwant %s", body, test.want)
			}
		})
	}
}

func TestBodiesAreSpelledAlikeInEveryRelease(t *testing.T) {
	const head = `{"ignore_eos":true,"model":"m","stream":true,"stream_options":{"include_usage":true},"temperature":0,`
	for api, want := range map[API]string{
		Completions: head + `"max_tokens":5,"prompt":"a\n<b>"}`,
		Chat:        head + `"max_tokens":5,"messages":[{"role":"user","content":"a\n<b>"}]}`,
	} {
		writer, err := newBodyWriter(Config{API: api, Model: "m"}, protocol.Find(string(api)))
		if err != nil {
			t.Fatal(err)
		}
		pieces, err := writer.appendBody(nil, &Request{Prompt: Text{"a\n", "<b>"}, OutputTokens: 5})
		if got := strings.Join(pieces, ""); got != want || err != nil {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
