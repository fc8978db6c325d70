package scrape_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goloadgen/go-loadgen/internal/scrape"
)

func TestEachEngineCountsOnce(t *testing.T) {
	for labels, want := range map[string]int{
		`{tp_rank="0"} 2;{tp_rank="1"} 2;{tp_rank="7"} 2`:                                                            2,
		`{tp_rank="0",moe_ep_rank="0"} 0;{tp_rank="1",moe_ep_rank="1"} 3`:                                            3,
		`{pp_rank="0"} 4;{pp_rank="1"} 3`:                                                                            4,
		`{dp_rank="0",tp_rank="0"} 2;{dp_rank="0",tp_rank="1"} 2;{dp_rank="1",tp_rank="2"} 3`:                        5,
		`{engine_type="prefill",tp_rank="0"} 1;{engine_type="decode",tp_rank="0"} 6`:                                 7,
		`{priority="",tp_rank="0"} 4;{priority="1",tp_rank="0"} 4;{priority="",tp_rank="1"} 4;{priority="2"} 1`:      4,
		`{dp_rank="0"} 4;{dp_rank="0",priority="1"} 4;{dp_rank="1",priority="1"} 1;{dp_rank="1",priority="high"} 2 `: 7,
	} {
		page := strings.ReplaceAll(";"+labels, ";", "\nsglang:num_running_reqs")
		if got := follow(t, page, page, page).Running; got == nil || got.Max != float64(want) {
			t.Errorf("%s: got %+v, want %d", labels, got, want)
		}
	}
}

func TestCountersAddUp(t *testing.T) {
	type row = []any
	for name, test := range map[string]struct {
		pages []string
		want  string
	}{
		"every rank counts each retraction": {
			pages(`sglang:num_retracted_requests_total{dp_rank="0",tp_rank="0"} %v;sglang:num_retracted_requests_total{dp_rank="0",tp_rank="1"} %v;`+
				`sglang:num_retracted_requests_total{dp_rank="1",tp_rank="2"} %v`, row{10, 90, 5}, row{13, 92, 6}),
			"{preemptions:4}",
		},
		"an empty priority is no total": {
			pages(`sglang:prompt_tokens_total{priority=""} %v;sglang:prompt_tokens_total{priority="1"} %[1]v;`+
				`sglang:cached_tokens_total{cache_source="host"} %v;sglang:cached_tokens_total{cache_source="device"} %[2]v;sglang:cache_hit_rate 1`,
				row{0, 0}, row{4, 1}, row{40, 10}),
			"{prefix_hit_rate:0.25}",
		},
		"SGLang's hit gauge, with no counters": {
			pages("sglang:cache_hit_rate %v", row{1}, row{0.25}, row{0.75}, row{1}), "{prefix_hit_rate:0.5}",
		},
		"llama.cpp leaves cached tokens out of its total": {
			pages("llamacpp:prompt_tokens_cached_total %v;llamacpp:prompt_tokens_total %v;"+
				"llamacpp:spec_decode_num_accepted_tokens_total %v;llamacpp:spec_decode_num_drafts_total %v", row{5, 5, 0, 0}, row{80, 30, 15, 10}),
			"{prefix_hit_rate:0.75,accept_length:2.5}",
		},
		"an older llama.cpp": {pages("llamacpp:prompt_tokens_total %v;llamacpp:spec_decode_num_drafts_total 0", row{5}, row{30}), "{}"},
	} {
		if got := figures(t, follow(t, test.pages...)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestReplicasThatAnswerInTurnGiveNoFigures(t *testing.T) {
	const counter, other = "vllm:num_preemptions_total ", "vllm:num_preemptions_total 0\nvllm:generation_tokens_total "
	for name, test := range map[string]struct{ prefix, values string }{
		"the younger first":        {counter, "0 500 0 500"},
		"the older first":          {counter, "500 0 500"},
		"both at work":             {counter, "100 900 120 930 140"},
		"one glimpse of the older": {counter, "7 7 500 8 8"},
		"three":                    {counter, "900 500 100"},
		"another counter shows it": {other, "100 900 120"},
		"each has its own label":   {`vllm:num_preemptions_total{pod=`, `"a"}5 "b"}500 "a"}5`},
		"only its age shows it":    {counter + "0\nprocess_start_time_seconds ", "2000 2000 1000"},
	} {
		var shown []string
		for value := range strings.FieldsSeq(test.values) {
			shown = append(shown, "vllm:num_requests_running 1\n"+test.prefix+strings.Replace(value, "}", "} ", 1))
		}
		summary := follow(t, shown...)
		if got := figures(t, summary); got != "{}" || !strings.Contains(fmt.Sprint(summary.Notes), "name each replica's own page") {
			t.Errorf("%s: got %s, with the notes %q", name, got, summary.Notes)
		}
	}
}

func TestReplicasShowInARunTooShortToSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		s := scrape.Start(t.Context(), []string{"http://a/metrics"}, func(context.Context, string) ([]byte, error) {
			calls++
			return fmt.Append(nil, "vllm:num_preemptions_total ", 500*(calls%2)), nil
		}, time.Second)
		s.MarkAndWait()
		if got := figures(t, s.Stop()); got != "{}" {
			t.Errorf("got %s", got)
		}
	})
}

func TestPagesAddUpUnlessTheyAreOne(t *testing.T) {
	for second, want := range map[string]float64{"http://b/metrics": 6, "http://a/two/metrics": 6, "http://a/prometheus/metrics": 3} {
		synctest.Test(t, func(t *testing.T) {
			s := scrape.Start(t.Context(), []string{"http://a/metrics", second}, func(context.Context, string) ([]byte, error) {
				return []byte(`sglang:num_running_reqs{tp_rank="0"} 3`), nil
			}, time.Second)
			time.Sleep(1500 * time.Millisecond)
			if got := s.Stop().Running.Max; got != want {
				t.Errorf("with %s: %v running, want %v", second, got, want)
			}
		})
	}
}

func TestBlockSize(t *testing.T) {
	for page, want := range map[string]int{
		`vllm:cache_config_info{block_size="128",prefix_match_unit="None"} 1`: 128,
		`vllm:cache_config_info{block_size="1024",prefix_match_unit="32"} 1`:  32,
		`sglang:cache_config_info{page_size="64"} 1`:                          64,
		"sglang:page_size 16\ndynamo_frontend_model_kv_cache_block_size 64":   16,
		"sglang:page_size -1": 0,
	} {
		s := scrape.Start(t.Context(), []string{"http://a"}, func(context.Context, string) ([]byte, error) { return []byte(page), nil }, time.Hour)
		s.MarkAndWait()
		if s.Stop(); s.BlockSize() != want {
			t.Errorf("%s: got %d, want %d", page, s.BlockSize(), want)
		}
	}
}
