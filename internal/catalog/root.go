package catalog

import (
	"os"
	"path/filepath"

	"infersweep/internal/tree"
)

// RootIn returns the folder that holds dir's catalog: dir itself, or its
// subfolder of the newer layout. If neither has one it returns dir and false.
func RootIn(dir string) (root string, found bool) {
	for _, candidate := range []string{filepath.Join(dir, tree.Subfolder), dir} {
		if _, err := os.Stat(filepath.Join(candidate, RunnersFile)); err == nil || MasterFiles(os.DirFS(candidate)) != nil {
			return candidate, true
		}
	}
	return dir, false
}

// FindRoot looks for a catalog in the absolute path dir and then in each folder above.
func FindRoot(dir string) (root string, found bool) {
	for {
		if root, found := RootIn(dir); found {
			return root, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
}
