package sim_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/sim"
)

func TestRoutesAndRefusals(t *testing.T) {
	const five = `"prompt":"a b c d e"`
	for _, test := range []struct {
		dialect    sim.Dialect
		path, body string
		status     int
		want       string
	}{
		{sim.VLLM, completions, `{"prompt":[5,6,7],"max_tokens":1}`, 200, `"prompt_tokens":3`},
		{sim.VLLM, completions, `{"prompt":[[5,6]],"max_tokens":1}`, 200, `"prompt_tokens":2`},
		{sim.VLLM, chat, `{"messages":[{"role":"user","content":[{"type":"text","text":"a b"}]}],"max_completion_tokens":1}`, 200, `"total_tokens":3`},
		{sim.VLLM, completions, `{` + five + `,"max_completion_tokens":2}`, 200, `"completion_tokens":16`},
		{sim.VLLM, completions, `{"prompt":`, 400, "not a JSON object"},
		{sim.VLLM, completions, `{"prompt":""}`, 400, "empty"},
		{sim.VLLM, completions, `{"prompt":[1,-2]}`, 400, "token ids"},
		{sim.VLLM, completions, `{"prompt":["a","b"]}`, 400, "one text"},
		{sim.VLLM, chat, `{"messages":"hello"}`, 400, "each with a role"},
		{sim.VLLM, completions, `{` + five + `,"max_tokens":0}`, 400, "at least 1"},
		{sim.VLLM, completions, `{` + five + `,"stream_options":{"include_usage":true}}`, 400, "stream=True"},
		{sim.VLLM, completions, `{` + five + `,"model":"other"}`, 404, "`other` does not exist"},
		{sim.LlamaCpp, completions, `{` + five + `,"model":"other"}`, 200, `"model":"m"`},

		{sim.VLLM, completions, `{` + five + `,"odd":1}`, 200, "usage"},
		{sim.TRTLLM, completions, `{` + five + `,"cache_salt":"x"}`, 400, `{"error":"[{'type': 'extra_forbidden'`},
		{sim.TRTLLM, completions, `{` + five + `,"stream_options":{"odd":1}}`, 400, "stream_options.odd"},
		{sim.Dynamo, completions, `{` + five + `,"add_special_tokens":false}`, 400, "Unsupported parameter(s)"},
		{sim.Dynamo, chat, `{"messages":[{"role":"user","content":"a"}],"thinking":true,"max_tokens":1}`, 200, "usage"},
		{sim.TRTLLM, chat, `{"messages":[],"prompt_token_ids":[5,6,7],"max_completion_tokens":1}`, 200, `"prompt_tokens":3`},

		{sim.VLLM, completions, `{` + five + `,"max_tokens":27}`, 200, `"total_tokens":32`},
		{sim.VLLM, completions, `{` + five + `,"max_tokens":28}`, 200, `"total_tokens":32`},
		{sim.SGLang, completions, `{` + five + `,"max_tokens":28}`, 400, `{"object":"error","message":"Requested token count exceeds`},
		{sim.TRTLLM, completions, `{` + five + `,"max_tokens":99}`, 200, `"completion_tokens":27`},
		{sim.LlamaCpp, completions, `{"prompt":"` + strings.Repeat("a ", 40) + `"}`, 400, `"n_prompt_tokens":40,"n_ctx":32`},

		{sim.VLLM, "/v1/models", "", 200, `"max_model_len":32`},
		{sim.VLLM, "/tokenize", `{` + five + `}`, 200, `"count":5`},
		{sim.SGLang, "/detokenize", `{"tokens":[1,2]}`, 200, `{"text":"w1 w2"}`},
		{sim.LlamaCpp, "/tokenize", `{` + five + `}`, 200, `{"tokens":[]}`},
		{sim.LlamaCpp, "/apply-template", `{"messages":[{"role":"user","content":"a b"}]}`, 200, `{"prompt":"a b"}`},
		{sim.TRTLLM, "/tokenize", `{` + five + `}`, 404, "Not Found"},
		{sim.VLLM, "/start_profile", `{}`, 200, ""},
		{sim.TRTLLM, "/metrics", "", 200, "[]"},
		{sim.TRTLLM, "/prometheus/metrics", "", 200, `trtllm_num_requests_running{model_name="m"} 0`},
	} {
		s := start(t, sim.Options{Dialect: test.dialect, Model: "m", ContextLength: 32})
		if status, reply := s.call(test.path, test.body); status != test.status || !strings.Contains(reply, test.want) {
			t.Errorf("%s %s %s:\n got %d %s\nwant %d with %s", test.dialect, test.path, test.body, status, reply, test.status, test.want)
		}
	}
}

func TestKeyPrefixAndTLS(t *testing.T) {
	seen := make(chan sim.Request, 8)
	s := start(t, sim.Options{APIKey: "open-sesame", Prefix: "team/a/", TLS: true, OnRequest: func(r sim.Request) { seen <- r }})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CertPEM)
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	body := ask(chat, "hello", 1, withUsage)

	s.key = "open-sesame"
	if status, _ := s.call(chat, body); status != http.StatusOK {
		t.Errorf("with the key: %d", status)
	}
	if r := <-seen; r.Path != "/team/a"+chat || string(r.Body) != body || r.Header.Get("Authorization") != "Bearer open-sesame" || !r.Generates {
		t.Errorf("the hook saw %+v", r)
	}
	s.key = "wrong"
	for _, test := range []struct {
		path, body string
		want       int
	}{{chat, body, 401}, {"/v1/models", "", 401}, {"/health", "", 200}, {"/../../health", "", 404}} {
		if status, _ := s.call(test.path, test.body); status != test.want {
			t.Errorf("%s with a wrong key: %d, want %d", test.path, status, test.want)
		}
	}
}

func TestFaultStrikesEveryNthRequest(t *testing.T) {
	s := start(t, sim.Options{Fault: sim.RateLimited, FaultEvery: 3})
	for i, want := range []int{200, 200, 429, 200, 200, 429} {
		if status, _ := s.call(completions, `{"prompt":"a"}`); status != want {
			t.Errorf("request %d: %d, want %d", i+1, status, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]sim.Options{
		`unknown dialect "tgi": use one of vllm, sglang`: {Dialect: "tgi"},
		`unknown fault "flood"`:                          {Fault: "flood"},
		`unknown quirk "lf"`:                             {Quirks: []sim.Quirk{"lf"}},
		"speed is -1":                                    {Speed: -1},
		"maximum batch is -1":                            {MaxBatch: -1},
		"acceptance length is 0.5":                       {AcceptLength: 0.5},
		"negative":                                       {Timing: sim.Timing{Step: -1}},
	} {
		if _, err := sim.Start(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
