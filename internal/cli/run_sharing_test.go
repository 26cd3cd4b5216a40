package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestFreshServersAreFreshForRepeatsToo(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1, 2")
	flags := []string{"--fresh-server", "--repeat", "2"}
	p.prints(append([]string{"run", "--dry-run"}, flags...), "Server starts: 4.")
	expectCounts(t, p.run(exitDone, flags), "4 measured 0 reused 0 failed 0 skipped 4 starts")
}

func TestARecipesOwnCommandSharesNoServer(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {}}\nbenchmark: {type: custom, command: my-client}", "1, 2")
	p.prints([]string{"run", "--dry-run"}, "Server starts: 2.")
}

// Among 3,000 prompts, some 17 pairs start at the same place in the vocabulary.
func TestNoPromptOnASharedServerIsFoundInItsCache(t *testing.T) {
	t.Parallel()
	const recipe = "engine: sim\nroles: {agg: {args: {parameters: 1, prefix-cache-tokens: -1}}}\nbenchmark: {num_prompts_mult: 10, num_warmup_mult: 0}"
	p := newRunProject(t, "example/tern", recipe, "50, 100")
	p.run(exitDone, []string{"--repeat", "2"})
	pages := p.files("*.prom")
	for _, name := range pages {
		page, _ := os.ReadFile(name)
		if hits := regexp.MustCompile(`(?m)^vllm:prefix_cache_hits_total.* (\S+)$`).FindSubmatch(page); hits == nil || string(hits[1]) != "0" {
			t.Errorf("%s counts the hits %q", name, hits)
		}
	}
	if len(pages) < 4 {
		t.Errorf("metrics pages %v", pages)
	}
}

func TestAConfigsNameIsNoPartOfItsPoints(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1")
	p.run(exitDone, nil)
	p.editMaster("one:", "two:")
	expectCounts(t, p.run(exitDone, nil), "0 measured 1 reused 0 failed 0 skipped 0 starts")

	master, _ := os.ReadFile(filepath.Join(p.root, "configs", "test-master.yaml"))
	p.editMaster("two:", string(master)+"twin:")
	expectCounts(t, p.run(exitDone, []string{"--again"}), "2 measured 0 reused 0 failed 0 skipped 1 starts")
	if r := p.results(); *r[1].Seed == *r[2].Seed {
		t.Error("two configs sent one server the same prompts")
	}
}
