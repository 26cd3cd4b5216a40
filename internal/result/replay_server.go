package result

// ServerMetrics is what the server's own counters say of a replay's measured
// time. A figure that it does not give is nil. Rates and usages are from 0 to 1.
type ServerMetrics struct {
	Present bool         `json:"present"`
	Adapter string       `json:"adapter"`
	Count   int          `json:"metric_count"`
	Cache   ServerCache  `json:"cache"`
	KV      KVCache      `json:"kv_cache"`
	Offload KVTraffic    `json:"kv_offload"`
	Tokens  ServerTokens `json:"tokens"`
	Sources []Source     `json:"sources"`
}

// ServerCache is the prefix cache's hit rates, and the counts behind them.
type ServerCache struct {
	GPU             *Figure           `json:"gpu_cache_hit_rate"`
	CPU             *Figure           `json:"cpu_cache_hit_rate"`
	External        *Figure           `json:"external_cache_hit_rate"`
	Overall         *Figure           `json:"overall_cache_hit_rate"`
	Hits            *Figure           `json:"prefix_cache_hits"`
	Queries         *Figure           `json:"prefix_cache_queries"`
	ExternalHits    *Figure           `json:"external_prefix_cache_hits"`
	ExternalQueries *Figure           `json:"external_prefix_cache_queries"`
	BySource        map[string]Figure `json:"cached_tokens_by_source"`
	Frontend        *Figure           `json:"frontend_cache_hit_rate"`
	RouterKV        *Figure           `json:"router_kv_hit_rate"`
	RouterShared    *Figure           `json:"router_shared_cache_hit_rate"`
	FrontendCached  *Figure           `json:"frontend_cached_tokens"`
	FrontendInput   *Figure           `json:"frontend_input_tokens"`
}

// KVCache is the KV cache's size and peak use.
type KVCache struct {
	GPUUsage  *Figure `json:"gpu_usage_pct"`
	GPUTokens *Figure `json:"gpu_total_tokens"`
	CPUUsage  *Figure `json:"cpu_usage_pct"`
	CPUUsed   *Figure `json:"cpu_used_tokens"`
	CPUTokens *Figure `json:"cpu_total_tokens"`
}

// KVTraffic is what moved out of the GPUs and back in.
type KVTraffic struct {
	BytesOut     *Figure `json:"bytes_gpu_to_cpu"`
	BytesIn      *Figure `json:"bytes_cpu_to_gpu"`
	TimeOut      *Figure `json:"time_gpu_to_cpu"`
	TimeIn       *Figure `json:"time_cpu_to_gpu"`
	BandwidthOut *Figure `json:"bandwidth_gpu_to_cpu_bytes_per_second"`
	BandwidthIn  *Figure `json:"bandwidth_cpu_to_gpu_bytes_per_second"`
}

// ServerTokens is the tokens that the server handled.
type ServerTokens struct {
	Prompt     *Figure `json:"prompt_total"`
	Generation *Figure `json:"generation_total"`
	Completed  int     `json:"requests_completed"`
	BySource   struct {
		GPU      *Figure           `json:"gpu_cache_hit"`
		External *Figure           `json:"cpu_or_external_cache_hit"`
		Computed *Figure           `json:"computed"`
		Raw      map[string]Figure `json:"raw"`
	} `json:"prompt_by_source"`
}

// Source is one worker's share.
type Source struct {
	ID         string  `json:"id"`
	Role       string  `json:"role"`
	Prompt     *Figure `json:"prompt_tokens"`
	Generation *Figure `json:"generation_tokens"`
	HitRate    *Figure `json:"prefix_cache_hit_rate"`
	Usage      *Figure `json:"gpu_kv_cache_usage_pct"`
}
