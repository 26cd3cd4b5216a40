package scrape

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"infersweep/internal/result"
)

// engine is how one family of metric names is read.
type engine struct {
	name, prefix string
	describe     func(Readings, *result.ServerMetrics)
	// drafts gives the draft tokens accepted and the steps that verified them.
	drafts func(Readings) (accepted, steps figure)
}

func (r Readings) engine() (engine, bool) {
	for _, e := range []engine{
		{"atom", "atom:", describeATOM, func(r Readings) (figure, figure) {
			return r.rise("atom:mtp_accepted_tokens"), r.rise("atom:mtp_decode_steps")
		}},
		{"sglang", "sglang:", describeSGLang, sglangDrafts},
		{"vllm", "vllm:", describeVLLM, func(r Readings) (figure, figure) {
			return r.rise("vllm:spec_decode_num_accepted_tokens"), r.rise("vllm:spec_decode_num_drafts")
		}},
		{"trtllm", "trtllm_", describeTRTLLM, func(r Readings) (figure, figure) {
			return r.rise("trtllm_spec_decode_accepted_tokens"), r.where("token_position", "0").rise("trtllm_spec_decode_drafted_tokens")
		}},
	} {
		if r.Has(e.prefix) {
			return e, true
		}
	}
	return engine{}, false
}

// drafts returns the draft tokens that the engine accepted, and the steps in which it verified any.
func (r Readings) drafts() (accepted, steps float64) {
	if e, ok := r.engine(); ok {
		if accepted, steps := e.drafts(r); accepted != nil && steps != nil {
			return float64(*accepted), float64(*steps)
		}
	}
	return 0, 0
}

// Acceptance is the mean tokens that a speculative step gave, or nil without one.
func (r Readings) Acceptance() *result.Figure {
	accepted, steps := r.drafts()
	if steps <= 0 {
		return nil
	}
	return new(result.Figure(1 + accepted/steps))
}

// Steps counts the speculative steps.
func (r Readings) Steps() int {
	_, steps := r.drafts()
	return int(steps)
}

// DraftTokens is the draft length, or 0 where the engine does not tell it. A
// request's last draft may be shorter than the others.
func (r Readings) DraftTokens() int {
	mean := ratio(r.rise("vllm:spec_decode_num_draft_tokens"), r.rise("vllm:spec_decode_num_drafts"))
	return max(int(math.Ceil(float64(*cmp.Or(mean, new(result.Figure))))), len(r.riseBy("trtllm_spec_decode_drafted_tokens", "token_position")))
}

// Metrics gives the figures of whichever engine the names show, with Dynamo's on top.
func (r Readings) Metrics() result.ServerMetrics {
	names := map[string]bool{}
	for _, s := range r {
		names[strings.TrimSuffix(strings.TrimSuffix(s.name, "_sum"), "_count")] = true
	}
	m := result.ServerMetrics{Present: len(r) > 0, Adapter: "none", Count: len(names), Sources: []result.Source{}}
	m.Cache.BySource, m.Tokens.BySource.Raw = map[string]result.Figure{}, map[string]result.Figure{}
	if e, ok := r.engine(); ok {
		m.Adapter, m.Tokens.Prompt, m.Tokens.Generation = e.name, r.rise(e.prefix+"prompt_tokens"), r.rise(e.prefix+"generation_tokens")
		e.describe(r, &m)
	}
	if r.Has("dynamo_") {
		describeDynamo(r, &m)
	}
	m.Cache.CPU = m.Cache.External
	m.Offload.BandwidthOut, m.Offload.BandwidthIn = ratio(m.Offload.BytesOut, m.Offload.TimeOut), ratio(m.Offload.BytesIn, m.Offload.TimeIn)
	return m
}

func describeVLLM(r Readings, m *result.ServerMetrics) {
	const bySource = "vllm:prompt_tokens_by_source"
	c, from, all := &m.Cache, &m.Tokens.BySource, r.rise(bySource)
	source := func(name string) figure { return r.where("source", name).rise(bySource) }
	from.GPU, from.External, from.Computed = source("local_cache_hit"), source("external_kv_transfer"), source("local_compute")
	from.Raw = r.riseBy(bySource, "source")
	c.Hits, c.Queries = r.rise("vllm:prefix_cache_hits"), r.rise("vllm:prefix_cache_queries")
	c.ExternalHits, c.ExternalQueries = r.rise("vllm:external_prefix_cache_hits"), r.rise("vllm:external_prefix_cache_queries")
	c.GPU = cmp.Or(ratio(from.GPU, all), ratio(c.Hits, c.Queries))
	c.External = cmp.Or(ratio(from.External, all), ratio(c.ExternalHits, c.ExternalQueries))
	c.Overall = cmp.Or(ratio(plus(from.GPU, from.External), all), c.GPU)

	usage := func(r Readings) figure { return share(r.peak("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc")) }
	m.KV.GPUUsage, m.KV.CPUUsage = usage(r), share(r.peak("vllm:cpu_kv_cache_usage_perc"))
	m.Offload.BytesOut, m.Offload.TimeOut = r.rise("vllm:kv_offload_bytes_gpu_to_cpu"), r.rise("vllm:kv_offload_time_gpu_to_cpu")
	m.Offload.BytesIn, m.Offload.TimeIn = r.rise("vllm:kv_offload_bytes_cpu_to_gpu"), r.rise("vllm:kv_offload_time_cpu_to_gpu")
	m.Sources = r.sources("vllm:", func(r Readings) (figure, figure) {
		return ratio(r.rise("vllm:prefix_cache_hits"), r.rise("vllm:prefix_cache_queries")), usage(r)
	})
}

func describeSGLang(r Readings, m *result.ServerMetrics) {
	const cached = "sglang:cached_tokens"
	c, from, prompt := &m.Cache, &m.Tokens.BySource, m.Tokens.Prompt
	from.GPU, from.External = r.where("cache_source", "device").rise(cached), r.where("cache_source", "host").rise(cached)
	from.Computed = r.where("mode", "prefill_compute").rise("sglang:realtime_tokens")
	c.BySource = r.riseBy(cached, "cache_source")
	from.Raw = c.BySource
	c.GPU, c.External = ratio(from.GPU, prompt), ratio(from.External, prompt)
	c.Overall = cmp.Or(ratio(r.rise(cached), prompt), share(r.mean("sglang:cache_hit_rate")))
	m.KV.GPUUsage, m.KV.GPUTokens = share(r.peak("sglang:token_usage")), r.total("sglang:max_total_num_tokens")
	m.KV.CPUUsed, m.KV.CPUTokens = r.peak("sglang:hicache_host_used_tokens"), r.peak("sglang:hicache_host_total_tokens")
	m.KV.CPUUsage = ratio(m.KV.CPUUsed, m.KV.CPUTokens)
}

// sglangDrafts counts what is generated beyond one token from each prefill and each step.
func sglangDrafts(r Readings) (accepted, steps figure) {
	r = r.keep(func(s *series) bool { return s.labels["engine_type"] != "prefill" })
	steps = r.rise("sglang:spec_verify_calls")
	return minus(minus(r.rise("sglang:generation_tokens"), r.rise("sglang:num_requests")), steps), steps
}

func describeTRTLLM(r Readings, m *result.ServerMetrics) {
	const cached, prompt = "trtllm_prompt_cached_tokens", "trtllm_prompt_tokens"
	usage := func(r Readings) figure { return share(r.peak("trtllm_kv_cache_utilization")) }
	// A decode worker counts every prompt that it is handed as cached.
	reading := r.keep(func(s *series) bool { return s.role() != "decode" })
	m.Cache.Overall = ratio(reading.rise(cached), reading.rise(prompt))
	m.Tokens.BySource.Computed = minus(reading.rise(prompt), reading.rise(cached))
	m.KV.GPUUsage, m.KV.CPUUsage = usage(r), share(r.peak("trtllm_kv_cache_host_utilization"))
	m.Offload.BytesOut, m.Offload.BytesIn = r.rise("trtllm_kv_cache_offload_bytes"), r.rise("trtllm_kv_cache_onboard_bytes")
	m.Sources = r.sources("trtllm_", func(r Readings) (figure, figure) {
		if blocks, size := r.total("trtllm_kv_cache_max_blocks"), r.peak("trtllm_kv_cache_tokens_per_block"); blocks != nil && size != nil {
			m.KV.GPUTokens = plus(m.KV.GPUTokens, new(*blocks**size))
		}
		return ratio(r.rise(cached), r.rise(prompt)), usage(r)
	})
}

func describeATOM(r Readings, m *result.ServerMetrics) {
	from, all := &m.Tokens.BySource, r.rise("atom:prefix_cache_full_tokens")
	from.GPU, from.External = r.rise("atom:prefix_cache_cached_tokens"), r.rise("atom:lmcache_loaded_tokens")
	m.Cache.GPU, m.Cache.External, m.Cache.Overall = ratio(from.GPU, all), ratio(from.External, all), ratio(from.GPU, all)
	m.KV.GPUUsage = share(r.peak("atom:kv_cache_usage_ratio"))
}

// describeDynamo prefers the frontend's totals, since both kinds of worker count a prompt.
func describeDynamo(r Readings, m *result.ServerMetrics) {
	c := &m.Cache
	m.Adapter = strings.TrimSuffix("dynamo-"+m.Adapter, "-none")
	c.FrontendCached, c.FrontendInput = r.rise("dynamo_frontend_cached_tokens"), r.rise("dynamo_frontend_input_sequence_tokens")
	c.Frontend = ratio(c.FrontendCached, c.FrontendInput)
	c.RouterKV, c.RouterShared = share(r.mean("dynamo_component_router_kv_hit_rate")), share(r.mean("dynamo_component_router_shared_cache_hit_rate"))
	m.Tokens.Prompt, m.Tokens.Generation = cmp.Or(c.FrontendInput, m.Tokens.Prompt), cmp.Or(r.rise("dynamo_frontend_output_tokens"), m.Tokens.Generation)
	m.KV.GPUUsage = cmp.Or(m.KV.GPUUsage, share(r.peak("dynamo_component_gpu_cache_usage_percent")))
}

// sources describes each worker that has an engine's metrics.
func (r Readings) sources(prefix string, cache func(Readings) (hitRate, usage figure)) []result.Source {
	workers := map[string]Readings{}
	for _, s := range r {
		if !strings.HasPrefix(s.name, prefix) {
			continue
		}
		parts := []string{s.role(), s.page}
		for _, label := range []string{"worker_id", "dp_rank", "engine"} {
			if value, ok := s.labels[label]; ok {
				parts = append(parts, label+"="+value)
			}
		}
		id := strings.Join(parts, "|")
		workers[id] = append(workers[id], s)
	}
	sources := []result.Source{}
	for _, id := range slices.Sorted(maps.Keys(workers)) {
		own := workers[id]
		source := result.Source{ID: id, Role: own[0].role(), Prompt: own.rise(prefix + "prompt_tokens"), Generation: own.rise(prefix + "generation_tokens")}
		if source.HitRate, source.Usage = cache(own); cmp.Or(source.Prompt, source.Generation, source.Usage) != nil {
			sources = append(sources, source)
		}
	}
	return sources
}

func (s *series) role() string {
	switch cmp.Or(s.labels["disaggregation_mode"], s.labels["dynamo_component"], s.labels["component"]) {
	case "prefill":
		return "prefill"
	case "backend", "decode":
		return "decode"
	case "frontend", "router":
		return "router"
	}
	return "combined"
}
