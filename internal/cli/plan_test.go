package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/plan"
	"infersweep/internal/testenv"
)

const (
	planMasterFile = "configs/zoo-master.yaml"
	planLogFile    = "perf-changelog.yaml"
	planMaster     = `otter:
  image: zoo/engine:1  # keep this comment
  model: zoo/Otter
  model-prefix: otter
  precision: fp8
  framework: vllm
  runner: z1
  multinode: false
  scenarios:
    fixed-seq-len:
    - {isl: 1024, osl: 1024, search-space: [{tp: 2, conc-list: [8, 4]}]}
`
	planLog = "- config-keys:\n    - otter\n  description:\n    - \"First\"\n  pr-link: https://example.com/zoo/bench/pull/1\n"
)

// planRepo enters a repository with one config, on the branch "work" off "main".
func planRepo(t *testing.T) string {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{planMasterFile: planMaster, planLogFile: planLog})
	testenv.Commit(t, dir)
	testenv.Git(t, dir, "checkout", "-q", "-b", "work")
	t.Chdir(dir)
	return dir
}

func planRows(t *testing.T, args ...string) []plan.Row {
	t.Helper()
	rows, err := plan.ReadRows("stdout", strings.NewReader(invoke(t, args...).expect(t, exitDone).stdout))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestPlanFindsTheCatalog(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"repo/inferencex-e2e/" + planMasterFile: planMaster, "loose.yaml": planMaster})
	for cwd, flags := range map[string][]string{
		"repo":                        nil,
		"repo/inferencex-e2e/configs": {"--config-files", "zoo-master.yaml"},
		"repo/inferencex-e2e":         {"--config-files", filepath.Join(dir, "loose.yaml")},
		".":                           {"--root", "repo", "--config-files", planMasterFile},
		"./":                          {"--config-files", "repo/inferencex-e2e/" + planMasterFile},
	} {
		t.Chdir(filepath.Join(dir, cwd))
		if rows := planRows(t, append([]string{"plan", "test-config", "otter"}, flags...)...); len(rows) != 2 {
			t.Errorf("in %s there are %d rows", cwd, len(rows))
		}
	}
	t.Chdir(dir)
	invoke(t, "plan", "full-sweep").expect(t, exitNotRun, "--root")
}

func TestPlanRefusesBadInputAndPrintsNoPlan(t *testing.T) {
	dir := planRepo(t)
	for _, args := range []string{"", "ful-sweep", "test-config", "test-config otter --conc 0", "full-sweep --max-tp 0", "full-sweep --smoke --no-evals"} {
		invoke(t, strings.Fields("plan "+args)...).expect(t, exitUsage)
	}
	invoke(t, "plan", "changelog", "--base-ref", "mian").expect(t, exitNotRun, "mian")
	invoke(t, "plan", "changelog", "--base-ref", "main").expect(t, exitFindings, "has no entry that main lacks")
	testenv.WriteFiles(t, dir, map[string]string{
		planMasterFile:          strings.NewReplacer("precision", "precison", "tp: 2", "tp: two").Replace(planMaster),
		"configs/x-master.yaml": "-> " + os.DevNull,
	})
	got := invoke(t, "plan", "full-sweep").expect(t, exitFindings, `zoo-master.yaml:5: error: otter: unknown field "precison"`, "zoo-master.yaml:11:", "out of the tree")
	if got.stdout != "" {
		t.Errorf("a failed plan printed %q", got.stdout)
	}
}

// planDiverge commits one new entry on "work" and another on "main".
func planDiverge(t *testing.T, dir string) {
	testenv.Git(t, dir, "checkout", "-q", "main")
	invoke(t, "changelog", "add", "otter", "-m", "Theirs", "--pr", "2").expect(t, exitDone)
	testenv.Commit(t, dir)
	testenv.Git(t, dir, "checkout", "-q", "work")
	invoke(t, "changelog", "add", "ot*", "-m", "Mine", "--pr", "3").expect(t, exitDone)
	testenv.Commit(t, dir)
}

func TestPlanChangelogOfABranchThatIsBehind(t *testing.T) {
	planDiverge(t, planRepo(t))
	args := []string{"plan", "changelog", "--base-ref", "main", "--head-ref", "work"}
	for label, want := range map[string]int{"sweep-enabled": 1, "full-sweep-enabled": 2} {
		if rows := planRows(t, append(args, "--labels", label)...); len(rows) != want || rows[0].Conc[0] != 4 {
			t.Errorf("%s gives %d rows, the first at %v", label, len(rows), rows[0].Conc)
		}
	}
	invoke(t, append(args, "--pr", "4")...).expect(t, exitFindings, "does not name this pull request")
}

func TestPlanChangelogAcrossTheMoveToASubfolder(t *testing.T) {
	dir := planRepo(t)
	testenv.WriteFiles(t, dir, map[string]string{"inferencex-e2e/perf-changelog/README.md": ""})
	testenv.Git(t, dir, "mv", "configs", planLogFile, "inferencex-e2e")
	invoke(t, "changelog", "add", "otter", "-m", "Again").expect(t, exitFindings, "--pr")
	invoke(t, "changelog", "add", "otter", "-m", "Again", "--pr", "2").expect(t, exitDone)
	if rows := planRows(t, "plan", "changelog", "--base-ref", "main"); len(rows) != 2 {
		t.Errorf("there are %d rows", len(rows))
	}
}
