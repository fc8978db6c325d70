package agentx

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A server is the aggregate's server_metrics: each engine's metrics under common names.
type server struct {
	metrics metrics
	adapter string

	cache, kv, offload, bySource object
	prompt, generated            float64
	completed                    int
	sources                      []object
}

func unknowns(keys string) object {
	o := object{}
	for key := range strings.FieldsSeq(keys) {
		o[key] = unknown
	}
	return o
}

func summarize(m metrics, framework string, res *loadgen.Result) *server {
	s := &server{
		metrics: m, adapter: "none", prompt: unknown, generated: unknown, completed: res.Completed, sources: []object{},
		cache: unknowns(`gpu_cache_hit_rate cpu_cache_hit_rate external_cache_hit_rate overall_cache_hit_rate
			prefix_cache_hits prefix_cache_queries external_prefix_cache_hits external_prefix_cache_queries
			frontend_cache_hit_rate router_kv_hit_rate router_shared_cache_hit_rate frontend_cached_tokens frontend_input_tokens`),
		kv: unknowns("gpu_usage_pct gpu_total_tokens cpu_usage_pct cpu_used_tokens cpu_total_tokens"),
		offload: unknowns(`bytes_gpu_to_cpu bytes_cpu_to_gpu time_gpu_to_cpu time_cpu_to_gpu
			bandwidth_gpu_to_cpu_bytes_per_second bandwidth_cpu_to_gpu_bytes_per_second`),
		bySource: unknowns("gpu_cache_hit cpu_or_external_cache_hit computed"),
	}
	s.cache["cached_tokens_by_source"], s.bySource["raw"] = breakdown{}, breakdown{}
	switch {
	case len(m) == 0:
	case strings.HasPrefix(strings.ToLower(framework), "dynamo") || m.hasPrefix("dynamo_"):
		s.readDynamo()
	case m.hasPrefix("atom:") || m.hasPrefix("atom_"):
		s.readAtom()
	case m.hasPrefix("sglang:"):
		s.readSGLang()
	case m.hasPrefix("vllm:"):
		s.readVLLM()
	}
	if res.Completed > 0 {
		s.prompt, s.generated = firstKnown(s.prompt, float64(res.InputTokens)), firstKnown(s.generated, float64(res.OutputTokens))
	}
	return s
}

func (s *server) object() object {
	return object{
		"present": len(s.metrics) > 0, "adapter": s.adapter, "metric_count": len(s.metrics),
		"cache": s.cache, "kv_cache": s.kv, "kv_offload": s.offload, "sources": s.sources,
		"tokens": object{
			"prompt_total": math.Round(s.prompt), "generation_total": math.Round(s.generated),
			"requests_completed": s.completed, "prompt_by_source": s.bySource,
		},
	}
}

func (s *server) setHitRates(gpu, external, overall float64) {
	s.cache["gpu_cache_hit_rate"], s.cache["overall_cache_hit_rate"] = gpu, overall
	s.cache["cpu_cache_hit_rate"], s.cache["external_cache_hit_rate"] = external, external
}

// setHits stores one pair of counters, and returns its rate.
func (s *server) setHits(prefix string, hits, queries float64) float64 {
	s.cache[prefix+"prefix_cache_hits"], s.cache[prefix+"prefix_cache_queries"] = hits, queries
	return ratio(hits, queries)
}

func vllmUsage(m metrics) float64 {
	return fraction(m.peak("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"))
}

func (s *server) readVLLM() {
	m := s.metrics
	s.adapter, s.prompt, s.generated = "vllm", m.sum("vllm:prompt_tokens"), m.sum("vllm:generation_tokens")
	gpu := s.setHits("", m.sum("vllm:prefix_cache_hits"), m.sum("vllm:prefix_cache_queries"))
	external := s.setHits("external_", m.sum("vllm:external_prefix_cache_hits"), m.sum("vllm:external_prefix_cache_queries"))
	s.setHitRates(gpu, external, gpu)
	if sources := m.by("vllm:prompt_tokens_by_source", "source"); len(sources) > 0 {
		local, moved, total := sources.get("local_cache_hit"), sources.get("external_kv_transfer"), sources.total()
		overall := ratio(firstKnown(local, 0)+firstKnown(moved, 0), total)
		s.setHitRates(firstKnown(ratio(local, total), gpu), firstKnown(ratio(moved, total), external), overall)
		s.bySource = object{"gpu_cache_hit": local, "cpu_or_external_cache_hit": moved, "computed": sources.get("local_compute"), "raw": sources}
	}
	s.kv["gpu_usage_pct"], s.kv["cpu_usage_pct"] = vllmUsage(m), fraction(m.peak("vllm:cpu_kv_cache_usage_perc"))
	for _, way := range []string{"gpu_to_cpu", "cpu_to_gpu"} {
		bytes, took := m.sum("vllm:kv_offload_bytes_"+way), m.sum("vllm:kv_offload_time_"+way)
		s.offload["bytes_"+way], s.offload["time_"+way] = bytes, took
		s.offload["bandwidth_"+way+"_bytes_per_second"] = ratio(bytes, took)
	}
	s.readEngines()
}

// readEngines lists each vLLM engine by itself.
func (s *server) readEngines() {
	ids := map[string]bool{}
	for name := range strings.FieldsSeq("prompt_tokens generation_tokens prefix_cache_hits prefix_cache_queries kv_cache_usage_perc prompt_tokens_by_source") {
		for _, one := range s.metrics["vllm:"+name] {
			ids[one.engine()] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		m := s.metrics.where(func(one series) bool { return one.engine() == id })
		role, _, _ := strings.Cut(id, "|")
		s.sources = append(s.sources, object{
			"id": id, "role": role, "prompt_tokens": m.sum("vllm:prompt_tokens"), "generation_tokens": m.sum("vllm:generation_tokens"),
			"prefix_cache_hit_rate":  ratio(m.sum("vllm:prefix_cache_hits"), m.sum("vllm:prefix_cache_queries")),
			"gpu_kv_cache_usage_pct": vllmUsage(m),
		})
	}
}

var roles = map[string]string{"prefill": "prefill", "backend": "decode", "decode": "decode", "frontend": "router", "router": "router"}

func (s series) engine() string {
	id := cmp.Or(roles[cmp.Or(s.Labels["dynamo_component"], s.Labels["component"])], "combined") + "|" + s.URL
	for _, label := range []string{"worker_id", "dp_rank", "engine"} {
		if value, ok := s.Labels[label]; ok {
			id += "|" + label + "=" + value
		}
	}
	return id
}

func (s *server) readDynamo() {
	s.readVLLM()
	m := s.metrics
	cached, input := m.sum("dynamo_frontend_cached_tokens"), m.sum("dynamo_frontend_input_sequence_tokens")
	shared := fraction(m.mean("dynamo_component_router_shared_cache_hit_rate"))
	s.adapter, s.prompt, s.generated = "dynamo-vllm", firstKnown(input, s.prompt), firstKnown(m.sum("dynamo_frontend_output_tokens"), s.generated)
	s.kv["gpu_usage_pct"] = firstKnown(vllmUsage(m), fraction(m.peak("dynamo_component_gpu_cache_usage_percent")))
	maps.Copy(s.cache, object{
		"frontend_cached_tokens": cached, "frontend_input_tokens": input, "frontend_cache_hit_rate": ratio(cached, input),
		"router_kv_hit_rate": fraction(m.mean("dynamo_component_router_kv_hit_rate")), "router_shared_cache_hit_rate": shared,
	})
}

func (s *server) readSGLang() {
	m := s.metrics
	s.adapter, s.prompt, s.generated = "sglang", m.sum("sglang:prompt_tokens"), m.sum("sglang:generation_tokens")
	cached := m.by("sglang:cached_tokens", "cache_source")
	device, host := cached.get("device"), cached.get("host")
	overall := firstKnown(ratio(cached.total(), s.prompt), fraction(m.mean("sglang:cache_hit_rate")))
	s.setHitRates(ratio(device, s.prompt), ratio(host, s.prompt), overall)
	s.cache["cached_tokens_by_source"] = cached
	used, total := m.peak("sglang:hicache_host_used_tokens"), m.peak("sglang:hicache_host_total_tokens")
	s.kv = object{
		"gpu_usage_pct": fraction(m.peak("sglang:token_usage")), "gpu_total_tokens": math.Round(m.sum("sglang:max_total_num_tokens")),
		"cpu_usage_pct": ratio(used, total), "cpu_used_tokens": used, "cpu_total_tokens": total,
	}
	computed := m.by("sglang:realtime_tokens", "mode").get("prefill_compute")
	s.bySource = object{"gpu_cache_hit": device, "cpu_or_external_cache_hit": host, "computed": computed, "raw": cached}
}

func (s *server) readAtom() {
	sum := func(name string) float64 {
		return s.metrics.sum("atom:"+name, "atom_"+name, "atom:"+name+"_total", "atom_"+name+"_total")
	}
	s.adapter, s.prompt, s.generated = "atom", sum("prompt_tokens"), sum("generation_tokens")
	queries := sum("prefix_cache_full_tokens")
	admitted := s.setHits("", sum("prefix_cache_cached_tokens"), queries) // includes what LMCache loaded
	s.setHitRates(admitted, s.setHits("external_", sum("lmcache_loaded_tokens"), queries), admitted)
	s.kv["gpu_usage_pct"] = fraction(s.metrics.peak("atom:kv_cache_usage_ratio", "atom_kv_cache_usage_ratio"))
}
