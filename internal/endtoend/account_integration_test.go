//go:build integration

package endtoend

import (
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// An account is a server's counters, each summed over its labels. It is read with none of loadgen's code.
type account map[string]float64

var sampleLine = regexp.MustCompile(`(?m)^([\w:]+)(?:\{.*\})? +(\S+)`)

func readAccount(t testing.TB, server fixture.Server) account {
	t.Helper()
	sums := account{}
	for _, page := range server.MetricsURLs {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Close = true
		if server.APIKey != "" && request.URL.Scheme+"://"+request.URL.Host == origin.FindString(server.URL) {
			request.Header.Set("Authorization", "Bearer "+server.APIKey)
		}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		if err != nil || reply.StatusCode != http.StatusOK {
			t.Fatalf("%s answered %s (%v): name the server's Prometheus pages in LOADGEN_TEST_METRICS", page, reply.Status, err)
		}
		for _, match := range sampleLine.FindAllStringSubmatch(string(body), -1) {
			value, _ := strconv.ParseFloat(match[2], 64)
			sums[match[1]] += value
		}
	}
	return sums
}

var origin = regexp.MustCompile(`^\w+://[^/?]+`)

// A quantity is something that both loadgen and a server count.
type quantity struct {
	name     string
	ours     func(*loadgen.Result) int64
	counters []string
}

// Servers count their first tokens in these histograms, in seconds.
var ttftHistograms = []string{
	"vllm:time_to_first_token_seconds", "sglang:time_to_first_token_seconds", "trtllm_time_to_first_token_seconds",
	"dynamo_frontend_time_to_first_token_seconds", gatewayTTFT,
}

// This one leaves out the gateway's own work, so it is only a lower bound.
const gatewayTTFT = "litellm_llm_api_time_to_first_token_metric"

var quantities = []quantity{
	{"requests", func(r *loadgen.Result) int64 { return int64(r.Completed) }, []string{
		"vllm:request_success_total", "sglang:num_requests_total", "trtllm_request_success_total",
		"dynamo_frontend_requests_total", "smg_router_requests_total", "litellm_requests_metric_total",
	}},
	{"input", func(r *loadgen.Result) int64 { return r.InputTokens }, []string{
		"vllm:prompt_tokens_total", "sglang:prompt_tokens_total", "trtllm_prompt_tokens_total",
		"dynamo_frontend_input_sequence_tokens_sum", "litellm_input_tokens_metric_total",
	}},
	{"output", func(r *loadgen.Result) int64 { return r.OutputTokens }, []string{
		"vllm:generation_tokens_total", "sglang:generation_tokens_total", "trtllm_generation_tokens_total",
		"dynamo_frontend_output_sequence_tokens_sum", // its output_tokens_total misses completions tokens that have no text
		"litellm_output_tokens_metric_total", "llamacpp:tokens_predicted_total",
	}},
	{"cached", cachedTokens, []string{
		"vllm:prefix_cache_hits_total", "sglang:cached_tokens_total", "trtllm_prompt_cached_tokens_total",
		"dynamo_frontend_cached_tokens_sum", "litellm_input_cached_tokens_metric_total", "llamacpp:prompt_tokens_cached_total",
	}},
	{"uncached", func(r *loadgen.Result) int64 { return r.InputTokens - cachedTokens(r) }, []string{"llamacpp:prompt_tokens_total"}},
}

// cachedTokens goes by the figure, which comes from the metrics if the replies do not tell.
func cachedTokens(r *loadgen.Result) int64 {
	rate, _ := r.Figure("cache_hit_rate")
	return int64(rate*float64(r.InputTokens) + 0.5)
}

// since returns the counters' growth.
func (a account) since(before account) account {
	growth := maps.Clone(a)
	for name := range growth {
		growth[name] -= before[name]
	}
	return growth
}

// settle reads the account until check finds no fault in its growth, since a server may count a
// request some time after its reply.
func settle(t testing.TB, server fixture.Server, before account, check func(growth account) []string) account {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		growth := readAccount(t, server).since(before)
		faults := check(growth)
		if faults == nil {
			return growth
		}
		if time.Now().After(deadline) {
			t.Fatalf("%q; does another client use the server?", faults)
		}
	}
}
