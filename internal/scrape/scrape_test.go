package scrape

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func follow(pages ...string) (readings Readings) {
	f := follower{Page{URL: &url.URL{Scheme: "http", Host: "w", Path: "/metrics"}}, map[string]*series{}}
	for _, page := range pages {
		f.take(strings.ReplaceAll(page, "; ", "\n"))
	}
	for _, s := range f.series {
		readings = append(readings, s)
	}
	return readings
}

func TestEngines(t *testing.T) {
	for page, want := range map[string][]string{
		`vllm:prompt_tokens_total{engine="0"} 60; vllm:prompt_tokens_total{engine="1"} 40; vllm:prefix_cache_hits_total 1; vllm:prefix_cache_queries_total 10; ` +
			`vllm:prompt_tokens_by_source_total{source="local_cache_hit"} 50; vllm:prompt_tokens_by_source_total{source="external_kv_transfer"} 30; ` +
			`vllm:prompt_tokens_by_source_total{source="local_compute"} 20; vllm:kv_cache_usage_perc{engine="1",model="a b}"} 75 1700000000; ` +
			`vllm:kv_offload_bytes_gpu_to_cpu 8; vllm:kv_offload_time_gpu_to_cpu 2; vllm:spec_decode_num_drafts_total 10; vllm:spec_decode_num_accepted_tokens_total 15`: {
			`"adapter":"vllm"`, `"gpu_cache_hit_rate":0.5,"cpu_cache_hit_rate":0.3`, `"overall_cache_hit_rate":0.8`, `"prompt_total":100,"generation_total":null`,
			`"gpu_usage_pct":0.75`, `"bandwidth_gpu_to_cpu_bytes_per_second":4`, `"id":"combined|http://w/metrics|engine=1","role":"combined","prompt_tokens":40`, `2.5]`,
		},
		`sglang:prompt_tokens_total 100; sglang:cached_tokens_total{cache_source="device"} 60; sglang:cached_tokens_total{cache_source="host"} 10; ` +
			`sglang:hicache_host_used_tokens 5; sglang:hicache_host_total_tokens 20; sglang:generation_tokens_total 32; sglang:num_requests_total 2; ` +
			`sglang:spec_verify_calls_total 10; sglang:num_requests_total{engine_type="prefill"} 2`: {
			`"gpu_cache_hit_rate":0.6,"cpu_cache_hit_rate":0.1`, `"overall_cache_hit_rate":0.7`, `"cpu_usage_pct":0.25`, `,3]`,
		},
		`trtllm_prompt_tokens_total{dynamo_component="prefill"} 100; trtllm_prompt_cached_tokens_total{dynamo_component="prefill"} 40; ` +
			`trtllm_prompt_tokens_total{dynamo_component="backend"} 100; trtllm_prompt_cached_tokens_total{dynamo_component="backend"} 100; ` +
			`trtllm_kv_cache_max_blocks 10; trtllm_kv_cache_tokens_per_block 32; dynamo_frontend_input_sequence_tokens_sum 100; dynamo_frontend_cached_tokens_sum 30; ` +
			`dynamo_component_router_kv_hit_rate_sum 1; dynamo_component_router_kv_hit_rate_count 4`: {
			`"adapter":"dynamo-trtllm"`, `"gpu_cache_hit_rate":null`, `"overall_cache_hit_rate":0.4`, `"prompt_total":100`, `"gpu_total_tokens":320`,
			`"frontend_cache_hit_rate":0.3,"router_kv_hit_rate":0.25`, `"computed":60`, `null]`,
		},
		`atom_prefix_cache_cached_tokens 9; atom:prefix_cache_full_tokens 10; atom_mtp_accepted_tokens 1; atom_mtp_decode_steps 2`: {
			`"adapter":"atom"`, `"overall_cache_hit_rate":0.9`, `1.5]`,
		},
		`llamacpp:prompt_tokens_total 5; broken{ 1; other NaN`: {`"present":true,"adapter":"none"`, `"prompt_total":null`},
	} {
		readings := follow(regexp.MustCompile(` \d+(;|$)`).ReplaceAllString(page, " 0$1"), page)
		got, err := json.Marshal([]any{readings.Metrics(), readings.Acceptance()})
		for _, part := range want {
			if !strings.Contains(string(got), part) {
				t.Errorf("no %s in %s, %v", part, got, err)
			}
		}
	}
}

func TestCountersRiseAcrossRestarts(t *testing.T) {
	readings := follow(`n_total{w="a"} 100`, `n_total{w="a"} 110; n_total{w="late"} 5`, `n_total{w="a"} 3`)
	if got := *readings.rise("n"); got != 10+5+3 {
		t.Errorf("it rose by %v", got)
	}
}

func TestWatchFindsThePageBehindJSON(t *testing.T) {
	reads := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/prometheus/metrics" {
			w.Header().Set("Content-Type", "application/json")
			return
		}
		reads++
		fmt.Fprintln(w, "trtllm_prompt_tokens_total", 7*reads)
	}))
	defer server.Close()
	page, _ := url.Parse(server.URL + "/metrics")
	stop := Watch(t.Context(), []Page{{page, server.Client()}}, time.Hour)
	if got := stop().Metrics().Tokens.Prompt; got == nil || *got != 7 {
		t.Errorf("the counter rose by %v", got)
	}
}

func TestPoolTokens(t *testing.T) {
	for log, want := range map[string]float64{
		"(EngineCore_DP0 pid=1) GPU KV cache size: 1,000 tokens\n(EngineCore_DP1 pid=2) GPU KV cache size: 2,000 tokens\n": 3000,
		"dp_size=4, tp_size=4\n[DP0 TP0] max_total_num_tokens=50, chunked\n":                                               200,
		"dp_size=1\n[TP0] max_total_num_tokens=50\n[TP1] max_total_num_tokens=50\n":                                        50,
	} {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte(log), 0o666); err != nil {
			t.Fatal(err)
		}
		if got := PoolTokens([]string{path, path + ".none"}); got == nil || float64(*got) != want {
			t.Errorf("%q gave %v", log, got)
		}
	}
}
