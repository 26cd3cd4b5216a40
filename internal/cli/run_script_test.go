package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

const ternScript = "benchmarks/single_node/fixed_seq_len/tern_fp8_local.sh"

// newScriptProject has a config at TP2 whose points run a bash script. Its store lies inside it.
func newScriptProject(t *testing.T, script, concs string) runProject {
	p := newRunProject(t, "example/tern", "", concs)
	p.store = filepath.Join(p.root, "benchmarks", "store")
	p.editMaster(", srt-recipe: recipe.yaml", "", "tp: 1", "tp: 2", "framework: sim", "framework: vllm")
	testenv.WriteFiles(t, p.root, map[string]string{ternScript: script})
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	return p
}

func TestAScriptIsJudgedByItsResultFile(t *testing.T) {
	t.Setenv("HF_TOKEN", "hf_0123456789")
	p := newScriptProject(t, `set -x; : "$HF_TOKEN"
[ -e server.log ] && exit
echo "serving on $PORT with $HF_TOKEN" > server.log
case $CONC in
2) echo "`+foreignResult+`" > "$RESULT_FILENAME.json"; exit 7;;
3) echo out of memory;;
4) echo '{"num_prompts": 1' > "$RESULT_FILENAME.json";;
esac`, "2, 3, 4")
	p.run(exitFindings, []string{"--hardware", "h200"}, "left no result file", "out of memory", "server.log", "left no result at concurrency 4")

	r := p.results()[0]
	if p.concs() != "[2]" || r.Client != "InferenceX's client, run by "+ternScript || !r.Marks.Has(result.MarkImported) || r.Hardware != "h200" {
		t.Errorf("concurrencies %s, client %q, marks %v, hardware %s", p.concs(), r.Client, r.Marks, r.Hardware)
	}
	if got := r.Metrics["tput_per_gpu"]; got != 1000 {
		t.Errorf("2000 tokens/s on 2 GPUs gave %v for each", got)
	}
	if _, err := os.Stat(filepath.Join(p.root, "server.log")); err == nil || len(p.files("server.log")) != 3 || p.files("*.sh") != nil {
		t.Errorf("each run should keep its server.log and nothing of the checkout: %v %v", p.files("server.log"), p.files("*.sh"))
	}
	for _, name := range []string{"script.log", "server.log"} {
		if log, _ := os.ReadFile(p.files(name)[0]); strings.Contains(string(log), "hf_0123") || !strings.Contains(string(log), "$HF_TOKEN") {
			t.Errorf("%s shows the token:\n%s", name, log)
		}
	}
}

func TestAScriptThatNamesWorkspaceRunsOnlyInAContainer(t *testing.T) {
	p := newScriptProject(t, `cat /etc/image-name; pwd; echo "`+foreignResult+`" > "/workspace/$RESULT_FILENAME.json"`, "2")
	if out := invoke(t, p.args("run")...); out.status == exitDone || !strings.Contains(out.stderr, "needs a container") {
		t.Fatalf("status %d: %s", out.status, out.stderr)
	}
	p.setDesk("gpu-vendor: none, container: " + realRuntimes["podman"](t))
	p.run(exitDone, onDesk)
	expectWithin(t, p.text("script.log"), "tern-image\n/workspace\n")
	if r := p.results()[0]; r.Hardware != "h200" || r.Container != "podman" {
		t.Errorf("hardware %s, container %s", r.Hardware, r.Container)
	}
}

func TestAProfiledScriptStaysOffTheCurves(t *testing.T) {
	p := newScriptProject(t, `echo "`+foreignResult+`" > "$RESULT_FILENAME.json"
[ "$PROFILE$CONC" = 12 ] && mkdir -p "$VLLM_TORCH_PROFILER_DIR" && touch "$VLLM_TORCH_PROFILER_DIR/rank0.trace.json"`, "2, 3")
	invoke(t, p.args("run", "--profile")...).expect(t, exitUsage, "--conc")
	p.run(exitFindings, []string{"--profile", "--conc", "3"}, "left no trace")
	p.run(exitDone, []string{"--profile", "--conc", "2"}, "the traces are in")
	if p.files("rank0.trace.json") == nil || p.results()[1].Status != result.Profiled {
		t.Errorf("traces %v, status %s", p.files("*.trace.json"), p.results()[1].Status)
	}
}
