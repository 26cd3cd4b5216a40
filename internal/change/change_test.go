package change

import (
	"fmt"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

const (
	masterFile = "configs/own-master.yaml"
	recipeFile = "benchmarks/multi_node/srt-slurm-recipes/lynx/a.yaml"
	scriptDir  = "benchmarks/single_node/agentic/"
)

var files = map[string]string{
	masterFile: `scripted:
  { image: i:1, model: m, model-prefix: lynx, runner: "cluster:g1", precision: fp8, framework: vllm, multinode: false,
    scenarios: { agentic-coding: [{ dram-utilization: 0.5, search-space: [
      { tp: 4, kv-offloading: none, conc-list: [1] },
      { tp: 8, kv-offloading: dram, kv-offload-backend: { name: cache }, conc-list: [2] }] }] } }
split:
  { image: i:2, model: m, model-prefix: lynx, runner: "cluster:g1", precision: fp8, framework: dynamo-sglang, multinode: true,
    scenarios: { fixed-seq-len: [{ isl: 8192, osl: 1024, search-space: [{ conc-list: [16, 32],
      prefill: { num-worker: 1, tp: 2, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=recipes/lynx/a.yaml] },
      decode: { num-worker: 0, tp: 2, ep: 1, dp-attn: false } }] }] } }
`,
	"configs/runners.yaml":       "labels: { 'cluster:g1': [g1_0] }\nhardware: { 'cluster:g1': { available-cpu-dram-mib: 100000, gpus-per-node: 8 } }\n",
	scriptDir + "lynx_fp8_g1.sh": "python3 \"$(dirname \"$0\")/warm.py\"\nserve --fast\n",
	scriptDir + "warm.py":        "warm(1)\n",
	scriptDir + "other.py":       "other(1)\n",
	recipeFile:                   "resources: { agg_nodes: 1 }\nbenchmark: { type: sa-bench, concurrencies: 16x32 }\n",
}

// affected sums up, as "key status: sign and concurrency of each point", what replacing texts does.
func affected(t *testing.T, oldNew ...string) string {
	t.Helper()
	dir, edited := t.TempDir(), map[string]string{}
	testenv.WriteFiles(t, dir, files)
	base := testenv.Commit(t, dir)
	for name, text := range files {
		edited[name] = strings.NewReplacer(oldNew...).Replace(text)
	}
	testenv.WriteFiles(t, dir, edited)
	revisions, err := Open(t.Context(), dir, base)
	if err != nil {
		t.Fatal(err)
	}
	defer revisions.Close()
	report, findings := revisions.Report()
	if findings != nil {
		t.Fatal(findings)
	}
	var words []string
	for _, c := range report.Configs {
		words = append(words, fmt.Sprintf("%s %s:", c.Key, c.Status))
		for _, p := range c.Points {
			words = append(words, fmt.Sprint(map[Status]string{Added: "+", Removed: "-", Altered: "~"}[p.Status], p.Conc))
		}
	}
	return strings.Join(words, " ")
}

func TestWhatIsAffected(t *testing.T) {
	for _, c := range []struct {
		name   string
		oldNew []string
		want   string
	}{
		{"comments and spacing", []string{"serve --fast", "serve \\\n  --fast # why", "warm(1)", "# why\nwarm(1)", "[16, 32]", "[16,32]"}, ""},
		{"a file that nothing names", []string{"other(1)", "other(2)"}, ""},
		{"a file that the script names", []string{"warm(1)", "warm(2)"}, "scripted altered: ~1 ~2"},
		{"an image", []string{"i:2", "i:3"}, "split altered: ~16 ~32"},
		{"a node's memory", []string{"100000", "200000"}, "scripted altered: ~2"},
		{"another server", []string{"tp: 4", "tp: 2"}, "scripted altered: +1 -1"},
		{"other labels for the same recipe", []string{"tp: 2", "tp: 4"}, "split altered: ~16 ~32"},
		{"a concurrency in both files", []string{"[16, 32]", "[16, 32, 64]", "16x32", "16x32x64"}, "split altered: +64"},
		{"a default written out", []string{"tp: 4", "tp: 4, ep: 1"}, "scripted altered:"},
		{"a new key", []string{"split:", "renamed:"}, "renamed added: +16 +32 split removed: -16 -32"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := affected(t, c.oldNew...); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
