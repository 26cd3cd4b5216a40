package cli

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/sim"
	"infersweep/internal/store"
	"infersweep/internal/testenv"
)

// steepRecipe's speed falls to about a fifth between 1 and 32 users, far beyond any noise of a busy host.
func steepRecipe(more string) string {
	return "engine: sim\nroles: {agg: {args: {parameters: 20, chip-compute: 200" + more + "}}}" + quickLoad
}

// prints checks that a command succeeds with these texts in its standard output.
func (p runProject) prints(args []string, texts ...string) {
	p.Helper()
	out := invoke(p.TB, p.args(args...)...).expect(p.TB, exitDone).stdout
	for _, text := range texts {
		if !strings.Contains(out, text) {
			p.Errorf("the output lacks %q:\n%s", text, out)
		}
	}
}

func TestFillAddsPointsOnTheServerThatIsUp(t *testing.T) {
	t.Parallel()
	p, flags := newRunProject(t, "example/tern", steepRecipe(""), "1, 32"), []string{"--fill", "--max-points", "2"}
	p.run(exitDone, nil)
	p.prints([]string{"frontier"}, "Try concurrency")

	s := p.run(exitDone, append(flags, "--again"), "for the gap from", "[4/4]")
	if s.ServerStarts != 1 || s.Points.Added != 2 || s.Points.Measured != 4 || len(p.curves()[0].Points) != 4 || len(s.Search.Edits) != 1 {
		t.Fatalf("got %+v, %+v", s, s.Search)
	}
	seeds := map[uint32]bool{}
	for _, r := range p.results() {
		seeds[*r.Seed] = true
	}
	if again := p.run(exitDone, flags); again.Points.Reused != 4 || again.ServerStarts != 0 || len(seeds) != 4 {
		t.Errorf("with %d seeds, the same command again gave %+v", len(seeds), again)
	}

	edit := s.Search.Edits[0]
	master, _ := os.ReadFile(filepath.Join(p.root, edit.File))
	lines := strings.Split(string(master), "\n")
	list, _ := json.Marshal(edit.ConcList)
	lines[edit.Line-1] = strings.Replace(lines[edit.Line-1], "[1, 32]", string(list), 1)
	testenv.WriteFiles(t, p.root, map[string]string{edit.File: strings.Join(lines, "\n")})
	if edited := p.run(exitDone, nil); edited.Points.Reused != 2+len(edit.Added) || edited.Points.Measured != 0 {
		t.Errorf("after the edit %+v: %+v", edit, edited)
	}
}

func TestFillStartsAServerWhereNoneIsUp(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", steepRecipe(""), "1, 32")
	p.run(exitDone, nil)
	if s := p.run(exitDone, []string{"--fill", "--max-gpu-time", "1ms"}); s.Points.Added != 0 || !s.Search.OutOfBudget {
		t.Errorf("with no time for a point: %+v", s)
	}
	if s := p.run(exitDone, []string{"--fill", "--max-points", "2"}); s.ServerStarts != 1 || s.Points.Reused != 2 || s.Points.Measured != 2 {
		t.Errorf("after reused points: %+v", s)
	}
	if s := p.run(exitDone, []string{"--fill", "--max-points", "1", "--fresh-server", "--again"}); s.ServerStarts != 3 || s.Points.Measured != 3 {
		t.Errorf("with fresh servers: %+v", s)
	}
}

func TestFillDerivesAVariantFromItsNeighbour(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", `base:
  engine: sim
  roles: {agg: {args: {parameters: 20, chip-compute: 200}}}
  benchmark: {num_prompts_mult: 2, num_warmup_mult: 0}
override_one: {benchmark: {env: {CONC: 1}}, roles: {agg: {args: {max-num-seqs: 1}}}}
override_many: {benchmark: {env: {CONC: 32}}, roles: {agg: {args: {max-num-seqs: 32}}}}
`, "1, 32")
	p.prints([]string{"run", "--fill", "--max-points", "1"},
		"derived from its neighbour recipe.yaml:override_many", "Server starts: 2.", "3 of 3 points measured")
}

func TestSearchSurvivesRunningOutOfMemory(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", steepRecipe(", oom-above: 20"), "2")
	s := p.run(exitDone, []string{"--search", "--max-points", "3", "--repeat", "2"})
	if s.Search.Overloaded != 2 || s.Points.Measured != 4 || p.concs() != "[8 16]" {
		t.Errorf("got %+v, %+v at %s", s, s.Search, p.concs())
	}
	var rates map[string]store.SuccessRate
	if readJSON(t, p.files("run_stats.json")[0], &rates); rates["local"].Succeeded != rates["local"].Total {
		t.Errorf("success rates %v", rates)
	}
}

func TestAServerWithNoListIsSearchedWithinBounds(t *testing.T) {
	t.Parallel()
	endless := sim.Chip{Name: "endless", Memory: 1e15, Bandwidth: 1e12, Compute: 1e30, Link: 1e30}
	engine := sim.Handler(t.Context(), sim.Config{
		Model: "tern", MaxModelLen: 4096, MaxSequences: 4096, MaxBatchedTokens: 1 << 20,
		Profile: sim.Profile{Chip: endless, TensorParallel: 1, Parameters: 50e9},
	})
	server := httptest.NewServer(engine)
	defer server.Close()
	p := runProject{t, t.TempDir(), t.TempDir()}
	s := p.run(exitDone, runningFlags(server.URL, "--num-prompts-mult", "1", "--max-conc", "40", "--max-points", "3"))
	if !strings.HasSuffix(p.concs(), "8 32 40]") || s.Points.Added > 3 {
		t.Errorf("got %+v at %s", s, p.concs())
	}
}

func TestTargetIsAnswered(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", steepRecipe(""), "1, 32")
	s := p.run(exitDone, []string{"--target", "80 tokens/s/user and p99 TTFT under 20 s"})
	answer, concs := s.Search.Answers[0], []int{}
	for _, point := range p.curves()[0].Points {
		if point.X >= 80 {
			concs = append(concs, point.Conc)
		}
	}
	if answer.Conc != slices.Max(concs) || answer.Conc == 1 || !strings.Contains(answer.Limit, fmt.Sprint("concurrency ", answer.Conc+1, ",")) {
		t.Errorf("got %+v; the target held at %v", answer, concs)
	}
	p.prints([]string{"run", "--target", "9000 tok/s/user"}, "TP1: none; at concurrency 1")
}

func TestSearchFlagsAreChecked(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", steepRecipe(""), "1")
	for want, flags := range map[string][]string{
		"only applies with --fill": {"--max-points", "3"}, "above 0": {"--fill", "--max-points", "0"},
		"s or ms": {"--target", "ttft < 2"}, "--baseline": {"--fill", "--baseline", "--image", "x"},
	} {
		invoke(t, p.args(append([]string{"run"}, flags...)...)...).expect(t, exitUsage, want)
	}
}

func TestASearchAfterARetryMeasuresNoPointTwice(t *testing.T) {
	t.Parallel()
	const steep = serveSim + " --parameters 20 --chip-compute 200"
	p := newRunProject(t, "example/tern", shellRecipe(`if [ ! -e failed ]; then touch failed; `+steep+` --crash-after 3; echo GPU has fallen off the bus; exit 1; fi; exec `+steep), "1, 2")
	p.run(exitDone, []string{"--target", "9000 tok/s/user"}, "trying again")
	if r := p.results(); len(r) != 2 {
		t.Errorf("%d measurements of %s", len(r), p.concs())
	}
}

func TestAnAddedPointCountsAgainstTheBudgetThoughTheCatalogListsIt(t *testing.T) {
	t.Parallel()
	p, flags := newRunProject(t, "example/tern", steepRecipe(""), "8, 32"), []string{"--search", "--max-points", "1"}
	expectCounts(t, p.run(exitDone, flags), "2 measured 0 reused 0 failed 0 skipped 1 starts")
	expectCounts(t, p.run(exitDone, flags), "0 measured 2 reused 0 failed 0 skipped 0 starts")
}

func TestAFailedCanaryIsNotTakenForASpentBudget(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", steepRecipe(", oom-above: 1"), "8")
	if s := p.run(exitFindings, []string{"--search", "--canary"}); s.Search.OutOfBudget {
		t.Errorf("got %+v", s.Search)
	}
}
