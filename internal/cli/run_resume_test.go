package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/sweep"
	"infersweep/internal/testenv"
)

// counts gives a summary's measured, reused, failed and skipped points, and its server starts.
func counts(s sweep.Summary) string {
	return fmt.Sprintf("%d measured %d reused %d failed %d skipped %d starts", s.Points.Measured, s.Points.Reused, s.Points.Failed, s.Points.Skipped, s.ServerStarts)
}

func expectCounts(t *testing.T, s sweep.Summary, want string) {
	t.Helper()
	if got := counts(s); got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

// variantsRecipe has a variant for each of the concurrencies 1, 2 and 4, with those engine arguments.
func variantsRecipe(args ...string) string {
	text := []byte("base:\n  engine: sim\n  roles: {agg: {}}\n  benchmark: {num_prompts_mult: 2, num_warmup_mult: 0}\n")
	for i, arg := range args {
		text = fmt.Appendf(text, "override_c%d:\n  benchmark: {env: {CONC: %[1]d}}\n  roles: {agg: {args: {%s}}}\n", 1<<i, arg)
	}
	return string(text)
}

func TestOnlyTheEditedVariantOfAPinnedConfigRunsAgain(t *testing.T) {
	t.Parallel()
	original := variantsRecipe("max-num-seqs: 1", "max-num-seqs: 2", "max-num-seqs: 4")
	p := newRunProject(t, "example/tern", original, "1, 2, 4")
	expectCounts(t, p.run(exitDone, nil), "3 measured 0 reused 0 failed 0 skipped 3 starts")
	first := p.curves()

	p.setRecipe(strings.Replace(original, "max-num-seqs: 2", "max-num-seqs: 2, parameters: 24", 1))
	expectCounts(t, p.run(exitDone, nil, "reused from "+time.Now().Format("2006-01")), "1 measured 2 reused 0 failed 0 skipped 1 starts")
	if edited := p.curves(); len(edited[0].Points) != 3 || fmt.Sprint(edited) == fmt.Sprint(first) {
		t.Errorf("the curve was %v, and after the edit is %v", first, edited)
	}

	// Taking the edit back brings the first measurement back, not the last.
	p.setRecipe(original)
	expectCounts(t, p.run(exitDone, nil), "0 measured 3 reused 0 failed 0 skipped 0 starts")
	if restored := p.curves(); fmt.Sprint(restored) != fmt.Sprint(first) {
		t.Errorf("the curve was %v, and is now %v", first, restored)
	}
	expectCounts(t, p.run(exitDone, []string{"--again"}), "3 measured 0 reused 0 failed 0 skipped 3 starts")
}

func TestAnUnpinnedConfigIsResumedButNotReused(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", shellRecipe("exec "+serveSim+" --parameters 50"), "1, 2, 3, 4")
	cmd := p.startUntil("[1/4]")
	_ = cmd.Process.Signal(syscall.SIGINT)
	_ = cmd.Wait()
	kept := len(p.curves()[0].Points)
	expectCounts(t, p.run(exitDone, nil), fmt.Sprintf("%d measured %d reused 0 failed 0 skipped 1 starts", 4-kept, kept))
	expectCounts(t, p.run(exitDone, nil), "4 measured 0 reused 0 failed 0 skipped 1 starts")
}

func TestASweepOfARunningServerResumes(t *testing.T) {
	t.Parallel()
	p := runProject{t, t.TempDir(), t.TempDir()}
	flags := runningFlags(runningSim(t, func(int64) bool { return false }), "--conc", "1,2,3,4,5", "--osl", "32")
	cmd := p.startUntil("[1/5]", flags...)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	if s := p.run(exitDone, flags); s.Points.Reused < 1 || s.Points.Reused+s.Points.Measured != 5 {
		t.Error(counts(s))
	}
}

func TestKill9AtRandomMomentsLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const kills, points = 50, 6
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	recipe := shellRecipe("echo $$ >> pids; exec " + serveSim + " --parameters 4")
	start := func(p runProject) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], p.args("run")...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	began := time.Now()
	if err := start(newRunProject(t, "example/tern", recipe, "1, 2, 3, 4, 5, 6")).Wait(); err != nil {
		t.Fatal(err)
	}
	whole := time.Since(began)

	for killed := 0; killed < kills; {
		// One sweep is killed again and again, from the making of its store on, until it gets through.
		p := newRunProject(t, "example/tern", recipe, "1, 2, 3, 4, 5, 6")
		for done := false; !done; {
			cmd := start(p)
			if killed < kills {
				defer time.AfterFunc(time.Duration(random.Int64N(int64(whole/2))), func() { _ = cmd.Process.Kill() }).Stop()
			}
			_ = cmd.Wait()
			if cmd.ProcessState.ExitCode() > 0 {
				t.Fatalf("a run after a kill ended with %v", cmd.ProcessState)
			}
			// A kill may also come after the run has recorded its end.
			stats := p.files("run_stats.json")
			if done = cmd.ProcessState.Success() || len(stats) > 0; !cmd.ProcessState.Success() {
				killed++
			}
		}
		var measured []int
		for _, r := range p.results() {
			if r.Status == result.OK {
				measured = append(measured, r.Conc)
			}
		}
		if slices.Sort(measured); fmt.Sprint(measured) != "[1 2 3 4 5 6]" || len(p.curves()[0].Points) != points {
			t.Fatalf("measured %v, and the curve has %s", measured, p.concs())
		}
		p.expectNoProcess(30 * time.Second)
	}
}

func TestTwoSweepsShareAStore(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", shellRecipe("exec "+serveSim+" --parameters 80"), "1, 2, 3, 4")
	other := p.startUntil("ready after", "--conc", "1", "2", "3")
	p.run(exitDone, []string{"--conc", "4"})
	if err := other.Wait(); err != nil || p.concs() != "[1 2 3 4]" {
		t.Errorf("the other sweep ended with %v, and the curve has %s", err, p.concs())
	}
}

func TestAFullDiskIsAClearErrorAndKeepsEarlierResults(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1, 2")
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", p.store).CombinedOutput(); err != nil {
		testenv.Missing(t, "needs to mount a small file system, as root on Linux: %s", out)
	}
	t.Cleanup(func() { _ = exec.Command("umount", p.store).Run() })
	p.run(exitDone, []string{"--conc", "1"})
	ballast := filepath.Join(p.store, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 2<<20), 0o644); err == nil {
		t.Fatal("the disk is not full")
	}
	if out := invoke(t, p.args("run")...).expect(t, exitNotRun, p.store); !strings.Contains(out.stderr, "disk is full") && !strings.Contains(out.stderr, "no space left") {
		t.Errorf("the error does not name the cause: %s", out.stderr)
	}
	if err := os.Remove(ballast); err != nil {
		t.Fatal(err)
	}
	expectCounts(t, p.run(exitDone, nil), "1 measured 1 reused 0 failed 0 skipped 1 starts")
}

func TestAnInterruptedRunWithAgainPromisesNoResume(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", shellRecipe("kill -INT $(cat run.pid); sleep 60"), "1")
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `echo $$ > run.pid; exec "$@"`, "sh", os.Args[0]}, p.args("run", "--again")...)...)
	cmd.Dir = p.root
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "would start over") {
		t.Errorf("it said:\n%s", out)
	}
}
