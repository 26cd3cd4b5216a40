package cli

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

// planCase is a command line with the output of upstream's planner for it.
type planCase struct {
	Name   string
	Args   []string
	Expect string
	Error  bool
	Edits  []struct{ File, Append, Find, Replace, After string }
}

func planDecode(t testing.TB, r io.Reader, into any) {
	t.Helper()
	if err := json.NewDecoder(r).Decode(into); err != nil {
		t.Fatal(err)
	}
}

func planRead(t testing.TB, elem ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (c planCase) run(t *testing.T, cases string) {
	got := invoke(t, c.Args...)
	if c.Error {
		if got.status == exitDone || got.stdout != "" || got.stderr == "" {
			t.Fatalf("want a failure with only a message, got %+v", got)
		}
		return
	}
	got.expect(t, exitDone)
	expected, err := gzip.NewReader(strings.NewReader(planRead(t, cases, c.Expect)))
	if err != nil {
		t.Fatal(err)
	}
	var ours, theirs any
	planDecode(t, strings.NewReader(got.stdout), &ours)
	planDecode(t, expected, &theirs)
	if !reflect.DeepEqual(ours, theirs) {
		t.Errorf("the plan differs from %s", c.Expect)
	}
}

func TestPlanEqualsUpstreamsGenerator(t *testing.T) {
	dir := testenv.Reference(t, "cases", "plan")
	var cases []planCase
	planDecode(t, strings.NewReader(planRead(t, dir, "cases.json")), &cases)
	t.Chdir(testenv.Reference(t, "corpus", "inferencex-2026-08"))
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) { c.run(t, dir) })
	}
}

// planCorpusRepo makes a repository of the real catalog, tagged "before".
func planCorpusRepo(t testing.TB) string {
	corpus, repo := testenv.Reference(t, "corpus", "inferencex-2026-08"), t.TempDir()
	for _, name := range []string{"configs/amd-master.yaml", "configs/nvidia-master.yaml", "configs/runners.yaml", "perf-changelog.yaml"} {
		testenv.WriteFiles(t, repo, map[string]string{name: planRead(t, corpus, name)})
	}
	testenv.Git(t, repo, "tag", "before", testenv.Commit(t, repo))
	return repo
}

func TestPlanEqualsUpstreamsChangelogPlanner(t *testing.T) {
	dir := testenv.Reference(t, "cases", "plan")
	var file struct{ Cases []planCase }
	planDecode(t, strings.NewReader(planRead(t, dir, "changelog-cases.json")), &file)
	repo := planCorpusRepo(t)
	t.Chdir(repo)
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			testenv.Git(t, repo, "reset", "-q", "--hard", "before")
			for _, edit := range c.Edits {
				text := planRead(t, edit.File)
				at := strings.Index(text, edit.After)
				text = text[:at] + strings.Replace(text[at:], edit.Find, edit.Replace, 1) + edit.Append
				testenv.WriteFiles(t, repo, map[string]string{edit.File: text})
			}
			testenv.Git(t, repo, "tag", "-f", "after", testenv.Commit(t, repo))
			c.run(t, dir)
		})
	}
}
