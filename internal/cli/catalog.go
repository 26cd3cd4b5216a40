package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/tree"
)

// catalogRoot is the absolute path of the folder that --root names, or else of
// the nearest one upwards that has a catalog.
func catalogRoot(cmd *cobra.Command) (string, error) {
	given := cmd.Flag("root").Value.String()
	dir, err := filepath.Abs(given)
	if err != nil {
		return "", err
	}
	if given != "" {
		root, _ := catalog.RootIn(dir)
		return root, nil
	}
	root, found := catalog.FindRoot(dir)
	if !found {
		return "", fmt.Errorf("no %s in %s or above; name the catalog's folder with --root, or start one with 'infersweep init'", catalog.MasterGlob, dir)
	}
	return root, nil
}

// openedCatalog is a valid catalog and the folder that it was read from.
type openedCatalog struct {
	*catalog.Catalog
	Root string // absolute
	*tree.Tree
}

// openCatalog loads the catalog of catalogRoot, and fails on any error in it.
// The caller closes it.
func openCatalog(cmd *cobra.Command) (*openedCatalog, error) {
	root, err := catalogRoot(cmd)
	if err != nil {
		return nil, err
	}
	return openCatalogAt(root, nil, "")
}

// openCatalogAt loads the catalog in root. The absolute paths masters and
// runners, unless empty, replace the usual files.
func openCatalogAt(root string, masters []string, runners string) (*openedCatalog, error) {
	dir, err := tree.Dir(root)
	if err != nil {
		return nil, err
	}
	file := func(path string) catalog.File {
		if name, inside := pathWithin(root, path); inside {
			return catalog.File{FS: dir, Path: name, Name: name}
		}
		return catalog.File{FS: os.DirFS(filepath.Dir(path)), Path: filepath.Base(path), Name: path}
	}
	var files catalog.Files
	for _, path := range masters {
		files.Masters = append(files.Masters, file(path))
	}
	if runners != "" {
		files.Runners = new(file(runners))
	}
	cat, findings := catalog.LoadFiles(dir, files)
	if err = findings.Err(); masters == nil && catalog.MasterFiles(dir) == nil {
		err = fmt.Errorf("no %s in %s", catalog.MasterGlob, root)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return &openedCatalog{cat, root, dir}, nil
}

// pathWithin gives an absolute path as a name in root's tree, if it lies there.
func pathWithin(root, path string) (name string, inside bool) {
	name, err := filepath.Rel(root, path)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// warnOrFail returns findings that hold an error, and prints any others.
func warnOrFail(cmd *cobra.Command, findings diag.List) error {
	if err := findings.Err(); err != nil || len(findings) == 0 {
		return err
	}
	findings.Sort()
	fmt.Fprintln(cmd.ErrOrStderr(), findings)
	return nil
}
