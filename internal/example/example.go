// Package example holds the small project that demo sweeps and init writes.
package example

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed project
var embedded embed.FS

// Write copies the project into dir and returns the paths of its files. If one
// of them exists, it writes none and the error is fs.ErrExist.
func Write(dir string) ([]string, error) {
	project, err := fs.Sub(embedded, "project")
	if err != nil {
		return nil, err
	}
	var paths []string
	err = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s: %w; nothing was written", path, fs.ErrExist)
		}
		paths = append(paths, path)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return paths, os.CopyFS(dir, project)
}
