package cli

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/change"
	"infersweep/internal/testenv"
	"infersweep/internal/tree"
)

const (
	checkMasterFile = "configs/own-master.yaml"
	checkRecipeFile = "benchmarks/single_node/srt-slurm-recipes/lynx/one.yaml"
	checkMaster     = `lynx-fp8-desk:
  image: vllm/vllm-openai:v1
  model: acme/Lynx
  model-prefix: lynx
  runner: desk
  precision: fp8
  framework: vllm
  multinode: false
  srt-recipe-dir: lynx
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - { tp: 1, conc-list: [1, 2, 4], srt-recipe: one.yaml }
`
	checkRecipe = "schema: 2\nengine: vllm\nroles:\n  agg:\n    args: { max-num-seqs: 64 }\n    env: { HF_TOKEN: first }\n"
)

// checkProject commits a clean project, and returns the repository and the catalog's folder in it.
func checkProject(t *testing.T) (repo, root string) {
	repo = t.TempDir()
	root = filepath.Join(repo, tree.Subfolder)
	testenv.WriteFiles(t, root, map[string]string{
		checkMasterFile: checkMaster, checkRecipeFile: checkRecipe, "configs/runners.yaml": "labels:\n  desk: [desk_0]\n",
	})
	testenv.Commit(t, repo)
	return repo, root
}

func TestCheckFormats(t *testing.T) {
	repo, root := checkProject(t)
	if got := invoke(t, "check", "--root", repo, "--format", "json").expect(t, exitDone).stdout; got != "[]\n" {
		t.Errorf("a clean tree gives %q", got)
	}
	testenv.WriteFiles(t, root, map[string]string{
		checkMasterFile: strings.Replace(checkMaster, "runner: desk", "runner: dsek", 1),
		filepath.Dir(checkRecipeFile) + "/spare.yaml": checkRecipe,
	})
	for format, want := range map[string]string{
		"text":   "     5 | runner: dsek\n   fix : did you mean \"desk\"?\n\n1 error, 0 warnings, 1 note (--notes lists them)\n",
		"json":   `"file": "configs/own-master.yaml",`,
		"github": "::error file=inferencex-e2e/configs/own-master.yaml,line=5,title=unknown-runner::lynx-fp8-desk: ",
		"sarif":  `"uri": "inferencex-e2e/configs/own-master.yaml"`,
	} {
		if got := invoke(t, "check", "--root", repo, "--base", "HEAD", "--format", format).expect(t, exitFindings).stdout; !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", format, want, got)
		}
	}
	if got := invoke(t, "check", "--root", repo, "--notes").stdout; !strings.Contains(got, "[recipe-unused]") {
		t.Errorf("--notes gives:\n%s", got)
	}
}

func TestCheckRefusesWhatItCannotJudge(t *testing.T) {
	repo, _ := checkProject(t)
	invoke(t, "check", "--root", repo, "--pr", "7").expect(t, exitUsage, "needs --base")
	invoke(t, "check", "--root", repo, "--base", "").expect(t, exitUsage)
	invoke(t, "check", "--root", repo, "--base", "mian").expect(t, exitNotRun, "git: ", "mian")
	invoke(t, "check", "--root", t.TempDir()).expect(t, exitNotRun, "-master.yaml")
}

func TestPlanDiff(t *testing.T) {
	repo, root := checkProject(t)
	testenv.Git(t, repo, "checkout", "-q", "-b", "ahead")
	testenv.WriteFiles(t, root, map[string]string{checkMasterFile: strings.Replace(checkMaster, ":v1", ":v2", 1)})
	testenv.Commit(t, repo)
	testenv.Git(t, repo, "checkout", "-q", "main")
	if got := invoke(t, "plan", "diff", "ahead", "--root", root).expect(t, exitDone).stdout; !strings.HasPrefix(got, "Points: 0 added, 0 removed, 0 altered") {
		t.Errorf("what the base merged later counts:\n%s", got)
	}

	testenv.WriteFiles(t, root, map[string]string{
		checkMasterFile: strings.Replace(checkMaster, "[1, 2, 4]", "[2, 4, 8]", 1),
		checkRecipeFile: strings.NewReplacer("64", "128", "first", "second").Replace(checkRecipe),
	})
	want := `lynx-fp8-desk: altered
  ` + checkRecipeFile + `
      roles.agg.args.max-num-seqs: 64 -> 128
      roles.agg.env.HF_TOKEN: <secret> -> <secret>
  ~ 1k1k, tp1, concurrency 2, 4
      rendered agg --max-num-seqs: 64 -> 128
  + 1k1k, tp1, concurrency 8
  - 1k1k, tp1, concurrency 1

Points: 1 added, 1 removed, 2 altered. Configs affected: 1.
`
	if got := invoke(t, "plan", "diff", "ahead", "--root", root).expect(t, exitDone).stdout; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	var report change.Report
	if err := json.Unmarshal([]byte(invoke(t, "plan", "diff", "ahead", "--root", root, "--format", "json").stdout), &report); err != nil {
		t.Fatal(err)
	}
	if report.Points.Altered != 2 || report.Base != testenv.Git(t, repo, "rev-parse", "HEAD") || *report.Configs[0].Points[0].Flags[0].After != "128" {
		t.Errorf("got %+v", report)
	}

	for _, file := range []string{checkRecipeFile, checkMasterFile} {
		testenv.WriteFiles(t, root, map[string]string{file: "]"})
		if got := invoke(t, "plan", "diff", "ahead", "--root", root).expect(t, exitFindings, file+":1").stdout; got != "" {
			t.Errorf("a failed diff prints %q", got)
		}
	}
}
