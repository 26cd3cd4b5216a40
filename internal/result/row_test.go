package result

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

func pointLabels() Labels {
	return Labels{
		Config: "wren-fp8-k1-sim", ModelPrefix: "wren", Hardware: "k1", Cluster: "lab", Framework: "sim", Precision: "fp8",
		SpecDecoding: "none", Image: "sim:1", ISL: 1024, OSL: 2048, Topology: Topology{Prefill: Role{TP: 4, GPUs: 4}},
	}
}

func pointBench(completed int, marks ...Mark) *Bench {
	return &Bench{
		BenchSetup:   BenchSetup{ModelID: "acme/wren", NumPrompts: 100},
		BenchTraffic: BenchTraffic{RequestRate: RequestRate(math.Inf(1)), MaxConcurrency: new(8)},
		BenchTotals: BenchTotals{
			Completed: completed, OutputThroughput: 400, TotalTokenThroughput: 1200, StartUnix: 1.8e9, EndUnix: 1.8e9 + 0.25,
		},
		Latency: []Latency{
			{Name: LatencyTPOT, Stats: []LatencyStat{{"median", 20}, {"std", 0}}},
			{Name: LatencyITL, Zeros: []string{"median"}},
		},
		Extra: &BenchExtra{Client: "infersweep 1", Marks: marks, Failures: []FailureCount{{"http 500", 100 - completed, "out of memory"}}},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestThroughputIsDividedByEachRolesGPUs(t *testing.T) {
	labels := pointLabels()
	labels.Topology = Topology{Multinode: true, Disagg: true, Prefill: Role{TP: 2, GPUs: 2}, Decode: Role{TP: 4, Workers: 2, GPUs: 8}}
	got := must(New(labels, pointBench(100))).Metrics
	// No entry for the unmeasured ITL, nor for the inverse of a zero.
	want := Metrics{TputPerGPU: 120, OutputTputPerGPU: 50, InputTputPerGPU: 400, "median_tpot": 0.02, MedianIntvty: 50, "std_tpot": 0}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if name := labels.Topology.String(); name != "TP2 → 2×TP4" {
		t.Errorf("the topology is named %q", name)
	}
	labels.Topology = Topology{}
	if _, err := New(labels, pointBench(100)); err == nil {
		t.Error("a point without GPUs was accepted")
	}
}

func TestStatusFollowsTheLoad(t *testing.T) {
	for _, c := range []struct {
		bench  *Bench
		status Status
		reason string
	}{
		{pointBench(95), OK, ""},
		{pointBench(94), Failed, "6 of 100 requests failed: out of memory"},
		{pointBench(40, Mark{MarkPartial, "interrupted"}), Partial, "interrupted"},
	} {
		if r := must(New(pointLabels(), c.bench)); r.Status != c.status || r.Reason != c.reason {
			t.Errorf("got %s (%s), want %s (%s)", r.Status, r.Reason, c.status, c.reason)
		}
	}
}

func TestRowGivesTheResultBack(t *testing.T) {
	for name, topology := range map[string]Topology{
		"one node":            {Prefill: Role{TP: 2, PP: 2, EP: 2, DPAttention: true, GPUs: 4}},
		"replicas":            {Prefill: Role{TP: 2, Workers: 4, GPUs: 8}},
		"unknown parallelism": {Prefill: Role{GPUs: 8}},
		"nodes, one role":     {Multinode: true, Prefill: Role{TP: 16, GPUs: 16}},
		"roles on one node":   {Disagg: true, Prefill: Role{TP: 1, GPUs: 1}, Decode: Role{TP: 2, GPUs: 2}},
		"two chips":           {Multinode: true, Disagg: true, Prefill: Role{TP: 8, GPUs: 8, Hardware: "k1"}, Decode: Role{TP: 8, Workers: 2, GPUs: 16, Hardware: "k2"}},
	} {
		labels := pointLabels()
		labels.Topology, labels.Router = topology, Router{"hop", "2"}
		want := must(New(labels, pointBench(100, Mark{MarkSimulated, "sim"})))
		want.Deployment, want.Lineup, want.Commands = "d1", []string{"d1", "d2"}, []Command{{"server", "serve --x"}}
		var got Result
		if err := json.Unmarshal(must(json.Marshal(want)), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}
}

func TestPointFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "point")
	if _, err := ReadPoint(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("reading no point: %v", err)
	}
	const name = "wren_1k2k_fp8_sim_tp4-pp1-dcp1-pcp1-ep1-dpafalse_disagg-false_spec-none_conc8_k1.json"
	good, bad := pointBench(100), pointBench(3)
	for _, c := range []struct {
		result Result
		bench  *Bench
		files  string
	}{
		{must(New(pointLabels(), good)), good, "agg_" + name + " manifest.json " + name},
		{must(New(pointLabels(), bad)), bad, "manifest.json " + name},
		{NewFailed(must(New(pointLabels(), good)).Labels, "the server died"), nil, "manifest.json"},
	} {
		if err := WritePoint(dir, c.result, c.bench); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(must(fs.Glob(os.DirFS(dir), "*")), " "); got != c.files {
			t.Errorf("files %s, want %s", got, c.files)
		}
		if got := must(ReadPoint(dir)); !reflect.DeepEqual(got, c.result) {
			t.Errorf("read %+v, want %+v", got, c.result)
		}
	}
}

func TestNameStaysInItsFolder(t *testing.T) {
	labels := pointLabels()
	labels.ModelPrefix, labels.Hardware = "../../up", strings.Repeat("é/", 300)
	if name := labels.Name(); !filepath.IsLocal(name) || strings.Contains(name, "/") || len(name) > maxNameLength {
		t.Errorf("name %q", name)
	}
}

func TestDescribe(t *testing.T) {
	if m, ok := Describe("p99.9_ttft"); !ok || m.Unit != "s" || m.HigherIsBetter || m.Formula != "p99.9 over requests" {
		t.Errorf("got %+v", m)
	}
	for _, name := range []string{"std_intvty", "best_ttft", "median_mood", ""} {
		if _, ok := Describe(name); ok {
			t.Errorf("%q has a declaration", name)
		}
	}
}

// upstreamLabels reads the variables that upstream's result step takes.
func upstreamLabels(env map[string]string) Labels {
	number := func(key string) int { return must(strconv.Atoi(cmp.Or(env[key], "0"))) }
	role := func(prefix, ep, dpa string) Role {
		return Role{
			TP: number(prefix + "TP"), EP: number(prefix + ep), PP: number(prefix + "PP_SIZE"), DCP: number(prefix + "DCP_SIZE"),
			PCP: number(prefix + "PCP_SIZE"), DPAttention: env[prefix+dpa] == "true", Workers: number(prefix + "NUM_WORKERS"),
			GPUs: number(prefix + "GPUS"), Hardware: env[prefix+"HARDWARE"],
		}
	}
	l := Labels{
		Hardware: env["RUNNER_TYPE"], Framework: env["FRAMEWORK"], Precision: env["PRECISION"], SpecDecoding: env["SPEC_DECODING"],
		ISL: number("ISL"), OSL: number("OSL"), ModelPrefix: env["MODEL_PREFIX"], Image: env["IMAGE"],
		Fingerprint: env["RECIPE_FINGERPRINT"], KVTransfer: env["KV_P2P_TRANSFER"],
		Topology: Topology{
			Multinode: env["IS_MULTINODE"] == "true", Disagg: strings.EqualFold(env["DISAGG"], "true"),
			Prefill: role("PREFILL_", "EP", "DP_ATTN"), Decode: role("DECODE_", "EP", "DP_ATTN"),
		},
	}
	if !l.Topology.Multinode {
		r := role("", "EP_SIZE", "DP_ATTENTION").normal()
		r.GPUs = r.TP * r.PP * r.PCP
		l.Topology.Prefill = r
	}
	must(0, json.Unmarshal([]byte(cmp.Or(env["ROUTER_METADATA"], "null")), &l.Router))
	return l
}

func TestRowsEqualUpstreams(t *testing.T) {
	var cases []struct {
		Name     string
		Env      map[string]string
		Raw      Bench
		Expected json.RawMessage
	}
	must(0, json.Unmarshal(must(os.ReadFile(testenv.Reference(t, "cases", "results", "process_result.json"))), &cases))
	for _, c := range cases {
		var reread Result
		var want map[string]any
		must(0, errors.Join(json.Unmarshal(c.Expected, &reread), json.Unmarshal(c.Expected, &want)))
		for _, r := range []Result{must(New(upstreamLabels(c.Env), &c.Raw)), reread} {
			var got map[string]any
			must(0, json.Unmarshal(must(json.Marshal(r)), &got))
			delete(got, "infersweep")
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s:\n got %v\nwant %v", c.Name, got, want)
			}
		}
	}
}
