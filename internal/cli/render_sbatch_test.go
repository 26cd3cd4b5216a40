package cli

import (
	"strings"
	"testing"
)

func TestRenderSbatch(t *testing.T) {
	p := newSlurmProject(t, nil, slurmSim+"sbatch_directives: {comment: it's mine}\n", "1")
	p.setRecord("", "partition: batch, account: lab")
	render := func(flags ...string) string {
		return invoke(t, p.args(append([]string{"render", "one", "--format", "sbatch"}, flags...)...)...).expect(t, exitDone).stdout
	}
	for text, wants := range map[string][]string{
		render():                    {"sbatch \\\n", "--gpus-per-node=1", "--no-requeue", "--container-image=sim", "'--comment=it'"},
		render("--cluster", "test"): {"--partition=batch", "--account=lab", "--job-name=agg-0"},
	} {
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
}
