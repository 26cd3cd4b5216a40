package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

func TestTokenCountsEqualLlamaServersOwn(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "llama-server")
	// Without its prompt cache the server counts every token of every prompt.
	p := newRunProject(t, testenv.TinyGGUF(t), `engine: llama.cpp
roles:
  agg:
    args: {parallel: 4, ctx-size: 2048, threads: 1, chat-template: chatml, offline: true, no-cache-prompt: true}
benchmark: {num_warmup_mult: 0}`, "1, 2, 4")
	if s := p.run(exitDone, nil); s.Points.Measured != 3 || p.concs() != "[1 2 4]" || p.curves()[0].Simulated {
		t.Fatalf("summary %+v, curves %+v", s, p.curves())
	}

	before := filepath.Dir(p.files("*.log")[0])
	for _, row := range p.files("agg_*.json") {
		var ours result.Bench
		readJSON(t, strings.Replace(row, "agg_", "", 1), &ours)
		after := filepath.Dir(row)
		// The server puts a BOS token before each prompt, which the input length leaves out.
		for name, want := range map[string]int{
			"prompt_tokens_total":    ours.TotalInputTokens + ours.Completed,
			"tokens_predicted_total": ours.TotalOutputTokens,
		} {
			if got := llamaCounter(t, after, name) - llamaCounter(t, before, name); got != want || want == 0 {
				t.Errorf("concurrency %d: the server's %s grew by %d, and we counted %d", *ours.MaxConcurrency, name, got, want)
			}
		}
		before = after
	}
}

func llamaCounter(t *testing.T, dir, name string) int {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(dir, "metrics-0.prom"))
	found := regexp.MustCompile(`(?m)^llamacpp:` + name + ` (\d+)$`).FindSubmatch(page)
	if found == nil {
		t.Fatalf("no %s in %s: %v", name, dir, err)
	}
	n, _ := strconv.Atoi(string(found[1]))
	return n
}
