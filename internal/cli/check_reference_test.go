package cli

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"infersweep/internal/check"
	"infersweep/internal/diag"
	"infersweep/internal/testenv"
)

// overlayCheckCase copies a folder, if there is one, over dir, links as links.
func overlayCheckCase(t *testing.T, from, dir string) {
	t.Helper()
	if _, err := os.Stat(from); err != nil {
		return
	}
	files, source := map[string]string{}, os.DirFS(from)
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := fs.ReadLink(source, name); err == nil {
			files[name] = "-> " + target
			return nil
		}
		data, err := fs.ReadFile(source, name)
		files[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	testenv.WriteFiles(t, dir, files)
}

func checkRecords(t *testing.T, args ...string) ([]diag.Record, outcome) {
	t.Helper()
	got := invoke(t, append([]string{"check", "--format", "json"}, args...)...)
	var records []diag.Record
	if err := json.Unmarshal([]byte(got.stdout), &records); err != nil {
		t.Fatalf("%v\nstdout: %s\nstderr: %s", err, got.stdout, got.stderr)
	}
	return records, got
}

func TestCheckReferenceCases(t *testing.T) {
	cases := testenv.Reference(t, "cases", "check")
	if records, _ := checkRecords(t, "--root", filepath.Join(cases, "_clean")); len(records) > 0 {
		t.Errorf("the clean tree gives %v", records)
	}
	expectations, _ := filepath.Glob(filepath.Join(cases, "*", "*.json"))
	if len(expectations) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range expectations {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) { runCheckCase(t, file) })
	}
}

func runCheckCase(t *testing.T, file string) {
	var want struct {
		PR      int
		Must    []struct{ Rule, File string }
		MustNot []string `json:"must_not"`
		Delete  []string
	}
	data, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(data, &want) != nil {
		t.Fatalf("cannot read %s: %v", file, err)
	}
	own, dir := filepath.Dir(file), t.TempDir()
	overlayCheckCase(t, filepath.Join(own, "..", "_clean"), dir)
	overlayCheckCase(t, filepath.Join(own, "base"), dir)
	args := []string{"--root", dir, "--base", testenv.Commit(t, dir)}
	overlayCheckCase(t, filepath.Join(own, "head"), dir)
	for _, name := range want.Delete {
		testenv.Git(t, dir, "rm", "-q", name)
	}
	if want.PR != 0 {
		args = append(args, "--pr", strconv.Itoa(want.PR))
	}
	records, got := checkRecords(t, args...)
	rules := check.Rules()
	for _, must := range want.Must {
		rule := rules[slices.IndexFunc(rules, func(r check.Rule) bool { return r.Name == must.Rule })]
		if !slices.ContainsFunc(records, func(r diag.Record) bool {
			return r.Rule == rule.Name && r.Severity == rule.Severity && r.File == must.File
		}) {
			t.Errorf("no %s in %s:\n%s", must.Rule, must.File, got.stdout)
		}
	}
	for _, record := range records {
		if slices.Contains(want.MustNot, record.Rule) {
			t.Errorf("false alarm: %v", record)
		}
	}
	if len(want.Must) == 0 {
		got.expect(t, exitDone)
	}
}
