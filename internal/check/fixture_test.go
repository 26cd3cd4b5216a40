package check

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"infersweep/internal/change"
	"infersweep/internal/diag"
	"infersweep/internal/testenv"
)

// project is a tree's files by name.
type project map[string]string

func readArchive(t *testing.T, name string) *txtar.Archive {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func readProject(t *testing.T, name string) project {
	t.Helper()
	p := project{}
	for _, file := range readArchive(t, name).Files {
		p[file.Name] = string(file.Data)
	}
	return p
}

// edit replaces the one place in a file that has old. With an empty old it appends.
type edit struct{ file, old, new string }

func (p project) with(t *testing.T, edits ...edit) project {
	t.Helper()
	edited := maps.Clone(p)
	for _, e := range edits {
		switch text := edited[e.file]; {
		case e.old == "":
			edited[e.file] += e.new
		case strings.Count(text, e.old) == 1:
			edited[e.file] = strings.Replace(text, e.old, e.new, 1)
		default:
			t.Fatalf("%s has %q %d times", e.file, e.old, strings.Count(text, e.old))
		}
	}
	return edited
}

// hunk reads an edit whose lines start with -, + or a space.
func hunk(file, lines string) edit {
	e := edit{file: file}
	for line := range strings.Lines(lines) {
		if line[0] != '+' {
			e.old += line[1:]
		}
		if line[0] != '-' {
			e.new += line[1:]
		}
	}
	return e
}

// check runs the rules on head as uncommitted edits to base, as pull request 3,
// or on the whole of head if base is nil. It also gives the findings as text.
func check(t *testing.T, base, head project) (diag.List, string) {
	t.Helper()
	dir, commit := t.TempDir(), ""
	if base != nil {
		testenv.WriteFiles(t, dir, base)
		commit = testenv.Commit(t, dir)
	}
	for name := range base {
		if _, kept := head[name]; !kept {
			testenv.Git(t, dir, "rm", "-q", name)
		}
	}
	testenv.WriteFiles(t, dir, head)
	revisions, err := change.Open(t.Context(), dir, commit)
	if err != nil {
		t.Fatal(err)
	}
	defer revisions.Close()
	findings := Run(revisions, 3)
	var text strings.Builder
	if err := findings.WriteText(&text, revisions.Head.Files.Line); err != nil {
		t.Fatal(err)
	}
	return findings, text.String()
}

// expect fails the test unless the findings are of exactly these rules, in order.
func expect(t *testing.T, base, head project, rules string) string {
	t.Helper()
	findings, text := check(t, base, head)
	var got []string
	for _, f := range findings {
		got = append(got, f.Rule)
	}
	if strings.Join(got, " ") != rules {
		t.Errorf("want %s, got:\n%s", cmp.Or(rules, "nothing"), text)
	}
	return text
}
