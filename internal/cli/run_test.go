package cli

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/sim"
)

const simRecipe = "engine: sim\nroles: {agg: {args: {chip: borealis}}}" + quickLoad

func TestDemoDrawsACurveForEachChip(t *testing.T) {
	t.Parallel()
	p := runProject{t, t.TempDir(), t.TempDir()}
	if out := invoke(t, "demo", "--store", p.store).expect(t, exitDone, "report.html"); !strings.Contains(out.stdout, "SIMULATED") {
		t.Errorf("the frontier is not marked simulated:\n%s", out.stdout)
	}
	curves := p.curves()
	if len(curves) != 3 || len(curves[0].Points) != 5 {
		t.Fatalf("curves %+v, want one of agent traces and two of fixed lengths", curves)
	}
	curves = curves[1:]
	page, _ := os.ReadFile(filepath.Join(p.store, "report.html"))
	for _, curve := range curves {
		onFrontier := 0
		for _, point := range curve.Points {
			if point.Frontier {
				onFrontier++
			}
		}
		if onFrontier < 5 || !curve.Simulated || !strings.Contains(string(page), curve.Hardware) {
			t.Errorf("%+v needs five frontier points, a mark and a place on the page", curve)
		}
	}
}

func TestInitWritesAProjectThatPassesCheckAndRuns(t *testing.T) {
	t.Parallel()
	p := runProject{t, filepath.Join(t.TempDir(), "new"), t.TempDir()}
	invoke(t, "init", p.root).expect(t, exitDone)
	invoke(t, "init", p.root).expect(t, exitFindings, "nothing was written")
	if out := invoke(t, p.args("check", "--format", "json")...).expect(t, exitDone); strings.TrimSpace(out.stdout) != "[]" {
		t.Errorf("check finds %s", out.stdout)
	}
	p.run(exitDone, []string{"*aurora*", "--conc", "16"})

	// The two-GPU point's row divides the client's own figure by two.
	rowFile := p.files("agg_*tp2*.json")[0]
	var row struct {
		Hardware string  `json:"hw"`
		PerGPU   float64 `json:"tput_per_gpu"`
	}
	var raw result.Bench
	readJSON(t, rowFile, &row)
	readJSON(t, strings.Replace(rowFile, "agg_", "", 1), &raw)
	if row.Hardware != "aurora" || math.Abs(2*row.PerGPU-raw.TotalTokenThroughput) > 1e-6 || raw.Completed != 48 {
		t.Errorf("row %+v from %d requests at %v tokens/s", row, raw.Completed, raw.TotalTokenThroughput)
	}
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	planDecode(t, file, into)
}

func TestPointsShareAServerButNoPrompts(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1, 2, 4")
	if s := p.run(exitDone, nil); s.ServerStarts != 1 || s.Points.Measured != 3 || s.GPUSeconds <= 0 {
		t.Errorf("summary %+v", s)
	}
	if r := p.results(); *r[0].Seed == *r[1].Seed || *r[1].Seed == *r[2].Seed {
		t.Error("two points on one server had the same seed")
	}
	if s := p.run(exitDone, []string{"--fresh-server"}); s.ServerStarts != 3 {
		t.Errorf("%d starts with --fresh-server, want 3", s.ServerStarts)
	}
}

func TestRunTakesAPlanFile(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1, 2, 4")
	file := filepath.Join(t.TempDir(), "plan.json")
	rows := invoke(t, p.args("plan", "test-config", "--config-keys", "one", "--conc", "2")...).expect(t, exitDone).stdout
	if err := os.WriteFile(file, []byte(rows), 0o644); err != nil {
		t.Fatal(err)
	}
	if p.run(exitDone, []string{"--plan", file}); p.concs() != "[2]" {
		t.Errorf("measured %s", p.concs())
	}
}

func TestBadInputStopsARunBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ model, recipe, key, place, hint string }{
		{"example/tern", simRecipe, "onne", "", `"one"`},
		{"example/tern", "engine: sim\nrolls: {agg: {}}", "one", "recipe.yaml:3", `"roles"`},
		{"recipe.gguf", "engine: llama.cpp\nroles: {agg: {}}", "one", "test-master.yaml:14", `"recipe.yaml"`},
		{"example/tern", "engine: {type: command, command: [no-such-engine, '{port}']}\nroles: {agg: {}}", "one", "test-master.yaml:14", "not on PATH"},
	} {
		p := newRunProject(t, c.model, c.recipe, "1")
		if out := invoke(t, p.args("run", c.key)...).expect(t, exitFindings, c.place, c.hint); out.stdout != "" || len(p.files("runs")) > 0 {
			t.Errorf("a refused run printed %q or made a folder", out.stdout)
		}
	}
}

func TestAServerThatDoesNotComeUpFailsItsPointsWithItsLog(t *testing.T) {
	t.Parallel()
	for recipe, reason := range map[string]string{
		shellRecipe("echo last words; exit 3"): "exit status 3",
		shellRecipe("echo last words"):         "exit status 0",
		shellRecipe("echo last words; sleep 60") + "health_check: {max_attempts: 1, interval_seconds: 1}": "not ready after 1s",
	} {
		p := newRunProject(t, "example/tern", recipe, "1, 2")
		if s := p.run(exitFindings, nil, reason, "last words"); s.Points.Failed != 2 || s.ServerStarts != 1 || len(p.curves()) > 0 {
			t.Errorf("summary %+v", s)
		}
	}
}

func TestSecretsStayOutOfLogsAndResults(t *testing.T) {
	t.Parallel()
	recipe := shellRecipe(`echo "my key is $DEMO_API_KEY"; exit 1`) + "environment: {DEMO_API_KEY: hunter2hunter2}"
	p := newRunProject(t, "example/tern", recipe, "1")
	p.run(exitFindings, nil, "my key is $DEMO_API_KEY")
	for _, file := range []string{p.files(result.ManifestFile)[0], p.files("agg-0.log")[0]} {
		if text, _ := os.ReadFile(file); len(text) == 0 || strings.Contains(string(text), "hunter2") {
			t.Errorf("%s is empty or holds the key: %s", file, text)
		}
	}
}

// slowSim has requests that last long enough to be interrupted, and a child
// that leaves its process group, as a daemon does.
func slowSim() string {
	daemon := "(setsid sleep 300 & echo $! >> pids); "
	if runtime.GOOS != "linux" {
		daemon = "sleep 300 & echo $! >> pids; "
	}
	return shellRecipe(daemon + "echo $$ >> pids; exec " + serveSim + " --parameters 80")
}

func TestCtrlCKeepsFinishedPointsAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", slowSim(), "1, 2, 3, 4, 5")
	cmd := p.startUntil("[1/5]")
	// A terminal signals the whole foreground group.
	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFindings {
		t.Errorf("run ended with %v", err)
	}
	p.expectNoProcess(0)
	if concs := p.concs(); !strings.HasPrefix(concs, "[1") || strings.Contains(concs, "5") {
		t.Errorf("the curve has %s", concs)
	}
	for _, r := range p.results() {
		if r.Status == result.Failed {
			t.Errorf("the interruption counts as a failure: %s", r.Reason)
		}
	}
}

func TestAKilledRunLeavesNoProcess(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", slowSim(), "1, 2")
	cmd := p.startUntil("ready after")
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	p.expectNoProcess(30 * time.Second)
}

func TestAServerThatDiesUnderLoadFailsOnlyThatPoint(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", slowSim(), "1, 2")
	cmd := p.startUntil("ready after")
	if err := syscall.Kill(p.pids()[1], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	if r := p.results()[0]; r.Status != result.Failed || !strings.Contains(r.Reason, "killed") || p.concs() != "[2]" {
		t.Errorf("the first point is %s (%s), and the curve has %s", r.Status, r.Reason, p.concs())
	}
	p.expectNoProcess(0)
}

// runningSim is a server that is already up. It refuses the completions that fail picks by their number.
func runningSim(t *testing.T, fail func(int64) bool) string {
	t.Helper()
	engine := sim.Handler(t.Context(), sim.Config{
		Model: "tern", MaxModelLen: 4096, MaxSequences: 64, MaxBatchedTokens: 4096,
		Profile: sim.Profile{Chip: sim.Chips[0], TensorParallel: 1, Parameters: 1e9},
	})
	var completions atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/completions" && fail(completions.Add(1)) {
			http.Error(w, "the queue is full", http.StatusTooManyRequests)
			return
		}
		engine.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func runningFlags(url string, more ...string) []string {
	return append([]string{"--base-url", url, "--hardware", "H200", "--gpus", "2", "--isl", "64", "--osl", "8", "--num-warmup-mult", "0"}, more...)
}

func TestRunSweepsAServerThatIsAlreadyUp(t *testing.T) {
	t.Parallel()
	p := runProject{t, t.TempDir(), t.TempDir()}
	url := runningSim(t, func(int64) bool { return false })
	for range 2 {
		p.run(exitDone, runningFlags(url, "--conc", "1,2", "4"))
	}
	if c := p.curves(); len(c) != 1 || c[0].Model != "tern" || c[0].Hardware != "h200" || !c[0].Simulated || len(c[0].Points) != 3 {
		t.Errorf("curves %+v", c)
	}
	if r := p.results(); *r[0].Seed == *r[3].Seed {
		t.Error("the second run sent the first one's prompts, which the server may have cached")
	}
	invoke(t, "run", "--base-url", url).expect(t, exitUsage, "--hardware", "--gpus")
	invoke(t, p.args(append([]string{"run"}, runningFlags(url, "--model", "turn")...)...)...).expect(t, exitNotRun, "404", `did you mean "tern"?`)
}

func TestAPointWithOverFivePercentFailuresNeverReachesACurve(t *testing.T) {
	t.Parallel()
	p := runProject{t, t.TempDir(), t.TempDir()}
	// After the probe come 10 requests at concurrency 1, and 20 at 2. Each point loses one.
	url := runningSim(t, func(n int64) bool { return n == 5 || n == 20 })
	s := p.run(exitFindings, runningFlags(url, "--conc", "1", "2"), "429", "the queue is full")
	if got := fmt.Sprint(s.Points.Failed, p.results()[0].Status, p.concs()); got != "1failed[2]" {
		t.Errorf("got %s", got)
	}
}

func TestARefusedConnectionIsReportedWithItsCause(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(nil)
	server.Close()
	invoke(t, append([]string{"run", "--store", t.TempDir()}, runningFlags(server.URL)...)...).expect(t, exitNotRun, server.URL, "connection refused")
}
