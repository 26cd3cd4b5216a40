package cli

import (
	"context"
	"io"
	"os"
	"testing"

	"github.com/spf13/cobra"

	"infersweep/internal/job"
	"infersweep/internal/plan"
	"infersweep/internal/result"
	"infersweep/internal/sweep"
	"infersweep/internal/testenv"
)

func TestAScriptThatSubmitsMeasuresAllItsConcurrenciesInOneJob(t *testing.T) {
	p := newRunProject(t, "example/tern", "", "2, 4, 8")
	p.setLayout(onePerRole)
	p.editMaster("CONFIG_FILE=./recipe.yaml", "A=b")
	testenv.WriteFiles(t, p.root, map[string]string{
		"configs/runners.yaml": `labels: {local: [a], cluster:west: [a]}
clusters:
  west: {gpus-per-node: 8, arch: x86_64, scheduler: slurm, slurm: {partition: main, exclusive: true}, volumes: {v: {path: /m}}, models: {entries: {tern: {root: v, dir: t}}}}`,
		"benchmarks/multi_node/tern_fp8_local_sim.sh": `set -x; echo "$CONC_LIST of $MODEL_PATH/$MODEL_NAME on $SLURM_PARTITION"; mkdir -p "$BENCHMARK_LOGS_DIR/logs"
for CONC in $CONC_LIST; do echo "` + foreignResult + `" > "$BENCHMARK_LOGS_DIR/logs/$CONC.json"; done; echo 77`,
	})
	cmd := &cobra.Command{}
	cmd.SetErr(io.Discard)
	cmd.Flags().String("store", p.store, "")
	cat, err := openCatalogAt(p.root, nil, "")
	if err != nil {
		t.Fatal(err)
	}
	defer cat.Close()
	place, err := (&placeFlags{cluster: "west"}).open(cmd, cat)
	rows, _ := plan.TestConfig(cat.Catalog, []string{"one"}, plan.Filter{})
	jobs, findings := (&sweep.Planner{Catalog: cat.Catalog, Tree: cat.Tree, Site: submittingSite{place}}).Jobs(t.Context(), rows)
	if err != nil || findings.Err() != nil || len(jobs) != 1 {
		t.Fatalf("%d jobs; %v %v", len(jobs), err, findings)
	}
	jobs[0].Dir = p.store
	var followed []string
	err = place.RunSubmitter(t.Context(), jobs[0], func(job.Event) {}, os.Environ(), func(_ context.Context, id string) error {
		followed = append(followed, id)
		return nil
	})
	if err != nil || len(followed) != 1 || followed[0] != "77" || len(p.results()) != 3 {
		t.Fatalf("followed %v, got %d results; %v", followed, len(p.results()), err)
	}
	expectWithin(t, p.text("script.log"), "\n2 4 8 of /m/t on main\n")
	for _, r := range p.results() {
		if r.Status != result.OK || r.Metrics["tput_per_gpu"] != float64(r.Conc*1000/2) {
			t.Errorf("concurrency %d: %s, %v", r.Conc, r.Status, r.Metrics)
		}
	}
}

// submittingSite admits jobs without asking a scheduler.
type submittingSite struct{ sweep.Place }

func (submittingSite) Run(context.Context, *job.Spec, func(job.Event)) error { return nil }
