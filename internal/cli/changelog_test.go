package cli

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

func changelogExpectMerged(t *testing.T) {
	t.Helper()
	theirs := strings.NewReplacer("First", "Theirs", "/1", "/2").Replace(planLog)
	mine := strings.NewReplacer("otter", "ot*", "First", "Mine", "/1", "/3").Replace(planLog)
	if got := planRead(t, planLogFile); got != planLog+"\n"+theirs+"\n"+mine {
		t.Errorf("the changelog is:\n%s", got)
	}
}

func TestChangelogMergeAsGitsDriver(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{{"work", "merge", "main"}, {"work", "rebase", "main"}, {"main", "merge", "work"}} {
		dir := planRepo(t)
		planDiverge(t, dir)
		testenv.WriteFiles(t, dir, map[string]string{".git/info/attributes": planLogFile + " merge=changelog\n"})
		testenv.Git(t, dir, "config", "merge.changelog.driver", "'"+program+"' changelog merge %O %A %B")
		testenv.Git(t, dir, "checkout", "-q", c[0])
		testenv.Git(t, dir, c[1], c[2])
		changelogExpectMerged(t)
	}
}

func TestChangelogMergeResolvesAConflict(t *testing.T) {
	planDiverge(t, planRepo(t))
	invoke(t, "changelog", "merge").expect(t, exitNotRun, "no conflict")
	if out, _ := exec.Command("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "merge", "main").CombinedOutput(); !strings.Contains(planRead(t, planLogFile), "<<<<<<<") {
		t.Fatalf("git left no conflict: %s", out)
	}
	invoke(t, "changelog", "merge").expect(t, exitDone)
	changelogExpectMerged(t)
}

func TestChangelogMergeThatFailsLosesNeitherSide(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	testenv.WriteFiles(t, dir, map[string]string{
		"base": planLog, "ours": strings.Replace(planLog, "First", "Left", 1), "theirs": strings.Replace(planLog, "First", "Right", 1),
	})
	invoke(t, "changelog", "merge", "base", "ours", "theirs").expect(t, exitFindings, "was altered")
	if got := planRead(t, "ours"); !strings.Contains(got, "Left") || !strings.Contains(got, "Right") {
		t.Errorf("what is left is:\n%s", got)
	}
}

func TestChangelogPlaceholderIsFilledInAtTheMerge(t *testing.T) {
	planRepo(t)
	invoke(t, "changelog", "add", "oter", "-m", "Mine").expect(t, exitFindings, `did you mean "otter"?`)
	invoke(t, "changelog", "add", "otter", "-m", " ").expect(t, exitUsage)
	invoke(t, "changelog", "add", "otter", "-m", "Mine").expect(t, exitDone)
	draft := planRead(t, planLogFile)
	invoke(t, "changelog", "merge", "--base", "main", "--pr", "7").expect(t, exitDone)
	if got := planRead(t, planLogFile); got == draft || got != strings.Replace(draft, "XXX", "https://example.com/zoo/bench/pull/7", 1) {
		t.Errorf("the changelog is:\n%s", got)
	}
}
