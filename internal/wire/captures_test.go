package wire

import (
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestCapturesAtEverySplit(t *testing.T) {
	for _, c := range []replyCase{
		succeeds("llamacpp/completions", "", outcome{Finish: "length", Events: 8, Usage: Usage{4, 8, 0, -1}}),
		succeeds("llamacpp/chat", "", outcome{Finish: "length", Events: 8, Usage: Usage{12, 8, 0, -1}}),
		succeeds("llamacpp/context-full", "", outcome{Finish: "length", Events: 6, Usage: Usage{16378, 6, 0, -1}}),
		fails("llamacpp/overflow-completions", "", KindContextOverflow, "exceeds the available context size"),
		fails("llamacpp/overflow-chat", "", KindContextOverflow, "exceeds the available context size"),
		succeeds("vllm/chat", "", outcome{Finish: "length", Events: 6, Usage: Usage{34, 8, 0, -1}}),
		succeeds("dynamo/chat", "", outcome{Finish: "length", Events: 8, Usage: Usage{34, 8, 0, -1}}),
		succeeds("dynamo/completions", "", outcome{Finish: "length", Events: 8, Usage: Usage{4, 8, 0, -1}}),
		succeeds("smg/chat", "", outcome{Finish: "length", Events: 8, Usage: Usage{12, 8, 0, -1}}),
		succeeds("litellm/chat", "", outcome{Finish: "length", Events: 8, Usage: Usage{12, 8, 0, 0}}),
		succeeds("litellm/completions", "", outcome{Finish: "length", Events: 8, Usage: Usage{4, 8, 0, 0}}),
		fails("vllm/overflow-chat", "", KindContextOverflow, "maximum context length"),
		fails("vllm/overflow-max-tokens", "", KindContextOverflow, "max_model_len"),
		fails("dynamo/overflow-budget", "", KindContextOverflow, `"limit":2048,"actual":2101`),
		fails("dynamo/overflow-chat", "", KindStreamError, "Internal server error"),
		fails("smg/overflow-chat", "", KindContextOverflow, "context size"),
		fails("litellm/overflow-chat", "", KindContextOverflow, "context size"),
		fails("litellm/backend-down", "", KindHTTPStatus, "Cannot connect"),
		fails("llamacpp/invalid-utf8-chat", "", KindStreamError, "Failed to parse"),
	} {
		t.Run(c.name, func(t *testing.T) {
			raw := fixture.Capture(t, c.name)
			c.check(t, checkSplits(t, true, raw))
			onEachPath(t, func(t *testing.T, path readPath) {
				c.check(t, do(t, serve(t, path, answering(raw)).client(t), smallRequest))
			})
		})
	}
}
