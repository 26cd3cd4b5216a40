// Package testenv finds what tests need from outside the repository. Where it
// is absent a test skips with the reason, or fails when CI=true.
package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test that lacks something from outside the repository.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// Program returns the path of a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, "needs %s on PATH", name)
	}
	return path
}

// startDir is the package's folder, noted before any test can leave it.
var startDir, _ = os.Getwd()

// Root returns the repository's root.
func Root(tb testing.TB) string {
	tb.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Fatalf("no go.mod above %s", startDir)
	return ""
}

// Reference returns a path in the reference material: real catalogs, expected
// outputs and the reference server, in the folder INFERSWEEP_REFERENCE names.
func Reference(tb testing.TB, elem ...string) string {
	tb.Helper()
	dir := cmp.Or(os.Getenv("INFERSWEEP_REFERENCE"), filepath.Join("..", "shared"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(tb), dir)
	}
	path := filepath.Join(append([]string{dir}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "needs the reference material (set INFERSWEEP_REFERENCE): %v", err)
	}
	return path
}
