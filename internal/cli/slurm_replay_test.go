package cli

import (
	"path/filepath"
	"testing"

	"infersweep/internal/launch/slurm/slurmtest"
	"infersweep/internal/result"
)

func slurmReplay(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, "engine: sim\nroles: {agg: {args: {parameters: 0.1}}}"+replayRecipe, "2")
	p.write("t.json", replayTrace("a", 9, 2, 64))
	p.submit("--traces", filepath.Join(p.root, "t.json")).sums(exitDone, 1, 0, "no use for AIPERF_HTTP_TCP_USER_TIMEOUT")
	var aggregate result.Replay
	readJSON(t, p.files("agg_*conc2*.json")[0], &aggregate)
	if aggregate.Successful == 0 || aggregate.Server.Adapter != "vllm" || len(p.files("profile_export.jsonl")) != 1 || p.concs() != "[2]" {
		t.Errorf("concurrencies %s, aggregate %+v", p.concs(), aggregate)
	}
}
