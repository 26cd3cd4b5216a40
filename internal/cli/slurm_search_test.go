package cli

import (
	"testing"

	"infersweep/internal/launch/slurm/slurmtest"
)

func TestSlurmFill(t *testing.T) {
	runSlurmCases(t, []slurmCase{{"points are added within the job, and then in a new one", func(t *testing.T, c *slurmtest.Cluster) {
		p := newSlurmProject(t, c, steepRecipe(""), "1, 32")
		first := p.submit("--fill", "--max-points", "1").sums(exitDone, 3, 0, "for the gap from")
		second := p.submit("--fill", "--max-points", "3").sums(exitDone, 2, 0)
		if first.ServerStarts != 1 || second.ServerStarts != 1 || second.Points.Reused != 3 {
			t.Errorf("got %+v, and then %+v", first, second)
		}
	}}})
}
