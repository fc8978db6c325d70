package scrape_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goloadgen/go-loadgen/internal/scrape"
)

// follow scrapes one page a second on a fake clock. The first page is the baseline, the last
// is read by Stop, and "!" fails.
func follow(t *testing.T, pages ...string) (summary scrape.Summary) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var next atomic.Int64
		s := scrape.Start(t.Context(), []string{"http://a/metrics"}, func(context.Context, string) ([]byte, error) {
			if page := pages[next.Add(1)-1]; page != "!" {
				return []byte(page), nil
			}
			return nil, errors.New("HTTP 500\x1b[2J")
		}, time.Second)
		time.Sleep(time.Duration(len(pages)-2)*time.Second + time.Millisecond)
		summary = s.Stop()
	})
	return summary
}

// figures gives the reduced figures as JSON.
func figures(t *testing.T, s scrape.Summary) string {
	t.Helper()
	s.URLs, s.Notes, s.Samples, s.Series = nil, nil, nil, nil
	text, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), `"`, "")
}

func pages(format string, rows ...[]any) (out []string) {
	for _, row := range rows {
		out = append(out, strings.ReplaceAll(fmt.Sprintf(format, row...), ";", "\n"))
	}
	return out
}

func TestFigures(t *testing.T) {
	type row = []any
	for name, test := range map[string]struct {
		pages []string
		want  string
	}{
		"vLLM gauges, over two engines and without the idle edges": {
			pages(`vllm:num_requests_running{engine="0"} %v;vllm:num_requests_running{engine="1"} %[1]v;vllm:num_requests_running_other 9;`+
				`vllm:num_requests_waiting %v;vllm:kv_cache_usage_perc{engine="0"} %v;vllm:kv_cache_usage_perc{engine="1"} 0.125`,
				row{0, 0, 0}, row{2, 1, 0.25}, row{4, 3, 0.75}, row{0, 0, 0}),
			"{running:{mean:6,max:8,samples:2},queued:{mean:2,max:3,samples:2},kv_usage:{mean:0.5,max:0.75,samples:2}}",
		},
		"vLLM counters": {
			pages("vllm:prefix_cache_hits_total %v;vllm:prefix_cache_queries_total %v;vllm:num_preemptions_total %v;"+
				"vllm:spec_decode_num_accepted_tokens_total %v;vllm:spec_decode_num_drafts_total %v",
				row{900, 1000, 5, 10, 10}, row{925, 1100, 7, 40, 30}),
			"{preemptions:2,prefix_hit_rate:0.25,accept_length:2.5}",
		},
		"SGLang, whose counters appear on first use": {
			[]string{"sglang:spec_accept_length 0", "sglang:spec_accept_length 9\nsglang:token_usage 0.5",
				"sglang:cached_tokens_total 10\nsglang:prompt_tokens_total 20\nsglang:generation_tokens_total 30\nsglang:spec_verify_calls_total 10"},
			"{kv_usage:{mean:0.5,max:0.5,samples:1},prefix_hit_rate:0.5,accept_length:3}",
		},
		"TensorRT-LLM's acceptance gauge": {
			pages("trtllm_spec_decode_acceptance_length %v", row{0}, row{0}, row{2}, row{3}, row{9}), "{accept_length:2.5}",
		},
		"Dynamo's frontend": {
			pages(`# TYPE dynamo_frontend_cached_tokens histogram;dynamo_frontend_cached_tokens_bucket{le="+Inf"} 1;dynamo_frontend_cached_tokens_sum %v;`+
				"dynamo_frontend_input_sequence_tokens_sum %v;dynamo_frontend_inflight_requests 7", row{0, 0}, row{1, 2}, row{3, 4}),
			"{running:{mean:7,max:7,samples:1},prefix_hit_rate:0.75}",
		},
		"a worker's figure wins over the frontend's": {
			pages("dynamo_frontend_inflight_requests 7;vllm:num_requests_running %v", row{0}, row{5}, row{0}), "{running:{mean:5,max:5,samples:1}}",
		},
		"a restart":               {pages("vllm:num_preemptions_total %v", row{10}, row{12}, row{1}, row{4}), "{preemptions:5}"},
		"no traffic has no ratio": {pages("vllm:prefix_cache_hits_total %v;vllm:prefix_cache_queries_total 9", row{1}, row{1}), "{}"},
		"a late first answer":     {[]string{"!", "vllm:num_preemptions_total 100", "vllm:num_preemptions_total 101"}, "{preemptions:1}"},
		"one answer has no total": {[]string{"vllm:num_preemptions_total 100", "!"}, "{}"},
	} {
		if got := figures(t, follow(t, test.pages...)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestBrokenPages(t *testing.T) {
	const good, read = "llamacpp:requests_processing 2\n", "{running:{mean:2,max:2,samples:1}}"
	var many strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&many, "m%d 1\n", i)
	}
	for name, test := range map[string]struct{ page, want, note string }{
		"HTML":             {"<html>\n<p>hello 1\n</html>", "{}", "not Prometheus text"},
		"JSON":             {`[{"iter":1}]`, "{}", "not Prometheus text"},
		"empty":            {"", "{}", "not Prometheus text"},
		"an error":         {"!", "{}", "no metrics: HTTP 500 [2J"},
		"too large":        {strings.Repeat("#", 17<<20), "{}", "larger than 16 MiB"},
		"bad lines":        {"# TYPE a gauge\na{b=\"c 1\nd one\n" + good + "e{", read, "skipped 3 unreadable lines"},
		"too many series":  {good + many.String(), read, "only the first 10000 series"},
		"repeated types":   {"# TYPE a gauge\n# TYPE a gauge\n# HELP a \\x\n" + good + "# EOF", read, ""},
		"a BOM and CR LF":  {"\uFEFF" + strings.TrimSpace(good) + "\r\n", read, ""},
		"not finite":       {"llamacpp:requests_deferred NaN\nvllm:kv_cache_usage_perc +Inf\n" + good, read, ""},
		"no sample so far": {"# TYPE sglang:token_usage gauge\n", "{}", ""},
	} {
		summary := follow(t, test.page, test.page, test.page)
		notes := strings.Join(summary.Notes, "; ")
		if got := figures(t, summary); got != test.want || !strings.Contains(notes, test.note) || test.note == "" && notes != "" {
			t.Errorf("%s: got %s with notes %q, want %s with %q", name, got, notes, test.want, test.note)
		}
	}
}

func TestRawSeries(t *testing.T) {
	summary := follow(t, pages(`# TYPE hits counter;hits{a="1",b="2"} %v;level %v`, []any{5, 0}, []any{6, 1}, []any{7, 3}, []any{9, 0})...)
	const want = "[{hits map[a:1 b:2] http://a/metrics true 4 0 0 [] []} {level map[] http://a/metrics false 0 2 3 [] []}]"
	if got := fmt.Sprint(summary.Series); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestALongRunKeepsFewSamplesAndItsExactMean(t *testing.T) {
	var long []string
	for i := range 3002 {
		long = append(long, fmt.Sprint("vllm:num_requests_running ", i))
	}
	summary := follow(t, long...)
	if n := len(summary.Samples); n != 375 || summary.Running.Max != 3000 || math.Abs(summary.Running.Mean-1500.5) > 1e-6 {
		t.Fatalf("kept %d samples of %+v", n, summary.Running)
	}
	for i, sample := range summary.Samples {
		if want := float64(1 + 8*i); *sample.Running != want {
			t.Fatalf("sample %d is of second %v, want %v", i, *sample.Running, want)
		}
	}
}

func TestMarkForgetsTheWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var preemptions atomic.Int64
		s := scrape.Start(t.Context(), []string{"http://a", "http://a"}, func(context.Context, string) ([]byte, error) {
			return fmt.Appendf(nil, "vllm:num_preemptions_total %d\nvllm:num_requests_waiting 1", preemptions.Load()), nil
		}, time.Second)
		time.Sleep(2500 * time.Millisecond)
		preemptions.Add(100)
		s.MarkAndWait()
		preemptions.Add(3)
		if got := figures(t, s.Stop()); got != "{preemptions:3}" {
			t.Errorf("got %s", got)
		}
	})
}

func TestAHungPageHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		var calls atomic.Int64
		s := scrape.Start(ctx, []string{"http://user:secret@a/metrics?key=secret"}, func(ctx context.Context, url string) ([]byte, error) {
			if calls.Add(1) == 1 {
				return []byte("up 1"), nil
			}
			<-ctx.Done()
			return nil, fmt.Errorf("GET %s: %w", url, ctx.Err())
		}, time.Second)
		began := time.Now()
		s.MarkAndWait()
		interrupt()
		summary := s.Stop()
		if took := time.Since(began); took != 2250*time.Millisecond {
			t.Errorf("took %v", took)
		}
		if text := fmt.Sprint(summary); strings.Contains(text, "secret") || len(summary.Notes) != 1 {
			t.Errorf("got %s", text)
		}
	})
}
