package plan

import (
	"os"
	"strings"
	"testing"

	"infersweep/internal/catalog"
	"infersweep/internal/testenv"
)

const newerMaster = `otter:
  image: engine:1
  model: zoo/Otter
  model-prefix: otter
  precision: fp8
  framework: dynamo-vllm
  runner: cluster:z1-east
  multinode: true
  srt-recipe-dir: otter
  scenarios:
    agentic-coding:
    - search-space:
      - {conc-list: [2, 4], srt-recipe: "r.yaml:override_big", power: true, worker: {tp: 16, ep: 1, dp-attn: false}}
`

const (
	recipePath  = "benchmarks/multi_node/srt-slurm-recipes/otter/r.yaml"
	newerRecipe = `schema: 2
base:
  name: small
  engine: vllm
  roles: {agg: {nodes: 1, workers: 1, args: {seqs: 8}}}
  benchmark: {concurrencies: [1]}
override_big:
  roles: {agg: {nodes: 4}}
  frontend: {placement: {node: dedicated}}
  services: [{type: etcd, placement: {node: dedicated}}]
zip_override_z:
  roles: {agg: {nodes: [7, 9]}}
`
)

func TestNodeCount(t *testing.T) {
	for point, want := range map[string]int{
		`"r.yaml:override_big"`:               5,
		`"r.yaml:base"`:                       1,
		`"r.yaml:zip_override_z[0]"`:          2,
		`"r.yaml:override_big", num-nodes: 3`: 3,
	} {
		cat := load(t, strings.Replace(newerMaster, `"r.yaml:override_big"`, point, 1), recipePath, newerRecipe)
		if rows, findings := FullSweep(cat, Sweep{}); findings != nil || rows[0].NodeCount != want || !rows[0].Power {
			t.Errorf("%s takes %d nodes, want %d; %v", point, rows[0].NodeCount, want, findings)
		}
	}
}

func TestRecipesMustExist(t *testing.T) {
	for _, c := range [][3]string{{"r.yaml", "q.yaml", "there is no recipe"}, {"dir: otter", "dir: oter", "did you mean \"" + recipePath}, {"override_big", "override_bog", "override_big"}} {
		rows, findings := FullSweep(load(t, strings.Replace(newerMaster, c[0], c[1], 1), recipePath, newerRecipe), Sweep{})
		expect(t, rows, findings, "error", c[2])
	}
}

func TestFingerprintFollowsTheChosenVariant(t *testing.T) {
	fingerprint := func(edits ...string) string {
		cat := load(t, newerMaster, recipePath, strings.NewReplacer(edits...).Replace(newerRecipe))
		rows, findings := Entries(nil, cat, entries(t, "config-keys: [otter]"), EntryOptions{})
		if findings != nil {
			t.Fatal(findings)
		}
		return rows[0].Fingerprint
	}
	if fingerprint("seqs: 8", "seqs: 9") == fingerprint() {
		t.Error("an engine setting does not count")
	}
	if fingerprint("small", "tiny", "[1]", "[2]", "[7, 9]", "[7]") != fingerprint() {
		t.Error("the name, the concurrencies or another variant count")
	}
}

func TestNewerEvalRules(t *testing.T) {
	vendor := strings.Replace(newerMaster, "prefix: otter", "prefix: kimik3", 1)
	twins := strings.Replace(newerMaster, "[2, 4]", "[32]", 1)
	twins += strings.NewReplacer("otter:", "twin:", "engine:1", "engine:2").Replace(twins)
	for _, c := range []struct {
		master string
		mode   EvalMode
		want   string
	}{
		{newerMaster, WithEvals, "2 4+4"},
		{vendor, WithEvals, "2+2 4+4 4!4"},
		{vendor, AllEvals, "2!2 2x4!4 4!4"},
		{twins, WithEvals, "32+32 32"},
	} {
		rows, findings := FullSweep(load(t, c.master, recipePath, newerRecipe), Sweep{Filter: Filter{Evals: c.mode}})
		expect(t, rows, findings, c.want, "")
		if c.master == vendor && (rows[0].EvalFramework != "kimi-vendor" || c.mode == WithEvals && rows[2].EvalFramework != "lm-eval") {
			t.Errorf("the suites are %q and %q", rows[0].EvalFramework, rows[2].EvalFramework)
		}
	}
}

func TestRealFilesOfTheNewerLayoutArePlanned(t *testing.T) {
	cat, _ := catalog.Load(os.DirFS(testenv.Reference(t, "corpus", "inferencex-2026-12")))
	rows, findings := FullSweep(cat, Sweep{})
	if findings.Err() != nil || len(rows) != 23 || !strings.Contains(findings.Error(), "h3-bf16-mi355x-sglang-video: video-generation is not supported") {
		t.Errorf("%d rows; findings:\n%v", len(rows), findings)
	}
}
