package loadgen_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// sendRow returns the body that a row gives, less what every body has, and the warning on what was left out.
func sendRow(t *testing.T, cfg loadgen.Config, row string) (body map[string]any, unsent string) {
	t.Helper()
	bodies := make(chan []byte, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			sent, _ := io.ReadAll(r.Body)
			bodies <- sent
		}
		_, _ = io.WriteString(w, `{"choices": [{"text": "a", "message": {"content": "a"}, "finish_reason": "stop"}]}`)
	}))
	defer server.Close()
	cfg.URL, cfg.Model, cfg.NoStream, cfg.AllowEOS = server.URL, "m", true, true
	cfg.Workload = loadgen.Dataset{Path: datasetFile(t, row)}
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatalf("%s: %v", row, err)
	}
	if err := json.Unmarshal(<-bodies, &body); err != nil || body["model"] != "m" {
		t.Fatalf("%s: sent %v: %v", row, body, err)
	}
	for name, usual := range map[string]any{"model": "m", "stream": false, "temperature": 0.0, "max_tokens": 1024.0} {
		if body[name] == usual {
			delete(body, name)
		}
	}
	for _, warning := range res.Warnings {
		if warning.Code == "dataset_unsent" {
			_, unsent, _ = strings.Cut(strings.ReplaceAll(warning.Message, " in 1 of 1 entries", ""), ": ")
		}
	}
	return body, unsent
}

func TestDatasetShapes(t *testing.T) {
	expand := strings.NewReplacer(
		"ASK", `{"role": "user", "content": "q"}`, "SYSTEM", `{"role": "system", "content": "s"}`,
		"ANSWER", `{"role": "assistant", "content": "12345678"}`,
		"TOOLS", `[{"type": "function", "function": {"name": "paint", "parameters": {"type": "object"}}}]`,
		"CALL", `{"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}, {"role": "tool", "tool_call_id": "1", "content": "r"}`,
		"LOOK", `{"role": "user", "content": [{"type": "text", "text": "q"}, {"type": "image_url", "image_url": {"url": "data:,a"}}]}`,
	).Replace
	const chat, completions = loadgen.Chat, loadgen.Completions
	for name, test := range map[string]struct {
		api               loadgen.API
		row, body, unsent string
	}{
		"recorded answer":  {chat, `"messages": [ASK, ANSWER, ASK, ANSWER]`, `"messages": [ASK, ANSWER, ASK], "max_tokens": 2`, ""},
		"continued answer": {chat, `"messages": [ASK, ANSWER], "continue_final_message": true`, `"messages": [ASK, ANSWER], "continue_final_message": true`, ""},
		"tools":            {chat, `"messages": [ASK, CALL], "tools": TOOLS`, `"messages": [ASK, CALL], "tools": TOOLS`, ""},
		"tools as text":    {chat, `"prompt": "q", "tools": "[{\"name\": \"paint\", \"parameters\": {\"type\": \"object\"}}]"`, `"messages": [ASK], "tools": TOOLS`, ""},
		"image part":       {chat, `"messages": [LOOK]`, `"messages": [LOOK]`, ""},
		"image column":     {chat, `"text": "q", "image": "data:,a"`, `"messages": [LOOK]`, ""},
		"image file":       {completions, `"prompt": "q", "image_files": ["a.png"], "audio": "a.wav"`, `"prompt": "q"`, `"audio", "images"`},
		"no chat":          {completions, `"messages": [LOOK], "tools": TOOLS, "top_p": 0.5`, `"prompt": "q", "top_p": 0.5`, `"content that is not text", "tools"`},
		"OpenAI batch": {chat, `"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "x", "messages": [ASK], "max_completion_tokens": 5, "own": 1}`,
			`"messages": [ASK], "max_tokens": 5, "own": 1`, `"model"`},
		"Responses":        {chat, `"body": {"instructions": "s", "input": [ASK], "max_output_tokens": 5}`, `"messages": [SYSTEM, ASK], "max_tokens": 5`, ""},
		"vLLM":             {completions, `"prompt": "q", "output_len": 5`, `"prompt": "q", "max_tokens": 5`, ""},
		"Alpaca":           {completions, `"instruction": "a", "input": "b", "output": "blue", "text": "a b blue"`, `"prompt": "a\n\nb", "max_tokens": 1`, ""},
		"Dolly":            {completions, `"Instruction": "a", "Context": "", "Response": "blue", "Category": "qa"`, `"prompt": "a", "max_tokens": 1`, ""},
		"OpenOrca":         {chat, `"id": 1, "system_prompt": "s", "question": "q"`, `"messages": [SYSTEM, ASK]`, ""},
		"MMLU":             {completions, `"question": "q", "subject": "art", "choices": ["a"], "answer": 0`, `"prompt": "q"`, `"choices"`},
		"MT-Bench":         {chat, `"question_id": 1, "category": "writing", "turns": ["q", "more"]`, `"messages": [ASK]`, `"turns after the first"`},
		"system column":    {chat, `"system": "s", "conversations": [{"from": "human", "value": "q"}]`, `"messages": [SYSTEM, ASK]`, ""},
		"system turn":      {completions, `"conversations": [SYSTEM, ANSWER, ASK, ANSWER, ASK]`, `"prompt": "q", "max_tokens": 2`, `"system"`},
		"TRL":              {chat, `"prompt": [SYSTEM, ASK], "completion": [ANSWER]`, `"messages": [SYSTEM, ASK]`, ""},
		"SGLang custom":    {completions, `"conversations": [{"content": "q"}, {"content": "blue"}]`, `"prompt": "q", "max_tokens": 1`, ""},
		"SGLang generate":  {completions, `"text": "q", "sampling_params": {"max_new_tokens": 5, "stop": "1"}`, `"prompt": "q", "max_tokens": 5, "stop": "1"`, ""},
		"aiperf":           {completions, `"texts": [{"name": "a", "contents": ["q"]}], "output_length": 5, "extra": {"own": 1}, "delay": 9`, `"prompt": "q", "max_tokens": 5, "own": 1`, `"delay"`},
		"aiperf turns":     {chat, `"session_id": "a", "turns": [{"text": "q", "output_length": 5}, {"text": "b"}]`, `"messages": [ASK], "max_tokens": 5`, `"session_id", "turns after the first"`},
		"aiperf roles":     {chat, `"turns": [{"role": "user", "text": "q", "output_length": 5}]`, `"messages": [ASK], "max_tokens": 5`, ""},
		"Arena-Hard":       {chat, `"question_id": "a", "turns": [{"content": "q"}]`, `"messages": [ASK]`, ""},
		"UltraChat":        {chat, `"prompt": "q", "prompt_id": "a", "messages": [ASK, ANSWER]`, `"messages": [ASK], "max_tokens": 2`, ""},
		"not a number":     {completions, `"prompt": "q", "top_p": "n/a", "top_k": "5"`, `"prompt": "q", "top_k": 5`, `"top_p"`},
		"trtllm-bench":     {completions, `"task_id": 0, "prompt": null, "input_ids": [1, 2], "output_tokens": 5`, `"prompt": [1, 2], "max_tokens": 5`, ""},
		"TensorRT-LLM":     {completions, `"input": {"messages": [{"role": "system", "content": ""}, ASK], "max_tokens": 5, "num_tokens": 1}`, `"prompt": "q", "max_tokens": 5`, ""},
		"messages as text": {chat, `"messages": "[{\"role\": \"user\", \"content\": \"q\"}]"`, `"messages": [ASK]`, ""},
	} {
		body, unsent := sendRow(t, loadgen.Config{API: test.api}, expand("{"+test.row+"}"))
		if diff := jsontext.Diff(body, json.RawMessage(expand("{"+test.body+"}"))); diff != nil || unsent != test.unsent {
			t.Errorf("%s: the body differs in %q, and %s is not sent", name, diff, unsent)
		}
	}
}

func TestDatasetWarmupKeepsImages(t *testing.T) {
	body, _ := sendRow(t, loadgen.Config{API: loadgen.Chat, Warmup: 1}, `{"prompt": "q", "image": "data:,a"}`)
	if sent, _ := json.Marshal(body); !strings.Contains(string(sent), "(Warm-up.)") || !strings.Contains(string(sent), "data:,a") {
		t.Errorf("sent %s", sent)
	}
}

func TestDatasetDoesNotCountWhatToolsLengthen(t *testing.T) {
	path := datasetFile(t, `{"prompt": "q", "tools": [{"type": "function"}]}`, `{"prompt": "q", "top_p": 1}`)
	requests, err := dryRun(t, loadgen.Config{API: loadgen.Chat, Workload: loadgen.Dataset{Path: path, Tokenizer: smallTokenizer(t)}})
	if err != nil || requests[0].InputTokens != 0 || requests[1].InputTokens == 0 {
		t.Errorf("got %+v and %v", requests, err)
	}
}
