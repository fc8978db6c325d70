package loadgen

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestBodies(t *testing.T) {
	const usual = `"model":"m","temperature":0,"stream":true,"stream_options":{"include_usage":true},"ignore_eos":true`
	hello := Request{Prompt: Text{"Hel", "lo"}, OutputTokens: 5}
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
		{"ids on chat", Config{API: Chat}, Request{TokenIDs: []int{1}}, "only to the completions API"},
		{"messages on completions", Config{}, Request{Messages: []Message{{}}}, "only to the chat API"},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.cfg.Model = "m"
			writer, err := newBodyWriter(test.cfg)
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
		writer, err := newBodyWriter(Config{API: api, Model: "m"})
		if err != nil {
			t.Fatal(err)
		}
		pieces, err := writer.appendBody(nil, &Request{Prompt: Text{"a\n", "<b>"}, OutputTokens: 5})
		if got := strings.Join(pieces, ""); got != want || err != nil {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
