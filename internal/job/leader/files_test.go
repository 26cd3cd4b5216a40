package leader

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

func openRoot(t *testing.T, dir string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	return root
}

func TestFilesArriveWholeOverBrokenConnections(t *testing.T) {
	there, here := t.TempDir(), t.TempDir()
	files := map[string]string{
		"p/raw.json": strings.Repeat("0123456", pieceSize/2), "p/manifest.json": strings.Repeat("m", pieceSize+1), "s/empty.log": "", "s/z.log": "\xff\n",
	}
	testenv.WriteFiles(t, there, files)
	testenv.WriteFiles(t, there, map[string]string{"p/.half-written": "x"})
	root, broken := openRoot(t, here), errors.New("broken")
	var order []string
	for err := broken; err != nil; {
		have, _ := sizes(here)
		err = sendFiles(there, have, func(p piece) error {
			order = append(order, p.Path)
			return errors.Join(p.store(root), broken)
		})
		if err != nil && err.Error() != "broken" {
			t.Fatal(err)
		}
	}
	if len(order) != 7 || order[6] != "p/manifest.json" {
		t.Errorf("pieces of %q; want each once, and the manifest last and whole", order)
	}
	for name, want := range files {
		if got, err := root.ReadFile(name); err != nil || string(got) != want {
			t.Errorf("%s has %d bytes, want %d: %v", name, len(got), len(want), err)
		}
	}
}

func TestNoPieceLandsOutsideTheJobsFolder(t *testing.T) {
	outside, dir := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	root := openRoot(t, dir)
	for _, p := range []piece{
		{Path: "../" + filepath.Base(outside) + "/x"}, {Path: outside + "/x"}, {Path: "link/x"}, {Path: "a/../../x"}, {Path: ""},
		{Path: ".kubernetes.json"}, {Path: "hole", Offset: 1 << 40},
	} {
		if p.Data = []byte("x"); p.store(root) == nil {
			t.Errorf("%q at %d was stored", p.Path, p.Offset)
		}
	}
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("%s was written outside", entries[0].Name())
	}
}
