package cli

import (
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/golden"
	"infersweep/internal/result"
	"infersweep/internal/sim"
	"infersweep/internal/testenv"
	"infersweep/internal/trace"
)

// replaySim is a fast simulator with an endless prefix cache.
func replaySim(t *testing.T, draft sim.Speculation) string {
	t.Helper()
	server := httptest.NewServer(sim.Handler(t.Context(), sim.Config{
		Model: "tern", MaxModelLen: 1 << 20, MaxSequences: 64, MaxBatchedTokens: 8192, PrefixTokens: sim.Endless, Speculation: draft,
		Profile: sim.Profile{Chip: sim.Chips[0], TensorParallel: 1, Parameters: 1e8},
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// replayTrace is one conversation without pauses, which gains so many blocks at each turn.
func replayTrace(id string, turns, blocks, blockSize int) string {
	var ids, requests []string
	for turn := range turns {
		for range blocks {
			ids = append(ids, fmt.Sprint(len(ids)))
		}
		requests = append(requests, fmt.Sprintf(`{"type":"n","model":"m","t":%d,"api_time":1,"in":%d,"out":4,"hash_ids":[%s]}`, turn, len(ids)*blockSize, strings.Join(ids, ",")))
	}
	return fmt.Sprintf(`{"id":%q,"models":[],"block_size":%d,"hash_id_scope":"local","requests":[%s]}`+"\n", id, blockSize, strings.Join(requests, ","))
}

func TestReplayMeetsTheTheoreticalHitRate(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"a.json": replayTrace("a", 9, 20, 64), "b.json": replayTrace("b", 4, 50, 64)})
	args := []string{"replay", dir, "--base-url", replaySim(t, sim.Speculation{Tokens: 3, Acceptance: 2}), "--model", "tern", "--plays", "4", "--concurrency", "2", "--gpus", "2", "--result-dir", out}
	if report := invoke(t, args...).expect(t, exitDone, "simulated", "non-standard").stdout; !strings.Contains(report, "% in theory") {
		t.Error(report)
	}
	var got result.Replay
	readJSON(t, filepath.Join(out, "aggregate.json"), &got)
	ideal, measured, through := *got.Requests.Cache.Theoretical, *got.Server.Cache.Overall, got.Requests.Throughput
	if got.Successful != 26 || math.Abs(float64(ideal-measured)) > 0.01 || got.Acceptance == nil || math.Abs(float64(through.Total.PerSecond/through.PerGPU["total_tput_tps"]-2)) > 1e-6 {
		t.Errorf("the server hit %v of an ideal %v in %+v", measured, ideal, got)
	}
	invoke(t, args...).expect(t, exitNotRun, "records of another replay")
}

func TestReplayDryRunAndRefusals(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"a.jsonl": replayTrace("a", 2, 1, 64), "b.jsonl": replayTrace("b", 1, 1, 64) + replayTrace("c", 1, 1, 0)})
	var profiles []struct {
		Requests int
		HitRate  float64 `json:"theoretical_cache_hit_rate"`
	}
	planDecode(t, strings.NewReader(invoke(t, "replay", filepath.Join(dir, "a.jsonl"), "--dry-run", "--format", "json").expect(t, exitDone).stdout), &profiles)
	if fmt.Sprint(profiles) != "[{2 0.333333}]" {
		t.Errorf("the profiles are %v", profiles)
	}
	if out := invoke(t, "replay", trace.Builtin, "--dry-run").expect(t, exitDone); !strings.Contains(out.stdout, "all 24") {
		t.Error(out.stdout)
	}
	invoke(t, "replay", dir, "--model", "m").expect(t, exitFindings, "b.jsonl:2", "block_size")
	invoke(t, "replay", dir).expect(t, exitUsage, "--model")
	invoke(t, "replay", dir, "--dry-run", "--extra-inputs", "stream:false").expect(t, exitUsage, "stream")
}

const replayRecipe = `
benchmark:
  type: custom
  command: bash /infmax-workspace/benchmarks/srt_agentic.sh
  env: {DURATION: "1", AIPERF_WARMUP_REQUESTS_PER_LANE: "1", AIPERF_HTTP_TCP_USER_TIMEOUT: "9"}`

func TestRunReplaysOnAFreshServerForEachPoint(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {args: {parameters: 0.1}}}"+replayRecipe, "1, 2")
	testenv.WriteFiles(t, p.root, map[string]string{"t.json": replayTrace("a", 9, 2, 64)})
	flags := []string{"--traces", filepath.Join(p.root, "t.json")}
	expectCounts(t, p.run(exitDone, flags, "no use for AIPERF_HTTP_TCP_USER_TIMEOUT"), "2 measured 0 reused 0 failed 0 skipped 2 starts")
	var aggregate result.Replay
	readJSON(t, p.files("agg_*conc1*.json")[0], &aggregate)
	slowTail := float64(aggregate.Requests.Latency["full_response_intvty"]["p90"])
	for _, point := range p.curves()[0].Points {
		if point.Conc == 1 && math.Abs(point.X-slowTail) > 0.01 {
			t.Errorf("the point lies at %v, and its p90 is %v", point.X, slowTail)
		}
	}
	if p.concs() != "[1 2]" || aggregate.Server.Adapter != "vllm" || len(aggregate.Server.Sources) != 1 || len(p.files("profile_export.jsonl")) != 2 {
		t.Errorf("concurrencies %s, aggregate %+v", p.concs(), aggregate)
	}

	expectCounts(t, p.run(exitDone, flags), "0 measured 2 reused 0 failed 0 skipped 0 starts")
	testenv.WriteFiles(t, p.root, map[string]string{"t.json": replayTrace("a", 8, 2, 64)})
	expectCounts(t, p.run(exitDone, append(flags, "--conc", "1", "--repeat", "2")), "2 measured 0 reused 0 failed 0 skipped 2 starts")
	invoke(t, p.args(append([]string{"run", "--profile", "--conc", "1"}, flags...)...)...).expect(t, exitFindings, "not a replay")
	testenv.WriteFiles(t, p.root, map[string]string{"t.json": "{}"})
	invoke(t, p.args(append([]string{"run"}, flags...)...)...).expect(t, exitFindings, "t.json:1")
}

func TestARehearsalKeepsTheRecipesReplaySettings(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {}}"+replayRecipe, "1")
	testenv.WriteFiles(t, p.root, map[string]string{"t.json": replayTrace("a", 9, 2, 64)})
	flags := []string{"--engine", "sim", "--traces", filepath.Join(p.root, "t.json")}
	invoke(t, p.args(append([]string{"run", "--dry-run"}, flags...)...)...).expect(t, exitDone, "no use for AIPERF_HTTP_TCP_USER_TIMEOUT")
	if !t.Failed() { // without the recipe's DURATION it would take an hour
		expectCounts(t, p.run(exitDone, flags), "1 measured 0 reused 0 failed 0 skipped 1 starts")
	}
}

func TestRunReadsTheAggregateOfAnotherClient(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {}}\nbenchmark: {type: custom, command: 'cp \"$INFMAX_CONTAINER_WORKSPACE/made.json\" \"$RESULT_DIR\"'}", "3")
	master, _ := os.ReadFile(filepath.Join(p.root, "configs/test-master.yaml"))
	testenv.WriteFiles(t, p.root, map[string]string{
		"configs/test-master.yaml": strings.NewReplacer("fixed-seq-len:\n      - isl: 64\n        osl: 16\n       ", "agentic-coding:\n      -", "tp: 1,", "tp: 1, kv-offloading: none,", "runner: local", "runner: cluster:local").Replace(string(master)),
		"made.json": `{"scenario_type": "agentic-coding", "conc": 3, "kv_offload_backend": "name", "num_requests_successful": 5, "request_metrics":
			{"latency": {"intvty": {"p90": 7}}, "throughput": {"duration_seconds": 9, "total": {"tokens_per_second": 800}}}}`,
	})
	p.run(exitDone, nil)
	if point := p.curves()[0].Points[0]; point.X != 7 || point.Y != 800 || !p.results()[0].Marks.Has(result.MarkImported) {
		t.Errorf("got %+v", point)
	}
	invoke(t, p.args("run", "--fast")...).expect(t, exitFindings, "a load client of its own")
}

func TestReplayCompletesOnLlamaServer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "llama-server")
	p := newRunProject(t, testenv.TinyGGUF(t), `engine: llama.cpp
roles:
  agg:
    args: {parallel: 2, ctx-size: 1024, threads: 1, chat-template: chatml, offline: true}`+replayRecipe, "2")
	testenv.WriteFiles(t, p.root, map[string]string{"t.jsonl": replayTrace("a", 6, 2, 8) + replayTrace("too long", 2, 200, 8)})
	p.run(exitDone, []string{"--traces", filepath.Join(p.root, "t.jsonl"), "--duration", "2"}, "too long for the server")
	var aggregate result.Replay
	readJSON(t, p.files("agg_*.json")[0], &aggregate)
	if aggregate.Successful == 0 || aggregate.Overflows == 0 || aggregate.Accounting.Errors > 0 || aggregate.Requests.Tokens["output_actual"]["mean"] != 4 {
		t.Errorf("got %+v", aggregate)
	}
}

func TestGoldenMeasureAddsToACurve(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	testenv.WriteFiles(t, root, map[string]string{
		"p.jsonl":                     "\uFEFF" + `{"prompt": "a"}` + "\r\n" + `{"turns": ["b"], "category": "coding"}` + "\n" + `{"turns": ["c"], "category": "math"}`,
		"bad.jsonl":                   `{"prompt": "a"}` + "\n{}",
		golden.Dir + "/tern_mtp.yaml": "# by hand\ntern:\n  thinking_on:\n    5: 3.10\n",
	})
	file := filepath.Join(root, golden.Dir, "tern_mtp.yaml")
	measure := func(url string, more ...string) outcome {
		return invoke(t, append([]string{"golden", "measure", "--base-url", url, "--model", "tern", "--max-tokens", "600", "--prompts", filepath.Join(root, "p.jsonl"), "--output", file}, more...)...)
	}
	url := replaySim(t, sim.Speculation{Tokens: 3, Acceptance: 2.5})
	measure(url).expect(t, exitDone, "of 2 prompts")
	measure(url, "--key", "other").expect(t, exitFindings, `curves of "tern"`)
	measure(url, "--draft-tokens", "2").expect(t, exitFindings, "drafts 3 tokens")
	measure(url, "--prompts", filepath.Join(root, "bad.jsonl")).expect(t, exitFindings, "bad.jsonl:2")
	measure(replaySim(t, sim.Speculation{}), "--max-tokens", "2").expect(t, exitFindings, "no speculative step")

	curves, findings := golden.Load(os.DirFS(root), "tern")
	text, _ := os.ReadFile(file)
	if len(curves) != 2 || findings != nil || !strings.HasPrefix(string(text), "# by hand\ntern:\n  thinking_on:\n    3: 2.") || curves[0].Lengths[5] != 3.1 || math.Abs(curves[1].Lengths[3]-2.5) > 0.2 {
		t.Errorf("%v in\n%s", findings, text)
	}
}
