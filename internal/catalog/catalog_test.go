package catalog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/testenv"
)

const (
	head      = "image: i, model: m, model-prefix: otter, precision: fp8, framework: vllm, runner: 'cluster:z1', "
	single    = "multinode: false, "
	multi     = "multinode: true, "
	worker    = "{num-worker: 1, tp: 8, ep: 1, dp-attn: false}"
	pair      = "prefill: " + worker + ", decode: " + worker
	goodPoint = "tp: 2, conc-list: [1]"
)

func fixed(entry, point string) string {
	return "{" + head + entry + "scenarios: {fixed-seq-len: [{isl: 1, osl: 1, search-space: [{" + point + "}]}]}}\n"
}

func agentic(entry, block, point string) string {
	return "{" + head + entry + "scenarios: {agentic-coding: [{" + block + "search-space: [{conc-list: [1], " + point + "}]}]}}\n"
}

func TestEachFaultIsOneFindingAndHidesNoOtherEntry(t *testing.T) {
	const dram = "kv-offloading: dram, kv-offload-backend: {name: b}"
	for _, c := range [][2]string{
		{fixed(single, "tp: '8', conc-list: [1]"), "tp must be an integer"},
		{fixed(single, "tp: 0, conc-list: [1]"), "tp must be at least 1"},
		{fixed(single, goodPoint+", dp_attn: true"), `did you mean "dp-attn"?`},
		{fixed(single, "tp: 2, conc_list: [1]"), `did you mean "conc-list"?`},
		{fixed(single, "conc-list: [1]"), "needs tp"},
		{fixed(single, "tp: 2"), "needs conc-list"},
		{fixed(single, goodPoint+", conc-start: 1"), "conc-start is not valid beside conc-list"},
		{fixed(single, "tp: 2, conc-list: []"), "conc-list is empty"},
		{fixed(single, "tp: 2, conc-start: 8, conc-end: 4"), "above conc-end"},
		{fixed(single, goodPoint+", dcp-size: 4"), "not a multiple of dcp-size"},
		{fixed(single, goodPoint+", kv-offloading: none"), "not valid on a fixed-length point"},
		{fixed(single+"disagg: true, ", goodPoint), "needs multinode: true"},
		{fixed(single+"router: {name: r, version: 1.0}, ", goodPoint), "put quotes around it"},
		{fixed(single+"router: {name: r, version: 'image:x'}, ", goodPoint), "names an image"},
		{fixed(single+"router: {name: r, version: a}, ", goodPoint+", router: {name: r, version: a}"), "its entry sets it too"},
		{fixed(multi+"disagg: true, ", "conc-list: [1], "+pair), "needs kv-p2p-transfer"},
		{fixed(multi, "conc-list: [1], prefill: "+worker), "needs decode"},
		{fixed(multi, "conc-list: [1], "+strings.Replace(pair, "tp: 8", "tp: 8, hardware: z1", 1)), "both prefill and decode"},
		{fixed(multi, "conc-list: [1], "+strings.Replace(pair, "tp: 8", "tp: 8, dwdp-size: 2", 1)), "dwdp-size above 1"},
		{fixed(multi, "conc-list: [1], worker: "+worker), "needs num-nodes"},
		{fixed(single+"srt-recipe-dir: d, ", goodPoint), "needs srt-recipe"},
		{fixed(single+"srt-recipe-dir: ../d, ", goodPoint+", srt-recipe: r.yaml"), "not a plain relative path"},
		{fixed(single+"srt-recipe-dir: d, ", goodPoint+", srt-recipe: 'r.yaml:big'"), "bad selector"},
		{fixed(single+"srt-recipe-dir: d, ", "tp: 2, conc-list: [1, 1], srt-recipe: r.yaml"), "holds 1 twice"},
		{fixed(multi+"srt-recipe-dir: d, ", "conc-list: [1], srt-recipe: r.yaml, worker: {tp: 1, ep: 1, dp-attn: no, additional-settings: [CONFIG_FILE=x]}"), "CONFIG_FILE= is not valid"},
		{agentic(single, "", "tp: 2"), "needs kv-offloading"},
		{agentic(single, "", "tp: 2, "+dram), "needs dram-utilization"},
		{agentic(single, "dram-utilization: 80, ", "tp: 2, "+dram), "at most 1"},
		{agentic(single, "dram-utilization: .nan, ", "tp: 2, "+dram), "at most 1"},
		{agentic(single, "dram-utilization: 1, ", "tp: 2, kv-offloading: dram"), "needs kv-offload-backend"},
		{agentic(multi, "", "tp: 2, "+pair), "tp is not valid outside the workers"},
		{strings.Replace(agentic(multi, "", pair), "cluster:", "", 1), `starts with "cluster:"`},
		{"{" + head + single + "scenarios: {fixed-seq-len: }}\n", "fixed-seq-len has no value"},
		{"{" + head + single + "scenarios: {}}\n", "holds no block"},
		{"{" + head + single + "scenarios: {fixed-seq-len: [~]}}\n", "must be a map"},
		{"text\n", "want a map"},
	} {
		m, findings := ParseMaster("m.yaml", []byte("good: "+fixed(single, goodPoint)+"bad: "+c[0]))
		if len(findings) != 1 || !strings.HasPrefix(findings.Error(), "m.yaml:2: error: bad: ") || !strings.Contains(findings.Error(), c[1]) {
			t.Errorf("want one finding with %q, got:\n%v", c[1], findings)
		}
		if len(m.Configs) != 1 || len(m.Broken) != 1 {
			t.Errorf("%s: %d good and %d broken entries", c[1], len(m.Configs), len(m.Broken))
		}
	}
}

func load(files map[string]string) (*Catalog, string) {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys["configs/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	cat, findings := Load(fsys)
	return cat, findings.Error()
}

func TestLoadKeepsWhatIsSound(t *testing.T) {
	entry := fixed(single, goodPoint)
	cat, findings := load(map[string]string{
		"a-master.yaml": "one: " + entry + "two: " + entry, "b-master.yaml": "two: " + entry + "three: " + entry,
		"c-master.yaml": "[", "deprecated/d-master.yaml": "four: " + entry,
	})
	if !slices.Equal(cat.Keys(), []string{"one", "two", "three"}) || cat.Stage != StageClassic {
		t.Errorf("keys %v at stage %d", cat.Keys(), cat.Stage)
	}
	for _, want := range []string{"b-master.yaml:1: error: two: the key is also in configs/a-master.yaml:2", "c-master.yaml"} {
		if !strings.Contains(findings, want) {
			t.Errorf("no %q in:\n%s", want, findings)
		}
	}
}

func TestNewerSpellingsEndInTheSameTypes(t *testing.T) {
	cat, findings := load(map[string]string{"a-master.yaml": "k: " + fixed(multi+"srt-recipe-dir: d, ",
		"conc-list: [1], srt-recipe: 'r.yaml:base', worker: {tp: 4, ep: 1, dp-attn: no, additional-settings: [A=1]}")})
	if findings != "" {
		t.Fatal(findings)
	}
	p := cat.Config("k").Scenarios.Fixed[0].Points[0]
	if p.Prefill.NumWorker != 1 || p.Decode.NumWorker != 0 || p.Decode.TP != 4 || p.Decode.Settings != nil || cat.Stage != StageRecipeDirs ||
		p.SRTRecipe != "benchmarks/multi_node/srt-slurm-recipes/d/r.yaml:base" {
		t.Errorf("got %+v", p)
	}
}

const runners = `labels:
  z1: [z1-a_0]
  cluster:z1-a: [z1-a_0]
  partition:day: [z1-a_0]
clusters:
  z1-a:
    gpus-per-node: 4
    available-cpu-dram-mib: 920_000
    arch: aarch64
    scheduler: slurm
    added-later: true
    models: {entries: {m: {root: data, dir: m}}}
    slurm: {partition: day, partitions: [day], exclusive: true, volumes: {data: {path: /data}}, squash: {dir: /s, import: compute}}
`

func TestClusters(t *testing.T) {
	r, findings := ParseRunners("r.yaml", []byte(runners))
	if findings != nil {
		t.Fatal(findings)
	}
	node, _ := r.Hardware.Get("cluster:z1-a")
	if gpus, _ := r.GPUsPerNode("z1"); gpus != 4 || node.DRAMMiB != 920000 || !r.Clusters[0].Value.Slurm.Squash.MultiNodeImport {
		t.Errorf("z1 has %d GPUs; the cluster has %+v", gpus, node)
	}
	for _, c := range [][3]string{
		{"z1: [z1-a_0]", "z1: [z1-b_0]", "z1-b_0 is under 0 cluster labels"},
		{"z1: [z1-a_0]", "z1: []", "lists no runner"},
		{"  z1-a:\n", "  z1-b:\n", "has no record under clusters"},
		{"partition:day", "partition:night", "exactly one partition:NAME"},
		{"root: data", "root: date", `did you mean "data"?`},
		{"aarch64", "arm", "arch must be one of"},
	} {
		if _, findings := ParseRunners("r.yaml", []byte(strings.Replace(runners, c[0], c[1], 1))); !strings.Contains(findings.Error(), c[2]) {
			t.Errorf("want %q, got:\n%v", c[2], findings)
		}
	}
}

func TestDoubts(t *testing.T) {
	master := strings.Replace(fixed(single, "tp: 8, gpus-per-worker: 4, conc-list: [2, 2]"), "'cluster:z1'", "z1-a", 1)
	cat, _ := load(map[string]string{"a-master.yaml": "k: " + master, "runners.yaml": runners})
	doubts := cat.Doubts(cat.Config("k"))
	for _, want := range []string{`did you mean "cluster:z1-a"?`, "holds 2 twice", "a node of z1-a has 4", "gpus-per-worker is 4"} {
		if !strings.Contains(doubts.Error(), want) || doubts.Err() != nil {
			t.Errorf("no warning %q in:\n%v", want, doubts)
		}
	}
}

func TestStepsEndOnTheEnd(t *testing.T) {
	if got := Steps(3, 20, 2); !slices.Equal(got, []int{3, 6, 12, 20}) {
		t.Errorf("got %v", got)
	}
	if got := Steps(1<<61, 1<<63-1, 1000); len(got) != 2 {
		t.Errorf("a step past the largest int gives %v", got)
	}
}

func TestFindRoot(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"inferencex-e2e/configs/a-master.yaml": "", "docs/deep/page.md": ""})
	if root, _ := FindRoot(filepath.Join(dir, "docs", "deep")); root != filepath.Join(dir, "inferencex-e2e") {
		t.Errorf("found %q", root)
	}
}

func TestRealFilesOfTheNewerLayoutLoad(t *testing.T) {
	fsys := os.DirFS(testenv.Reference(t, "corpus", "inferencex-2026-12"))
	cat, findings := Load(fsys)
	if findings != nil || len(cat.Configs) != 7 || len(cat.Runners.Clusters) != 2 {
		t.Errorf("%d configs; findings:\n%v", len(cat.Configs), findings)
	}
}
