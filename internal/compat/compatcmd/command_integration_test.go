//go:build integration

package compatcmd

import (
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestIntegrationCompatAgainstLlamaCpp(t *testing.T) {
	url := fixture.Llama(t)
	for _, client := range []string{
		"inferencex --num-warmups 1",
		"inferencex --backend openai-chat --endpoint /v1/chat/completions",
		"trtllm --random-ids --non-streaming",
		"vllm --num-warmups 1 --backend openai-chat --endpoint /v1/chat/completions",
	} {
		var run compatRun
		run.against(t.Context(), t, url, client+" --num-prompts 4 --max-concurrency 2 --ignore-eos"+smallCompat)
		if tokens := run.file("r.json").Get("total_output_tokens").Int(); run.err != nil || tokens != 16 {
			t.Errorf("%s: error %v, %d tokens: %s", client, run.err, tokens, run.stderr)
		}
	}
}

func TestIntegrationTRTLLMRunsTheMiniMaxCases(t *testing.T) {
	runHarnessCases(t, [][3]int{{128, 128}, {500, 2000}, {2000, 500}, {8000, 1000}, {8000, 1000, 256}}...)
}
