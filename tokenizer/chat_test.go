package tokenizer_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

var hello = []tokenizer.Message{{Role: "user", Content: "hi"}}

func TestChatFindsTheTemplate(t *testing.T) {
	const config = "tokenizer_config.json"
	for want, given := range map[string]fileSet{
		"string":    {config: `{"chat_template":"string"}`, "chat_template.json": `{"chat_template":"no"}`},
		"listed":    {config: `{"chat_template":[{"name":"tool_use","template":"no"},{"name":"default","template":"listed"}]}`},
		"jinja":     {config: `{"chat_template":"no"}`, "chat_template.jinja": "jinja\r\n"},
		"processor": {config: `{"chat_template":null}`, "chat_template.json": `{"chat_template":"processor"}`},
		"<s>hi</s>": {
			config:                    `{"bos_token":{"content":"<s>"},"add_bos_token":true}`,
			"special_tokens_map.json": `{"eos_token":"</s>"}`,
			"chat_template.jinja":     "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}{{ pad_token }}",
		},
	} {
		given["tokenizer.json"] = letters(t, ``, ``)
		if got, err := load(t, given.write(t)).Chat(hello, tokenizer.ChatOptions{}); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestChatPassesArguments(t *testing.T) {
	got, err := load(t, fixture.Tokenizer(t)).Chat(hello, tokenizer.ChatOptions{Args: map[string]any{"enable_thinking": false}})
	if want := "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n<think></think>"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestBrokenTemplateSpoilsOnlyChat(t *testing.T) {
	tok := load(t, fileSet{"tokenizer.json": letters(t, ``, ``), "chat_template.jinja": "{% if"}.write(t))
	if _, err := tok.Chat(hello, tokenizer.ChatOptions{}); err == nil || errors.Is(err, tokenizer.ErrNoTemplate) {
		t.Errorf("got the error %v", err)
	}
}

func TestDeepSeekV4IsChosenByItsTokens(t *testing.T) {
	v3 := []string{"<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<think>", "</think>"}
	if _, err := loadJSON(t, letters(t, added(t, v3...), ``)).Chat(hello, tokenizer.ChatOptions{}); !errors.Is(err, tokenizer.ErrNoTemplate) {
		t.Errorf("with the tokens of V3: %v", err)
	}
	got, err := loadJSON(t, letters(t, added(t, append(v3, "<｜latest_reminder｜>")...), ``)).Chat(hello, tokenizer.ChatOptions{})
	if want := "<｜begin▁of▁sentence｜><｜User｜>hi<｜Assistant｜><think>"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestDeepSeekV4(t *testing.T) {
	tok := load(t, fixture.Tokenizer(t))
	short := strings.NewReplacer("<｜begin▁of▁sentence｜>", "^", "<｜end▁of▁sentence｜>", "$", "<｜User｜>", "U:", "<｜Assistant｜>", "A:")
	for _, tc := range []struct {
		roles string
		args  map[string]any
		want  string
	}{
		{"system user assistant user", nil, "^0U:1A:</think>2$U:3A:<think>"},
		{"user assistant", nil, "^U:0A:<think></think>1$"},
		{"user user tool", nil, "^U:0\n\n1\n\n<tool_result>2</tool_result>A:<think>"},
		{"developer user", nil, "^U:1A:<think>"},
		{"developer user", map[string]any{"thinking_mode": "chat"}, "^U:0U:1A:</think>"},
		{"user", map[string]any{"thinking": false}, "^U:0A:</think>"},
		{"user", map[string]any{"enable_thinking": false}, "^U:0A:</think>"},
	} {
		var messages []tokenizer.Message
		for i, role := range strings.Fields(tc.roles) {
			messages = append(messages, tokenizer.Message{Role: role, Content: string(rune('0' + i))})
		}
		got, err := tok.Chat(messages, tokenizer.ChatOptions{Format: tokenizer.DeepSeekV4, Args: tc.args})
		if got = short.Replace(got); got != tc.want || err != nil {
			t.Errorf("%s with %v: got %q and %v, want %q", tc.roles, tc.args, got, err, tc.want)
		}
	}
}

func TestChatNamesWhatIsWrong(t *testing.T) {
	tok := load(t, fixture.Tokenizer(t))
	for want, opts := range map[string]tokenizer.ChatOptions{
		"not both":             {Template: "x", Format: tokenizer.DeepSeekV4},
		`unknown format "v5"`:  {Format: "v5"},
		`argument "f"`:         {Args: map[string]any{"f": t.Name}},
		"roles must alternate": {Template: "{{ raise_exception('roles must alternate') }}"},
		"thinking_mode is 3":   {Format: tokenizer.DeepSeekV4, Args: map[string]any{"thinking_mode": 3}},
		"reasoning_effort":     {Format: tokenizer.DeepSeekV4, Args: map[string]any{"reasoning_effort": "max"}},
	} {
		if _, err := tok.Chat(hello, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %q, want one with %q", err, want)
		}
	}
}
