package changelog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/tree"
)

const pulls = "https://example.com/zoo/bench/pull/"

func entry(key, link string) string {
	if !strings.ContainsAny(link, "XP/") {
		link = pulls + link
	}
	return fmt.Sprintf("- config-keys:\n    - %s\n  description:\n    - \"Tune %[1]s\"\n  pr-link: %s\n", key, link)
}

func list(entries ...string) string { return strings.Join(entries, "\n") }

var (
	ant, bee, cat = entry("ant", "1"), entry("bee", "2"), entry("cat", "3")
	old           = list(ant, bee)
)

func windows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func files(namesAndTexts ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		fsys[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return fsys
}

func judge(base, head fstest.MapFS, pr int) (added, findings string) {
	change, faults := Compare(base, head, File)
	for _, e := range change.Added {
		added += strings.Join(e.ConfigKeys, "")
	}
	return added, slices.Concat(faults, change.CheckHistory(), change.CheckLinks(pr)).Error()
}

func TestCompare(t *testing.T) {
	for _, c := range []struct{ head, added, finding string }{
		{list(old, cat), "cat", ""},
		{windows(list(old, cat)), "cat", ""},
		{"# Newest last.\n" + old, "", ""},
		{list(entry("ant", "9"), bee), "", ""},
		{list(entry("ant", "XXX"), bee), "", ":5: error: the corrected pr-link"},
		{list(strings.Replace(ant, "Tune", "Tuned", 1), bee, cat), "cat", ":4: error: the old entry for ant (" + pulls + "1) was altered"},
		{list(bee, cat), "cat", "ant (" + pulls + "1) was removed"},
		{list(ant, cat), "cat", "bee (" + pulls + "2) was removed"},
		{list(bee, ant), "", "was moved"},
		{list(ant, cat, bee), "cat", ":7: error: the new entry for cat"},
		{ant + bee, "", "warning: white space"},
		{strings.Replace(old, "- bee", "- bee ", 1), "", ":8: warning: white space"},
		{list(old, entry("cat", "XXX")), "cat", ":17: warning: pr-link is still the placeholder"},
		{list(old, entry("cat", "PLACEHOLDER")), "cat", ":17: error: pr-link"},
		{list(old, entry("cat", "4")), "cat", "write " + pulls + "3"},
		{list(old, entry("cat", "https://example.com/fork/bench/pull/3")), "cat", "does not name this pull request"},
		{list(old, cat+"  eval-only: true\n"), "cat", `:18: error: unknown field "eval-only"; did you mean "evals-only"?`},
		{list(old, cat+"  append-only: true\n  all-evals: true\n"), "cat", "runs no evals"},
		{list(old, cat+"  description: [again]\n"), "cat", "on line 18 repeats line 15"},
		{list(old, "- config-keys: [cat\n"), "", "yaml-syntax"},
	} {
		added, findings := judge(files(File, old), files(File, c.head), 3)
		if added != c.added || !strings.Contains(findings, c.finding) || strings.Count(findings, File) != min(len(c.finding), 1) {
			t.Errorf("want %q added and the finding %q; got %q and:\n%s", c.added, c.finding, added, findings)
		}
	}
}

func TestFaultsOfOldEntriesStopNoChange(t *testing.T) {
	for _, base := range []string{list(ant, bee+"  stray: 1\n"), list(ant+" broken\n", bee)} {
		if added, findings := judge(files(File, base), files(File, list(base, cat)), 3); added != "cat" || findings != "" {
			t.Errorf("added %q; %s", added, findings)
		}
		if _, findings := Read(files(File, base)); findings == nil {
			t.Errorf("reading all finds nothing in %q", base)
		}
	}
}

func TestPullRequestsOwnFiles(t *testing.T) {
	const first, own = "perf-changelog/2.yaml", "config-keys: [cat]\ndescription: [d]\n"
	base := files(File, old, first, own)
	for finding, head := range map[string]fstest.MapFS{
		"":                    files(File, old, first, own, "perf-changelog/3.yaml", own, "perf-changelog/README.md", ""),
		"rename it to 3.yaml": files(File, old, first, own, "perf-changelog/4.yaml", own),
		"like 123.yaml":       files(File, old, first, own, "perf-changelog/mine.yaml", own),
		"name gives it":       files(File, old, first, own, "perf-changelog/3.yaml", own+"pr-link: XXX\n"),
		"was altered":         files(File, old, first, own+"no-evals: true\n", "perf-changelog/3.yaml", own),
		"was removed":         files(File, old, "perf-changelog/3.yaml", own),
	} {
		if added, findings := judge(base, head, 3); added != "cat" || !strings.Contains(findings, finding) || finding == "" && findings != "" {
			t.Errorf("want %q; got %q added and:\n%s", finding, added, findings)
		}
	}
	if entries, findings := Read(base); findings != nil || entries[2].PRLink != pulls+"2" {
		t.Errorf("read %d entries; %v", len(entries), findings)
	}
}

func TestAdd(t *testing.T) {
	e := &Entry{ConfigKeys: []string{"cat"}, Description: []string{"Tune cat"}}
	for before, want := range map[string]string{
		old: list(old, cat), old + "\n": list(old, cat), strings.TrimSpace(old): list(old, cat), windows(old): windows(list(old, cat)),
	} {
		if edit, err := Add(files(File, before), e, 3); err != nil || string(edit.After) != want {
			t.Errorf("got %q, %v", edit.After, err)
		}
	}
	for before, want := range map[string]string{"pr-link: " + pulls + "1\n": "yaml-syntax", "\xff\xfe-\x00": "only a UTF-8 file", "": "links to a repository"} {
		if _, err := Add(files(File, before), e, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", before, want, err)
		}
	}
}

func TestAddedTextStaysText(t *testing.T) {
	e := &Entry{ConfigKeys: []string{"*-cat", "1.0", "a: b"}, Description: []string{"\"新\" #1\n- config-keys:\t\\ \x01\u2028"}, AllEvals: true}
	for name, fsys := range map[string]fstest.MapFS{File: files(File, old), "perf-changelog/3.yaml": files("perf-changelog/README.md", "")} {
		edit, err := Add(fsys, e, 3)
		if err != nil || edit.Name != name {
			t.Fatalf("edits %s: %v", edit.Name, err)
		}
		entries, findings := Read(files(name, string(edit.After)))
		if got := entries[len(entries)-1]; findings != nil || !slices.Equal(got.ConfigKeys, e.ConfigKeys) || !slices.Equal(got.Description, e.Description) || !got.AllEvals {
			t.Errorf("read back %+v; %v", got, findings)
		}
	}
}

func TestMerge(t *testing.T) {
	dog, draft, fixed := entry("dog", "4"), entry("dog", "XXX"), entry("ant", "9")
	for _, c := range []struct{ branch, main, want, refusal string }{
		{branch: list(old, draft), want: list(old, cat, dog)},
		{branch: list(old, draft), main: old, want: list(old, dog)},
		{branch: old + "\n\n# Why.\n" + draft + "\n\n", want: list(old, cat, "# Why.\n"+dog)},
		{branch: windows(list(old, draft)), want: list(old, cat, dog)},
		{branch: list(old, draft), main: windows(list(old, cat)), want: windows(list(old, cat, dog))},
		{branch: list(old, entry("cat", "XXX"), draft), want: list(old, cat, dog)},
		{branch: list(old, entry("ant", "XXX")), want: list(old, cat, entry("ant", "4"))},
		{branch: list(fixed, bee), want: list(fixed, bee, cat)},
		{branch: list(fixed, bee), main: windows(list(old, cat)), want: windows(list(fixed, bee, cat))},
		{branch: list(old, entry("cat", "XXX")), refusal: "already has every new entry"},
		{branch: list(old, entry("dog", "5")), refusal: "does not name this pull request"},
		{branch: list(fixed, bee, draft), refusal: "either adds entries or corrects links"},
		{branch: list(bee, draft), refusal: "was removed"},
		{branch: "# Lost.\n" + list(old, draft), refusal: "other than by adding"},
		{branch: list(fixed, bee) + "# Lost.\n", refusal: "nothing but pr-link lines"},
		{branch: list(fixed, bee), main: list(entry("ant", "8"), bee), refusal: "links it to " + pulls + "8"},
		{branch: list(fixed, bee), main: list(entry("asp", "1"), bee), refusal: "changed that entry"},
		{branch: list(fixed, bee), main: list(fixed, bee, cat), refusal: "already has every correction"},
	} {
		got, err := Merge([]byte(old), []byte(c.branch), []byte(cmp.Or(c.main, list(old, cat))), 4)
		if string(got) != c.want || !strings.Contains(fmt.Sprint(err), cmp.Or(c.refusal, "<nil>")) {
			t.Errorf("merging %q\ngot %q, %v", c.branch, got, err)
		}
	}
}

func TestOursIsMain(t *testing.T) {
	main, dog := []byte(list(old, cat)), []byte(list(old, entry("dog", "4")))
	for _, c := range []struct {
		trunks [][]byte
		pr     int
	}{{[][]byte{[]byte(old), main}, 0}, {nil, 4}} {
		if !OursIsMain(tree.Conflict{Base: []byte(old), Ours: main, Theirs: dog}, slices.Values(c.trunks), c.pr) ||
			OursIsMain(tree.Conflict{Base: []byte(old), Ours: dog, Theirs: main}, slices.Values(c.trunks), c.pr) {
			t.Errorf("the sides are mixed up with %d trunks and pull request %d", len(c.trunks), c.pr)
		}
	}
}

// A merge that succeeds without correcting links keeps every byte of main.
func FuzzMerge(f *testing.F) {
	f.Add(old, list(old, entry("dog", "XXX")), list(old, cat))
	f.Add(old, list(entry("ant", "9"), bee), windows(old))
	f.Fuzz(func(t *testing.T, base, branch, main string) {
		change, _ := Compare(files(File, base), files(File, branch), File)
		merged, err := Merge([]byte(base), []byte(branch), []byte(main), 4)
		if err == nil && !change.CorrectsLinks() && !strings.HasPrefix(string(merged), main) {
			t.Errorf("merged to %q", merged)
		}
	})
}
