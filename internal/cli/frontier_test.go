package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/store"
)

// frontierRun stores a run on one image and returns its id. Speed falls, and throughput rises, with conc.
func frontierRun(t *testing.T, dir, image string, concs ...int) string {
	t.Helper()
	s, err := store.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	run, err := s.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, conc := range concs {
		err = errors.Join(err, run.Add(t.Context(), run.Dir, result.Result{
			Labels: result.Labels{
				ModelPrefix: "wren", Hardware: "k1", Framework: "vllm", Precision: "fp8", Image: image, ISL: 1024, OSL: 128,
				Conc: conc, Topology: result.Topology{Prefill: result.Role{TP: 2, GPUs: 2}},
			},
			Status: result.OK, Provenance: result.Provenance{End: time.Now()},
			Metrics: result.Metrics{result.MedianIntvty: 120 / float64(conc), result.TputPerGPU: float64(100 * conc)},
		}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return run.ID
}

func TestFrontierJSON(t *testing.T) {
	dir := t.TempDir()
	wide, narrow := frontierRun(t, dir, "v1", 1, 2), frontierRun(t, dir, "v1", 2)
	out := invoke(t, "frontier", "--store", dir, "--format", "json", "--hardware", "K1", "k2", "--isl", "1024").expect(t, exitDone)
	want := `[{"model":"wren","hardware":"k1","framework":"vllm","precision":"fp8","spec_decoding":"none","isl":1024,"osl":128,` +
		`"origin":"own","cluster":"","simulated":false,"points":[` +
		`{"x":60,"y":200,"frontier":true,"repeats":1,"conc":2,"topology":"TP2","gpus":2,"marks":[],"image":"v1","run":"` + narrow + `"},` +
		`{"x":120,"y":100,"frontier":true,"repeats":1,"conc":1,"topology":"TP2","gpus":2,"marks":[],"image":"v1","run":"` + wide + `"}],` +
		`"gaps":[{"from":60,"to":120,"unclosable":"thereisnonebetween1and2"}]}]`
	if got := strings.Join(strings.Fields(out.stdout), ""); got != want || !json.Valid([]byte(out.stdout)) {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestFrontierNamesWhatANewImageReplaced(t *testing.T) {
	dir := t.TempDir()
	old := frontierRun(t, dir, "v1", 1, 2, 4)
	frontierRun(t, dir, "v2", 2)
	out := invoke(t, "frontier", "--store", dir).expect(t, exitDone).stdout
	if want := "Left out: TP2 c1, TP2 c4 of run " + old; !strings.Contains(out, want) || strings.Count(out, "● TP2") != 1 {
		t.Errorf("want one point and %q in:\n%s", want, out)
	}
	out = invoke(t, "frontier", "--store", dir, "--run", old, "--format", "svg").expect(t, exitDone).stdout
	if n := strings.Count(out, `class="point"`); n != 3 {
		t.Errorf("the old run has %d points", n)
	}
}

func TestFrontierWithNothingToShow(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	if out := invoke(t, "frontier", "--store", dir, "--format", "json").expect(t, exitDone, "infersweep demo"); out.stdout != "[]\n" {
		t.Errorf("printed %q", out.stdout)
	}
	invoke(t, "frontier", "--store", dir, "--format", "svg").expect(t, exitFindings, "nothing to draw")
	if _, err := os.Stat(dir); err == nil {
		t.Error("reading made a store")
	}
	id := frontierRun(t, dir, "v1", 1)
	invoke(t, "frontier", "--store", dir, "--model", "wern").expect(t, exitDone, "--model wren", "--isl 1024")
	invoke(t, "frontier", "--store", dir, "--run", "yesterday").expect(t, exitUsage, "the newest is "+id)
	invoke(t, "frontier", "--store", dir, "--isl", "8k").expect(t, exitUsage, "number of tokens")
}
