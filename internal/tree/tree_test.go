package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"infersweep/internal/testenv"
)

func openRepo(t *testing.T, dir string) *Repo {
	t.Helper()
	repo, err := OpenRepo(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { repo.Close() })
	return repo
}

func at(t *testing.T, dir, rev string) *Tree {
	t.Helper()
	tree, err := openRepo(t, dir).At(t.Context(), rev)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// bothWays runs test on the same files as a folder and as a revision.
func bothWays(t *testing.T, files map[string]string, test func(*testing.T, *Tree)) {
	dir := t.TempDir()
	testenv.WriteFiles(t, filepath.Join(dir, "project"), files)
	testenv.WriteFiles(t, dir, map[string]string{"secret": "outside"})
	testenv.Commit(t, dir)
	folder, err := Dir(filepath.Join(dir, "project"))
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	t.Run("folder", func(t *testing.T) { test(t, folder) })
	t.Run("revision", func(t *testing.T) { test(t, at(t, filepath.Join(dir, "project"), "HEAD")) })
}

func TestTreeIsAFileSystem(t *testing.T) {
	files := map[string]string{"a/b c.txt": "one", "a.b": "two", "a/é/empty": "", "link": "-> a/b c.txt"}
	bothWays(t, files, func(t *testing.T, tree *Tree) {
		if err := fstest.TestFS(tree, "a/b c.txt", "a.b", "a/é/empty", "link"); err != nil {
			t.Error(err)
		}
	})
}

func TestLinksStayInsideTheTree(t *testing.T) {
	files := map[string]string{
		"a/b/real": "text", "a/up": "-> ../short/./real", "short": "-> a/b", "back": "-> short/../up",
		"out": "-> ../secret", "absolute": "-> /secret", "round": "-> round", "dangling": "-> nothing",
		"big": strings.Repeat("x", MaxFileSize+1),
	}
	bothWays(t, files, func(t *testing.T, tree *Tree) {
		for name, want := range map[string]error{
			"out": ErrOutside, "absolute": ErrOutside, "round": ErrLoop, "dangling": fs.ErrNotExist,
			"big": ErrTooLarge, "a": ErrNotFile, "a/b/real/x": fs.ErrNotExist, "../secret": fs.ErrInvalid,
		} {
			if _, err := tree.ReadFile(name); !errors.Is(err, want) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
		var readers sync.WaitGroup
		for _, name := range []string{"a/up", "short/real", "back"} {
			readers.Go(func() {
				resolved, _ := tree.Resolve(name)
				if data, err := tree.ReadFile(name); string(data) != "text" || resolved != "a/b/real" {
					t.Errorf("%s: read %q at %q: %v", name, data, resolved, err)
				}
			})
		}
		readers.Wait()
	})
}

func TestRevisionBeforeTheMoveIsReadAtTheOldPlace(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"configs/a.yaml": "old"})
	before := testenv.Commit(t, dir)
	testenv.WriteFiles(t, dir, map[string]string{Subfolder + "/configs/a.yaml": "new", "other/x": ""})
	testenv.Commit(t, dir)
	for rev, want := range map[string]string{before: "old", "HEAD": "new"} {
		tree := at(t, filepath.Join(dir, Subfolder), rev)
		if data, err := tree.ReadFile("configs/a.yaml"); string(data) != want || tree.BlobID("configs/a.yaml") != Hash(data) {
			t.Errorf("at %s: %q, %v; want %q under its own hash", rev, data, err, want)
		}
	}
	if entries, err := at(t, filepath.Join(dir, "other"), before).ReadDir("."); len(entries) > 0 || err != nil {
		t.Errorf("a folder that is new since the revision lists %v, %v", entries, err)
	}
}

func TestMergeBaseAndBadRevisions(t *testing.T) {
	dir := t.TempDir()
	fork := testenv.Commit(t, dir)
	testenv.Commit(t, dir)
	testenv.Git(t, dir, "checkout", "-q", "-b", "topic", fork)
	testenv.WriteFiles(t, dir, map[string]string{"a": ""})
	testenv.Commit(t, dir)
	repo := openRepo(t, dir)
	if got, err := repo.MergeBase(t.Context(), "main", "HEAD"); got != fork {
		t.Errorf("merge base %q, %v; want %s", got, err, fork)
	}
	for _, rev := range []string{"mian", "--all"} {
		_, baseErr := repo.MergeBase(t.Context(), rev, "HEAD")
		_, atErr := repo.At(t.Context(), rev)
		for _, err := range []error{baseErr, atErr} {
			if err == nil || !strings.HasPrefix(err.Error(), "git: ") || !strings.Contains(err.Error(), rev) {
				t.Errorf("%s: got %v, want git's own error", rev, err)
			}
		}
	}
}

func TestReadingRunsNothingThatTheRepositoryConfigures(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"a": "text", ".gitattributes": "* filter=x diff=x\n"})
	testenv.Commit(t, dir)
	marker := filepath.Join(t.TempDir(), "ran")
	for _, key := range []string{"core.fsmonitor", "filter.x.smudge", "filter.x.clean", "diff.x.textconv"} {
		testenv.Git(t, dir, "config", key, "touch "+marker)
	}
	if data, err := at(t, dir, "HEAD").ReadFile("a"); string(data) != "text" {
		t.Errorf("read %q, %v", data, err)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("a configured command ran")
	}
}
