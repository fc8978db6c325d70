package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// metrics renders the Prometheus page, with each dialect's names and only the figures that it has.
func (s *Server) metrics(string) (string, *refusal) {
	p := page{families: map[string]string{}}
	for i, e := range s.workers.engines {
		p.labels = "{model_name=" + labelValue(cmp.Or(s.opts.Model, DefaultModel)) + "}"
		if s.opts.Workers > 1 {
			p.labels = p.labelsWith(fmt.Sprintf(`engine="%d"`, i))
		} else if s.opts.Dialect == LlamaCpp {
			p.labels = ""
		}
		map[Dialect]func(snapshot, *Options){
			VLLM: p.vllm, SGLang: p.sglang, TRTLLM: p.trtllm, Dynamo: p.dynamo, LlamaCpp: p.llamaCpp,
		}[s.opts.Dialect](e.snapshot(), &s.opts)
	}
	return p.String(), nil
}

func (p *page) dynamo(now snapshot, _ *Options) {
	p.gauge("dynamo_frontend_inflight_requests", float64(now.running+now.queued))
	p.gauge("dynamo_frontend_queued_requests", float64(now.queued))
	p.gauge("dynamo_frontend_model_kv_cache_block_size", blockTokens)
	p.histogram("dynamo_frontend_input_sequence_tokens", float64(now.promptTokens), now.requests)
	p.histogram("dynamo_frontend_cached_tokens", float64(now.cachedTokens), now.requests)
	p.histogram("dynamo_frontend_time_to_first_token_seconds", now.firstTokenTime.Seconds(), now.firstTokens)
	p.counter("dynamo_frontend_output_tokens_total", now.outputTokens)
}

func (p *page) llamaCpp(now snapshot, _ *Options) {
	p.gauge("llamacpp:requests_processing", float64(now.running))
	p.gauge("llamacpp:requests_deferred", float64(now.queued))
	p.counter("llamacpp:prompt_tokens_total", now.promptTokens-now.cachedTokens)
	p.counter("llamacpp:tokens_predicted_total", now.outputTokens)
	p.add("llamacpp:prompt_seconds_total", "counter", "", max(now.firstTokenTime-now.queueTime, 0).Seconds())
}

func (p *page) vllm(now snapshot, opts *Options) {
	p.gauge("vllm:num_requests_running", float64(now.running))
	p.gauge("vllm:num_requests_waiting", float64(now.queued))
	p.gauge("vllm:kv_cache_usage_perc", now.kvUsage)
	p.counter("vllm:prefix_cache_queries_total", now.promptTokens)
	p.counter("vllm:prefix_cache_hits_total", now.cachedTokens)
	p.counter("vllm:prompt_tokens_total", now.promptTokens)
	p.counter("vllm:generation_tokens_total", now.outputTokens)
	p.counter("vllm:num_preemptions_total", now.preemptions)
	p.histogram("vllm:time_to_first_token_seconds", now.firstTokenTime.Seconds(), now.firstTokens)
	p.histogram("vllm:request_queue_time_seconds", now.queueTime.Seconds(), now.requests)
	p.histogram("vllm:inter_token_latency_seconds", now.decodeTime.Seconds(), now.decodeSteps)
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
	p.histogram("sglang:time_to_first_token_seconds", now.firstTokenTime.Seconds(), now.firstTokens)
	p.histogram("sglang:queue_time_seconds", now.queueTime.Seconds(), now.requests)
	p.histogram("sglang:inter_token_latency_seconds", now.decodeTime.Seconds(), now.decodeTokens)
	// Its counters are missing until their first use.
	used := func(name string, value int) {
		if value > 0 {
			p.counter(name, value)
		}
	}
	used("sglang:num_retracted_requests_total", now.preemptions)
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
	p.histogram("trtllm_time_to_first_token_seconds", now.firstTokenTime.Seconds(), now.firstTokens)
	p.histogram("trtllm_request_queue_time_seconds", now.queueTime.Seconds(), now.requests)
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
	labels   string
	families map[string]string // the lines of each, which must stand together
}

func (p *page) String() string { return strings.Join(slices.Sorted(maps.Values(p.families)), "") }

func (p *page) add(name, kind, suffix string, value float64) {
	labels := p.labels
	if suffix == "_bucket" {
		labels = p.labelsWith(`le="+Inf"`)
	}
	p.families[name] = cmp.Or(p.families[name], "# TYPE "+name+" "+kind+"\n") +
		name + suffix + labels + " " + strconv.FormatFloat(value, 'f', -1, 64) + "\n"
}

func (p *page) gauge(name string, value float64) { p.add(name, "gauge", "", value) }
func (p *page) counter(name string, value int)   { p.add(name, "counter", "", float64(value)) }

func (p *page) histogram(name string, sum float64, count int) {
	p.add(name, "histogram", "_bucket", float64(count))
	p.add(name, "histogram", "_sum", sum)
	p.add(name, "histogram", "_count", float64(count))
}

func (p *page) labelsWith(label string) string {
	return strings.TrimSuffix(p.labels, "}") + "," + label + "}"
}

func labelValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}
