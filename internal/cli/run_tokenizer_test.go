package cli

import (
	"path/filepath"
	"testing"
)

func TestWrongTokenizerStartsNoServer(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {}}"+quickLoad, "1")
	missing := filepath.Join(t.TempDir(), "tokeniser")
	invoke(t, p.args("run", "--tokenizer", missing)...).expect(t, exitFindings, "--tokenizer", missing)
	if logs := p.files("*.log"); logs != nil {
		t.Errorf("a server was started: %v", logs)
	}
}
