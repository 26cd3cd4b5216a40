package cli

import (
	"os"
	"testing"

	"infersweep/internal/testenv"
)

func TestEditedServerScriptMakesAnotherPoint(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := newRunProject(t, "example/tern", "engine: {type: command, command: [sh, serve.sh, '{host}:{port}']}\nroles: {agg: {}}"+quickLoad, "1")
	serve := func(flags string) {
		testenv.WriteFiles(t, p.root, map[string]string{"serve.sh": "exec '" + self + `' sim --addr "$1" --model example/tern ` + flags})
	}
	serve("")
	p.run(exitDone, nil)
	p.run(exitDone, nil)
	serve("--max-num-seqs 4")
	p.run(exitDone, nil)
	if r := p.results(); len(r) != 3 || r[0].Point != r[1].Point || r[1].Point == r[2].Point {
		t.Errorf("only the edit should change the point's identity: %+v", r)
	}
}
