package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/sweep"
	"infersweep/internal/testenv"
)

// runProject is a catalog with one config, "one", and a store beside it.
type runProject struct {
	testing.TB
	root, store string
}

// newRunProject writes a project whose config has the given model, recipe and
// concurrencies. In the recipe, SELF stands for the infersweep binary.
func newRunProject(t testing.TB, model, recipe, concs string) runProject {
	t.Helper()
	p := runProject{t, t.TempDir(), t.TempDir()}
	framework := "sim"
	if strings.Contains(recipe, "llama.cpp") {
		framework = "llama.cpp"
	}
	testenv.WriteFiles(t, p.root, map[string]string{"configs/test-master.yaml": fmt.Sprintf(`one:
  image: sim
  model: %s
  model-prefix: tern
  runner: local
  precision: fp8
  framework: %s
  multinode: false
  scenarios:
    fixed-seq-len:
      - isl: 64
        osl: 16
        search-space:
          - { tp: 1, conc-list: [%s], srt-recipe: recipe.yaml }
`, model, framework, concs)})
	p.setRecipe(recipe)
	return p
}

func (p runProject) setRecipe(recipe string) {
	self, err := os.Executable()
	if err != nil {
		p.Fatal(err)
	}
	testenv.WriteFiles(p, p.root, map[string]string{"recipe.yaml": "schema: 2\n" + strings.ReplaceAll(recipe, "SELF", self)})
}

// quickLoad keeps a recipe's points short.
const quickLoad = "\nbenchmark: {num_prompts_mult: 2, num_warmup_mult: 0}\n"

// shellRecipe runs a shell script as the engine. Its $1 is the address to serve.
func shellRecipe(script string) string {
	command, _ := json.Marshal([]string{"sh", "-c", script, "sh", "{host}:{port}"})
	return "engine: {type: command, command: " + string(command) + "}\nroles: {agg: {}}" + quickLoad
}

// serveSim is the line of a shellRecipe that serves the model.
const serveSim = `SELF sim --addr "$1" --model example/tern`

func (p runProject) args(args ...string) []string {
	return append([]string{"--root", p.root, "--store", p.store}, args...)
}

// run runs the project, checks its exit status and messages, and returns its summary.
func (p runProject) run(status int, flags []string, texts ...string) (summary sweep.Summary) {
	p.Helper()
	out := invoke(p.TB, p.args(append([]string{"run", "--format", "json"}, flags...)...)...).expect(p.TB, status, texts...)
	planDecode(p, strings.NewReader(out.stdout), &summary)
	return summary
}

// frontierCurve is a curve as other programs read it.
type frontierCurve struct {
	Model, Hardware, Experiment string
	Simulated                   bool
	Points                      []struct {
		Conc     int
		X, Y     float64
		Frontier bool
		Repeats  int
		YError   float64 `json:"y_error_95"`
	}
}

func (p runProject) curves() (curves []frontierCurve) {
	p.Helper()
	planDecode(p, strings.NewReader(invoke(p.TB, p.args("frontier", "--format", "json")...).expect(p.TB, exitDone).stdout), &curves)
	return curves
}

// concs lists the concurrencies on the store's curves, as "[1 2]".
func (p runProject) concs() string {
	p.Helper()
	seen := map[int]bool{}
	for _, curve := range p.curves() {
		for _, point := range curve.Points {
			seen[point.Conc] = true
		}
	}
	return fmt.Sprint(slices.Sorted(maps.Keys(seen)))
}

// files lists the store's files of a name or pattern, oldest run and first point first.
func (p runProject) files(pattern string) (paths []string) {
	p.Helper()
	err := filepath.WalkDir(p.store, func(path string, _ fs.DirEntry, err error) error {
		if matched, _ := filepath.Match(pattern, filepath.Base(path)); matched {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		p.Fatal(err)
	}
	return paths
}

func (p runProject) results() (results []result.Result) {
	p.Helper()
	for _, manifest := range p.files(result.ManifestFile) {
		r, err := result.ReadPoint(filepath.Dir(manifest))
		if err != nil {
			p.Fatal(err)
		}
		results = append(results, r)
	}
	return results
}

// startUntil starts "run" as a process and returns once it has printed text.
func (p runProject) startUntil(text string, flags ...string) *exec.Cmd {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), os.Args[0], p.args(append([]string{"run"}, flags...)...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.Fatal(err)
	}
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if said = append(said, lines.Text()); strings.Contains(lines.Text(), text) {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return cmd
		}
	}
	p.Fatalf("run ended without printing %q:\n%s", text, strings.Join(said, "\n"))
	return nil
}

// pids reads the process ids that a shellRecipe appended to the file "pids".
func (p runProject) pids() (pids []int) {
	p.Helper()
	text, err := os.ReadFile(filepath.Join(p.root, "pids"))
	if err != nil {
		p.Fatal(err)
	}
	for field := range strings.FieldsSeq(string(text)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

// expectNoProcess fails unless all of pids have ended within patience.
func (p runProject) expectNoProcess(patience time.Duration) {
	p.Helper()
	deadline := time.Now().Add(patience)
	for _, pid := range p.pids() {
		for syscall.Kill(pid, 0) == nil {
			if time.Now().After(deadline) {
				p.Fatalf("process %d outlived the run", pid)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}
