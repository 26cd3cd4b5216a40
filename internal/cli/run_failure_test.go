package cli

import (
	"strings"
	"testing"

	"infersweep/internal/result"
	"infersweep/internal/store"
)

func TestOverloadKeepsLowerPointsAndSkipsHigherOnes(t *testing.T) {
	t.Parallel()
	recipe := "engine: sim\nroles: {agg: {args: {oom-above: 3}}}" + quickLoad
	p := newRunProject(t, "example/tern", recipe, "32, 1, 8, 2, 16")
	expectCounts(t, p.run(exitFindings, nil, "failed (overload)", "out of memory at concurrency 8"), "2 measured 0 reused 1 failed 2 skipped 1 starts")
	if p.concs() != "[1 2]" {
		t.Errorf("the curve has %s", p.concs())
	}
	p = newRunProject(t, "example/tern", recipe, "1, 8, 16")
	expectCounts(t, p.run(exitFindings, []string{"--fresh-server"}), "1 measured 0 reused 1 failed 1 skipped 2 starts")
}

func TestOnlyAFaultOfTheInfrastructureIsRetried(t *testing.T) {
	t.Parallel()
	once := `if [ ! -e failed ]; then touch failed; echo "$MESSAGE"; exit 1; fi; exec ` + serveSim
	p := newRunProject(t, "example/tern", shellRecipe(once)+"environment: {MESSAGE: 'CUDA error: uncorrectable ECC error encountered'}", "1, 2")
	expectCounts(t, p.run(exitDone, nil, "trying again"), "2 measured 0 reused 0 failed 0 skipped 2 starts")
	var rates map[string]store.SuccessRate
	if readJSON(t, p.files("run_stats.json")[0], &rates); rates["local"] != (store.SuccessRate{Succeeded: 1, Total: 2, Infrastructure: 1}) {
		t.Errorf("success rates %v", rates)
	}

	p = newRunProject(t, "example/tern", shellRecipe(once)+"environment: {MESSAGE: unrecognized arguments}", "1, 2")
	expectCounts(t, p.run(exitFindings, nil, "failed (recipe)"), "0 measured 0 reused 2 failed 0 skipped 1 starts")

	p = newRunProject(t, "example/tern", shellRecipe("echo GPU has fallen off the bus; exit 1"), "1")
	if expectCounts(t, p.run(exitFindings, nil), "0 measured 0 reused 1 failed 0 skipped 3 starts"); p.results()[0].Blame != result.BlameInfrastructure {
		t.Errorf("the blame is on the %s", p.results()[0].Blame)
	}
}

func TestCanaryAndFailFast(t *testing.T) {
	t.Parallel()
	const broken = "fail-start: no such kernel"
	for _, c := range []struct {
		args       []string
		flag, want string
	}{
		{[]string{broken, "", "max-num-seqs: 4"}, "--again", "2 measured 0 reused 1 failed 0 skipped 3 starts"},
		{[]string{broken, "", "max-num-seqs: 4"}, "--canary", "0 measured 0 reused 1 failed 2 skipped 1 starts"},
		{[]string{"", broken, "max-num-seqs: 4"}, "--canary", "2 measured 0 reused 1 failed 0 skipped 3 starts"},
		{[]string{"", broken, "max-num-seqs: 4"}, "--fail-fast", "1 measured 0 reused 1 failed 1 skipped 2 starts"},
	} {
		// The canary is the lightest point, wherever the config lists it.
		p := newRunProject(t, "example/tern", variantsRecipe(c.args...), "4, 2, 1")
		if got := counts(p.run(exitFindings, []string{c.flag}, "no such kernel")); got != c.want {
			t.Errorf("%s with %s: %s, want %s", c.flag, strings.Join(c.args, "|"), got, c.want)
		}
	}
}

func TestFailFastReachesTheLaterLengthsOfASharedServer(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", variantsRecipe("crash-after: 3", "max-num-seqs: 2"), "1, 2")
	p.editMaster("      - isl: 64", "      - {isl: 128, osl: 16, search-space: [{tp: 1, conc-list: [1, 2], srt-recipe: recipe.yaml}]}\n      - isl: 64")
	expectCounts(t, p.run(exitFindings, []string{"--fail-fast"}), "2 measured 0 reused 1 failed 1 skipped 2 starts")
}

func TestTheCanaryAfterReusedPoints(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", variantsRecipe("", "max-num-seqs: 2", "fail-start: no such kernel"), "1, 4, 2")
	p.run(exitDone, []string{"--conc", "1"})
	expectCounts(t, p.run(exitFindings, []string{"--canary"}), "1 measured 1 reused 1 failed 0 skipped 2 starts")

	p = newRunProject(t, "example/tern", variantsRecipe("oom-above: 1", "oom-above: 1", ""), "1, 2, 4")
	p.run(exitDone, []string{"--conc", "1"})
	expectCounts(t, p.run(exitFindings, []string{"--canary"}), "1 measured 1 reused 1 failed 0 skipped 2 starts")
}
