package cli

import (
	"os"
	"os/exec"
	"testing"
)

func TestRunOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {}}"+quickLoad, "1, 2")
	reader, log, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	reader.Close()
	cmd := exec.CommandContext(t.Context(), os.Args[0], p.args("run")...)
	cmd.Stderr = log
	if err := cmd.Run(); err != nil || p.concs() != "[1 2]" {
		t.Errorf("the run ended with %v, and the curve has %s", err, p.concs())
	}
}
