package cli

import (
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
