package sim

import (
	"cmp"
	"fmt"
	"strings"
)

// metrics renders the Prometheus page, with each dialect's names and only the figures that it has.
func (s *Server) metrics(string) (string, *refusal) {
	now := s.engine.snapshot()
	p := page{labels: "{model_name=" + labelValue(cmp.Or(s.opts.Model, DefaultModel)) + "}"}
	switch s.opts.Dialect {
	case VLLM:
		p.vllm(now, &s.opts)
	case SGLang:
		p.sglang(now, &s.opts)
	case TRTLLM:
		p.trtllm(now, &s.opts)
	case Dynamo:
		p.gauge("dynamo_frontend_inflight_requests", float64(now.running+now.queued))
		p.gauge("dynamo_frontend_queued_requests", float64(now.queued))
		p.gauge("dynamo_frontend_model_kv_cache_block_size", blockTokens)
		p.histogram("dynamo_frontend_input_sequence_tokens", now.promptTokens, now.requests)
		p.histogram("dynamo_frontend_cached_tokens", now.cachedTokens, now.requests)
		p.counter("dynamo_frontend_output_tokens_total", now.outputTokens)
	case LlamaCpp:
		p.labels = ""
		p.gauge("llamacpp:requests_processing", float64(now.running))
		p.gauge("llamacpp:requests_deferred", float64(now.queued))
		p.counter("llamacpp:prompt_tokens_total", now.promptTokens-now.cachedTokens)
		p.counter("llamacpp:tokens_predicted_total", now.outputTokens)
	}
	return p.String(), nil
}

func (p *page) vllm(now snapshot, opts *Options) {
	p.gauge("vllm:num_requests_running", float64(now.running))
	p.gauge("vllm:num_requests_waiting", float64(now.queued))
	p.gauge("vllm:kv_cache_usage_perc", now.kvUsage)
	p.counter("vllm:prefix_cache_queries_total", now.promptTokens)
	p.counter("vllm:prefix_cache_hits_total", now.cachedTokens)
	p.counter("vllm:prompt_tokens_total", now.promptTokens)
	p.counter("vllm:generation_tokens_total", now.outputTokens)
	p.counter("vllm:num_preemptions_total", 0)
	if opts.AcceptLength > 0 {
		p.counter("vllm:spec_decode_num_drafts_total", now.decodeSteps)
		p.counter("vllm:spec_decode_num_draft_tokens_total", now.decodeSteps*opts.draftTokens())
		p.counter("vllm:spec_decode_num_accepted_tokens_total", now.decodeTokens-now.decodeSteps)
	}
	p.labels = p.labelsWith(fmt.Sprintf(`block_size="%d"`, blockTokens))
	p.gauge("vllm:cache_config_info", 1)
}

func (p *page) sglang(now snapshot, opts *Options) {
	p.gauge("sglang:num_running_reqs", float64(now.running))
	p.gauge("sglang:num_queue_reqs", float64(now.queued))
	p.gauge("sglang:token_usage", now.kvUsage)
	p.gauge("sglang:page_size", blockTokens)
	p.gauge("sglang:cache_hit_rate", float64(now.cachedTokens)/float64(max(1, now.promptTokens)))
	p.gauge("sglang:spec_accept_length", opts.AcceptLength)
	// Its counters are missing until their first use.
	used := func(name string, value int) {
		if value > 0 {
			p.counter(name, value)
		}
	}
	used("sglang:prompt_tokens_total", now.promptTokens)
	used("sglang:generation_tokens_total", now.outputTokens)
	if opts.AcceptLength > 0 {
		used("sglang:spec_verify_calls_total", now.decodeSteps)
	}
	p.labels = p.labelsWith(`cache_source="device"`)
	used("sglang:cached_tokens_total", now.cachedTokens)
}

func (p *page) trtllm(now snapshot, opts *Options) {
	p.gauge("trtllm_num_requests_running", float64(now.running))
	p.gauge("trtllm_num_requests_waiting", float64(now.queued))
	p.gauge("trtllm_kv_cache_utilization", now.kvUsage)
	p.gauge("trtllm_kv_cache_tokens_per_block", blockTokens)
	p.counter("trtllm_prompt_tokens_total", now.promptTokens)
	p.counter("trtllm_prompt_cached_tokens_total", now.cachedTokens)
	if opts.AcceptLength > 0 {
		p.gauge("trtllm_spec_decode_acceptance_length", opts.AcceptLength)
		p.counter("trtllm_spec_decode_num_draft_tokens_total", now.decodeSteps*opts.draftTokens())
		p.counter("trtllm_spec_decode_num_accepted_tokens_total", now.decodeTokens-now.decodeSteps)
	}
}

// draftTokens is how many tokens a speculative step proposes: enough for the acceptance length.
func (o *Options) draftTokens() int { return int(o.AcceptLength) }

// A page is Prometheus text. Each series gets the labels that are set when it is added.
type page struct {
	strings.Builder
	labels string
}

func (p *page) gauge(name string, value float64) {
	fmt.Fprintf(p, "# TYPE %s gauge\n%[1]s%s %g\n", name, p.labels, value)
}

func (p *page) counter(name string, value int) {
	fmt.Fprintf(p, "# TYPE %s counter\n%[1]s%s %d\n", name, p.labels, value)
}

func (p *page) histogram(name string, sum, count int) {
	fmt.Fprintf(p, "# TYPE %s histogram\n%[1]s_bucket%s %d\n", name, p.labelsWith(`le="+Inf"`), count)
	fmt.Fprintf(p, "%s_sum%s %d\n%[1]s_count%[2]s %[4]d\n", name, p.labels, sum, count)
}

func (p *page) labelsWith(label string) string {
	return strings.TrimSuffix(p.labels, "}") + "," + label + "}"
}

func labelValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}
