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
