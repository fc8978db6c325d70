package agentx

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
)

var (
	start = time.Unix(1_800_000_000, 0)
	job   = inferencex.Job{
		Scenario: inferencex.Agentic, Model: "lab/m", Framework: "vllm", Runner: "b300", KVOffloading: "none",
		Parallelism: inferencex.Parallelism{TP: 4, PP: 1, DCP: 1, PCP: 1, EP: 1},
	}
)

// point has a warm-up request, a failure, an overflow and three successes of 11 tokens each.
func point() (*Point, *loadgen.Result) {
	var p Point
	for i := range 3 {
		tpot := 10 * time.Millisecond << i
		r := loadgen.Record{Start: start.Add(time.Duration(i) * time.Second), TTFT: 100 * time.Millisecond, TPOT: tpot, InputTokens: 1000, OutputTokens: 11}
		r.E2EL = r.TTFT + 10*tpot
		r.End = r.Start.Add(r.E2EL + 10*time.Millisecond)
		p.Add(player.Turn{Record: r, Stream: "t", Index: i, WantOutput: 12})
	}
	p.Add(player.Turn{Record: loadgen.Record{Warmup: true, TTFT: time.Hour, InputTokens: 5}})
	p.Add(player.Turn{Record: loadgen.Record{Error: loadgen.KindHTTPStatus, Status: 503, Message: "busy"}})
	p.Add(player.Turn{Record: loadgen.Record{Error: loadgen.KindContextOverflow}})
	return &p, &loadgen.Result{
		Start: start, Duration: 2510 * time.Millisecond, Completed: 3, Failed: 2, InputTokens: 3000, OutputTokens: 33,
		Settings: loadgen.Settings{Concurrency: 2, Workload: []byte(`{"dataset":"semianalysisai/cc-traces-weka-061526"}`)},
		Findings: []byte(`{"traces":7,"context_overflows":1,"blocks":30,"ideal_hit_blocks":20,"submission_valid":true}`),
	}
}

// wantValues checks pairs of a path and its JSON, written path=value.
func wantValues(t *testing.T, document any, pairs string) {
	t.Helper()
	data, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	for pair := range strings.FieldsSeq(pairs) {
		path, want, _ := strings.Cut(pair, "=")
		if got := gjson.GetBytes(data, path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestAggregate(t *testing.T) {
	p, res := point()
	row := p.Aggregate(job, res)
	wantValues(t, row, `hw="b300" conc=2 tp=4 dp_attention="false" scenario_type="agentic-coding" kv_offload_backend=null isl=
		num_requests_total=5 num_requests_successful=3 request_accounting.records_dropped_total=2
		request_accounting.error_categories={"http_status":1} dataset.loader="semianalysis_cc_traces_weka_061526"
		server_metrics.adapter="none" server_metrics.tokens.prompt_total=3000 kv_cache_pool_tokens=null`)
	wantValues(t, row["request_metrics"], `latency.ttft.p95=0.1 latency.itl.p75=0.03 latency.itl.std=0.01247
		latency.intvty.p75=33.33333 latency.intvty.std=31.18048 latency.full_response_itl.p50=0.021
		latency.e2e_norm_intvty.p50=36.66667 tokens.output_expected.mean=12 qps.samples=2 qps.mean=1
		throughput.duration_seconds=2.51 throughput.per_gpu.total_tput_tps=302.09163 cache.theoretical_cache_hit_rate=0.66667`)
}

func TestAggregateOfNothing(t *testing.T) {
	wantValues(t, new(Point).Aggregate(job, new(loadgen.Result)), `request_metrics.qps={} request_metrics.latency.intvty={}
		request_metrics.throughput={} request_metrics.cache.theoretical_cache_hit_rate=null server_metrics.tokens.prompt_total=null`)
}

func counter(name string, total float64, labels ...string) loadgen.ServerSeries {
	s := loadgen.ServerSeries{Name: name, URL: "u", Counter: true, Total: total}
	if labels != nil {
		s.Labels = map[string]string{labels[0]: labels[1]}
	}
	return s
}

func gauge(name string, peak float64) loadgen.ServerSeries {
	return loadgen.ServerSeries{Name: name, URL: "u", Avg: peak / 2, Max: peak}
}

func TestServerMetrics(t *testing.T) {
	for want, series := range map[string][]loadgen.ServerSeries{
		`adapter="vllm" cache.overall_cache_hit_rate=0.75 cache.cpu_cache_hit_rate=null kv_cache.gpu_usage_pct=0.4 sources.#=2 sources.1.prefix_cache_hit_rate=1`: {
			counter("vllm:prefix_cache_hits_total", 10, "engine", "0"), counter("vllm:prefix_cache_queries_total", 20, "engine", "0"),
			counter("vllm:prefix_cache_hits_total", 20, "engine", "1"), counter("vllm:prefix_cache_queries_total", 20, "engine", "1"),
			gauge("vllm:gpu_cache_usage_perc", 40),
		},
		`cache.gpu_cache_hit_rate=0.6 cache.external_cache_hit_rate=0.3 cache.overall_cache_hit_rate=0.9 tokens.prompt_by_source.computed=1`: {
			counter("vllm:prompt_tokens_by_source_total", 6, "source", "local_cache_hit"),
			counter("vllm:prompt_tokens_by_source_total", 3, "source", "external_kv_transfer"),
			counter("vllm:prompt_tokens_by_source_total", 1, "source", "local_compute"),
		},
		`adapter="sglang" cache.gpu_cache_hit_rate=0.5 cache.cpu_cache_hit_rate=0.25 kv_cache.gpu_total_tokens=900 tokens.generation_total=33`: {
			counter("sglang:prompt_tokens_total", 8), gauge("sglang:max_total_num_tokens", 900),
			counter("sglang:cached_tokens_total", 4, "cache_source", "device"), counter("sglang:cached_tokens_total", 2, "cache_source", "host"),
		},
		`adapter="dynamo-vllm" metric_count=2 tokens.prompt_total=50 cache.frontend_cache_hit_rate=0.2`: {
			counter("dynamo_frontend_input_sequence_tokens_sum", 50), counter("dynamo_frontend_input_sequence_tokens_count", 2),
			counter("dynamo_frontend_cached_tokens_sum", 10), counter("dynamo_frontend_cached_tokens_count", 2),
		},
		`adapter="atom" cache.overall_cache_hit_rate=0.5 cache.external_cache_hit_rate=null`: {
			counter("atom_prefix_cache_cached_tokens_total", 1), counter("atom_prefix_cache_full_tokens_total", 2),
		},
		`adapter="none" present=true tokens.prompt_total=3000`: {counter("llamacpp:prompt_tokens_total", 1)},
	} {
		p, res := point()
		res.Server.Metrics.Series = series
		wantValues(t, p.Aggregate(job, res)["server_metrics"], want)
	}
}

func TestArtifacts(t *testing.T) {
	p, res := point()
	res.Server.Metrics.Series = []loadgen.ServerSeries{counter("vllm:prompt_tokens_total", 9), gauge("=usage", 1)}
	tokens := &res.Server.Metrics.Series[0]
	tokens.Values, tokens.Times = []float64{0, 1, 9}, []time.Time{start, start.Add(time.Second), start.Add(3 * time.Second)}
	dir := t.TempDir()
	if err := p.WriteArtifacts(dir, res); err != nil {
		t.Fatal(err)
	}
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(data))
	}
	wantValues(t, json.RawMessage("["+strings.ReplaceAll(read("profile_export.jsonl"), "\n", ",")+"]"), `#=5 0.error=null
		1.metadata.request_end_ns=1800000001310000000 1.metadata.turn_index=1 1.metrics.inter_token_latency={"unit":"ms","value":20}
		3.metadata.benchmark_phase="warmup" 4.error.code=503 4.metrics={}`)
	wantValues(t, json.RawMessage(read("profile_export_aiperf.json")), `request_count.avg=3 error_request_count.avg=1
		completed_request_count.avg=4 theoretical_prefix_cache_hit.sum=20 metadata.submission_valid=true request_latency.max=500`)
	wantValues(t, json.RawMessage(read("server_metrics_export.json")), `metrics.vllm:prompt_tokens.series.0.stats={"total":9}
		metrics.vllm:prompt_tokens.series.0.timeslices.#.rate=[1,4] summary.endpoint_info.u.first_update_ns=1800000000000000000`)
	if table := read("server_metrics_export.csv"); !strings.Contains(table, "u,gauge,'=usage,null,,,,0.5,1") {
		t.Error(table)
	}
}

func TestCorpusNames(t *testing.T) {
	if dataset, _ := Dataset("semianalysis_cc_traces_weka_062126_256k"); dataset != Corpus("qwen3.5") || dataset != Corpus("dsv4")+"-256k" {
		t.Errorf("%s, %s and %s", dataset, Corpus("qwen3.5"), Corpus("dsv4"))
	}
}
