package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// ReferenceServer builds the streaming server that records what it really
// sent, and returns the program's path.
func ReferenceServer(tb testing.TB) string {
	tb.Helper()
	program := filepath.Join(tb.TempDir(), "refserver")
	build := exec.Command(Program(tb, "go"), "build", "-buildvcs=false", "-o", program, ".")
	build.Dir = Reference(tb, "tools", "refserver")
	if out, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return program
}
