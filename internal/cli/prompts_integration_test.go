//go:build integration

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// A printedPrompt is a line of `loadgen prompts`, and the case that it belongs to.
type printedPrompt struct {
	Prompt      string `json:"prompt"`
	InputTokens int    `json:"input_tokens"`
	Rendered    bool   `json:"rendered"`
	from        string
}

func TestIntegrationPythonCountsWhatPromptsPrints(t *testing.T) {
	// The length of each family's template; 0 if it has none.
	for family, template := range map[string]int{
		"cl100k": 0, "deepseek-v4": 4, "gpt-oss": 67, "kimi-k2": 16, "metaspace-derived": 0,
		"minimax-rebuilt": 22, "mistral-nemo": 3, "phi3": 3, "qwen3": 8, "qwen3.5-derived": 10,
	} {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			dir := fixture.Shared(t, "data", "tokenizers", family)
			tok, err := tokenizer.Load(dir)
			if err != nil {
				t.Fatal(err)
			}
			prompts := promptsFrom(t, tok, loadgen.Completions, false, 1, 131072)
			if template > 0 {
				prompts = slices.Concat(prompts,
					promptsFrom(t, tok, loadgen.Completions, true, template, 131072),
					promptsFrom(t, tok, loadgen.Chat, false, template, 8192))
				tooShort := loadgen.Synthetic{Tokenizer: tok, ISL: template - 1, ChatTemplate: true}
				if _, err := tooShort.Prepare(t.Context(), loadgen.Setup{}); err == nil || !strings.Contains(err.Error(), fmt.Sprint("template takes ", template)) {
					t.Errorf("an ISL below the template gave %v", err)
				}
			}
			bos, _ := tok.Affixes()
			for i, answer := range countInPython(t, dir, prompts) {
				if got := int(answer.Get("count").Int()); got != prompts[i].InputTokens {
					t.Errorf("%s: Python counts %d tokens, not %d, in %.200q", prompts[i].from, got, prompts[i].InputTokens, prompts[i].Prompt)
				}
				if second := answer.Get("first.1"); second.Exists() && slices.Contains(bos, int(second.Int())) {
					t.Errorf("%s: two BOS in %.50q", prompts[i].from, prompts[i].Prompt)
				}
			}
		})
	}
}

// promptsFrom prints the shortest prompts, the longest, and many of the lengths between.
func promptsFrom(t *testing.T, tok *tokenizer.Tokenizer, api loadgen.API, render bool, shortest, longest int) (prompts []printedPrompt) {
	t.Helper()
	for _, shape := range []struct {
		loadgen.Synthetic
		requests int
	}{
		{loadgen.Synthetic{ISL: shortest}, 50},
		{loadgen.Synthetic{ISL: shortest + 10, RangeRatio: 0.001}, 300},
		{loadgen.Synthetic{ISL: 1024, RangeRatio: 0.5, PrefixLen: 100, Prefixes: 3}, 4},
		{loadgen.Synthetic{ISL: longest}, 1},
	} {
		shape.Tokenizer, shape.ChatTemplate = tok, render
		from := fmt.Sprintf("ISL %d on %s, rendered %v", shape.ISL, api, render)
		var out bytes.Buffer
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		cmd.SetOut(&out)
		if err := printPrompts(cmd, loadgen.Config{API: api, Workload: shape.Synthetic, Requests: shape.requests, Salt: "test"}); err != nil {
			t.Fatalf("%s: %v", from, err)
		}
		for line := range bytes.Lines(out.Bytes()) {
			p := printedPrompt{from: from, Rendered: api == loadgen.Chat}
			err := json.Unmarshal(line, &p)
			if err == nil && p.Rendered {
				p.Prompt, err = tok.Chat([]tokenizer.Message{{Role: "user", Content: p.Prompt}}, tokenizer.ChatOptions{})
			}
			if err != nil || shape.RangeRatio == 0 && p.InputTokens != shape.ISL {
				t.Fatalf("%s: %d tokens, %v", from, p.InputTokens, err)
			}
			prompts = append(prompts, p)
		}
	}
	return prompts
}

func countInPython(t *testing.T, dir string, prompts []printedPrompt) []gjson.Result {
	t.Helper()
	var lines bytes.Buffer
	for _, p := range prompts {
		_ = json.NewEncoder(&lines).Encode(p)
	}
	python := exec.CommandContext(t.Context(), fixture.Python(t), "testdata/count_tokens.py", dir)
	python.Stdin, python.Stderr = &lines, t.Output()
	out, err := python.Output()
	var answers []gjson.Result
	for line := range bytes.Lines(out) {
		answers = append(answers, gjson.ParseBytes(line))
	}
	if err != nil || len(answers) != len(prompts) {
		t.Fatalf("%d answers for %d prompts: %v", len(answers), len(prompts), err)
	}
	return answers
}

func TestIntegrationLlamaCountsExactlyTheISL(t *testing.T) {
	url, local := fixture.Llama(t), fixture.LlamaTokenizer(t)
	for _, tokenizerFlag := range []string{local, "server"} {
		for _, flags := range []string{
			"--isl 1024", "--isl 1", "--isl 200 --chat-template", "--isl 200 --token-ids --chat-template",
			"--isl 200 --api chat", `--isl 200 --api chat --chat-template-kwargs {"enable_thinking":false}`,
		} {
			t.Run(filepath.Base(tokenizerFlag)+" "+flags, func(t *testing.T) {
				dir := t.TempDir()
				args := append([]string{
					"run", "--url", url, "--tokenizer", tokenizerFlag, "--osl", "4", "--concurrency", "2", "--requests", "4",
					"--out", filepath.Join(dir, "result.json"), "--records", filepath.Join(dir, "records.jsonl"),
				}, strings.Fields(flags)...)
				var output bytes.Buffer
				if status := execute(t.Context(), args, &output, &output); status != exitOK {
					t.Fatalf("exit status %d:\n%s", status, &output)
				}
				records, _ := os.ReadFile(filepath.Join(dir, "records.jsonl"))
				want := strings.Repeat(fmt.Sprintf(",[%s,4]", strings.Fields(flags)[1]), 4)
				if got := gjson.GetBytes(records, "..#.[input_tokens,output_tokens]").Raw; got != "["+want[1:]+"]" {
					t.Errorf("the server counted %s", got)
				}
				for _, code := range []string{"no_usage", "isl_mismatch", "short_output", "no_tokenizer", "prefix_cache_hit"} {
					if strings.Contains(output.String(), code) {
						t.Errorf("warned of %s:\n%s", code, &output)
					}
				}
			})
		}
	}
}
