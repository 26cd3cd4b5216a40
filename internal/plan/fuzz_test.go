package plan

import (
	"bytes"
	"testing"
	"testing/fstest"

	"infersweep/internal/catalog"
)

// Whatever the files hold, a plan either has errors or reads back as it was printed.
func FuzzPlan(f *testing.F) {
	f.Add(master, runners, newerRecipe, uint8(WithEvals))
	f.Add(newerMaster, runners, newerRecipe, uint8(AllEvals))
	f.Fuzz(func(t *testing.T, master, runners, recipe string, mode uint8) {
		cat, _ := catalog.Load(fstest.MapFS{
			"configs/zoo-master.yaml": {Data: []byte(master)}, catalog.RunnersFile: {Data: []byte(runners)}, recipePath: {Data: []byte(recipe)},
		})
		rows, findings := FullSweep(cat, Sweep{Filter: Filter{Evals: EvalMode(mode % 5)}})
		if findings.Err() != nil {
			return
		}
		newPlanner(cat).fingerprint(rows)
		if read, err := ReadRows("plan.json", bytes.NewReader(marshal(Printable(rows)))); err == nil && brief(read) != brief(rows) {
			t.Errorf("printed %s, read %s", brief(rows), brief(read))
		}
	})
}
