package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"infersweep/internal/sweep"
	"infersweep/internal/testenv"
)

func TestAnExperimentAndItsBaselineAreTwoCurvesFromOneJob(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1, 2")
	flags := []string{"--set", "parameters=60", "--unset", "chip", "--baseline"}
	expectCounts(t, p.run(exitDone, flags, "(parameters=60, no chip)"), "4 measured 0 reused 0 failed 0 skipped 2 starts")
	curves := p.curves()
	if len(curves) != 2 || curves[0].Hardware != "aurora" || curves[0].Experiment == "" || curves[1].Experiment != "" || curves[0].Points[0].X*2 > curves[1].Points[0].X {
		t.Errorf("curves %+v", curves)
	}
	if len(p.files("0*-one")) != 1 || len(p.files("server-*")) != 2 {
		t.Errorf("jobs %v", p.files("0*-one"))
	}
	// The baseline is the config itself.
	expectCounts(t, p.run(exitDone, nil), "0 measured 2 reused 0 failed 0 skipped 0 starts")
	invoke(t, p.args("run", "--baseline")...).expect(t, exitUsage, "needs a change")
	invoke(t, p.args("run", "--unset", "chipp")...).expect(t, exitFindings, "recipe.yaml", `did you mean "chip"?`)
}

func TestRepeatsGiveOnePointWithAnInterval(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "2")
	expectCounts(t, p.run(exitDone, []string{"--repeat", "3"}), "3 measured 0 reused 0 failed 0 skipped 1 starts")
	if r := p.results(); *r[0].Seed == *r[1].Seed || *r[1].Seed == *r[2].Seed {
		t.Error("two repeats had the same prompts")
	}
	if points := p.curves()[0].Points; len(points) != 1 || points[0].Repeats != 3 || points[0].YError <= 0 {
		t.Errorf("points %+v", points)
	}
	for format, want := range map[string]string{"table": "±", "svg": ` bars" d="M`} {
		if out := invoke(t, p.args("frontier", "--format", format)...).stdout; !strings.Contains(out, want) {
			t.Errorf("the %s shows no interval:\n%s", format, out)
		}
	}
}

func TestDryRunForeseesFromStoredTimings(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "1, 2")
	foresee := func(flags ...string) (f sweep.Forecast) {
		out := invoke(t, p.args(append([]string{"run", "--dry-run", "--format", "json"}, flags...)...)...).expect(t, exitDone)
		planDecode(t, strings.NewReader(out.stdout), &f)
		return f
	}
	if f := foresee(); f.ServerStarts != 1 || f.Untimed != 1 || fmt.Sprint(f.Servers[0].Conc) != "[1 2]" || len(p.files("*.*")) > 0 {
		t.Errorf("forecast %+v, files %v", f, p.files("*.*"))
	}
	spent := p.run(exitDone, nil).GPUSeconds
	if f := foresee(); f.ServerStarts != 0 || f.Points.Reused != 2 || f.SuccessRates["local"].Succeeded != 1 {
		t.Errorf("forecast %+v", f)
	}
	timed := p.results()[0].Startup + p.results()[0].Took + p.results()[1].Took
	if f := foresee("--again"); f.Untimed != 0 || fmt.Sprintf("%.6f", f.GPUHours*3600) != fmt.Sprintf("%.6f", timed) || timed > spent {
		t.Errorf("forecast %+v, after a run of %v GPU-seconds", f, spent)
	}
}

func TestARehearsalNeedsNoEngine(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: llama.cpp\nroles: {agg: {}}", "1, 2")
	expectCounts(t, p.run(exitDone, []string{"--engine", "sim"}), "2 measured 0 reused 0 failed 0 skipped 1 starts")
	if c := p.curves(); len(c) != 1 || !c[0].Simulated || c[0].Experiment != "rehearsal" {
		t.Errorf("curves %+v", c)
	}
}

func TestEveryFixedLengthConfigOfTheRealCatalogCanBeRehearsed(t *testing.T) {
	t.Parallel()
	p := runProject{t, testenv.Reference(t, "corpus", "inferencex-2026-08"), t.TempDir()}
	var f sweep.Forecast
	out := invoke(t, p.args("run", "--engine", "sim", "--dry-run", "--format", "json")...).expect(t, exitDone)
	if planDecode(t, strings.NewReader(out.stdout), &f); f.Points.Planned < 1000 {
		t.Errorf("%d points", f.Points.Planned)
	}
}

func TestAQuickLookReplacesNoFullMeasurement(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", simRecipe, "2")
	p.run(exitDone, nil)
	p.run(exitDone, []string{"--num-prompts-mult", "1", "--num-warmup-mult", "0", "--chat"})
	if c := p.curves(); len(c) != 2 || c[0].Experiment != "" || c[1].Experiment != "chat, 1×C requests" {
		t.Errorf("curves %+v", c)
	}
}

func TestRunsOfAServerShareACurveOnlyIfItWasNotRestarted(t *testing.T) {
	t.Parallel()
	engine, _ := url.Parse(runningSim(t, func(int64) bool { return false }))
	var metrics atomic.Value
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(engine))
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, metrics.Load()) })
	server := httptest.NewServer(mux)
	defer server.Close()
	p := runProject{t, t.TempDir(), t.TempDir()}
	for i, step := range [][2]string{
		{"process_start_time_seconds 1", "[1]"}, {"process_start_time_seconds 1", "[1 2]"}, {"process_start_time_seconds 2", "[3]"}, {"", "[4]"}, {"", "[5]"},
	} {
		metrics.Store(step[0])
		if p.run(exitDone, runningFlags(server.URL, "--conc", fmt.Sprint(i+1))); p.concs() != step[1] {
			t.Errorf("after run %d the curve has %s, want %s", i+1, p.concs(), step[1])
		}
	}
}

func TestAnEditedEngineScriptIsAnotherDeployment(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", "engine: {type: command, command: [sh, ./serve.sh, '{port}']}\nroles: {agg: {}}", "1")
	identity := func(script string) string {
		testenv.WriteFiles(t, p.root, map[string]string{"serve.sh": "bash flags.sh", "flags.sh": script})
		var views []struct{ Identity string }
		planDecode(t, strings.NewReader(invoke(t, p.args("render", "one", "--format", "json")...).expect(t, exitDone).stdout), &views)
		return views[0].Identity
	}
	if identity("serve --fast") == identity("serve --slow") {
		t.Error("the identity leaves out a script that the engine's own runs")
	}
}

func TestAnImageThatWouldNotRunLabelsNoCurve(t *testing.T) {
	t.Parallel()
	p := newRunProject(t, "example/tern", shellRecipe("exec "+serveSim), "1")
	invoke(t, p.args("run", "--image", "engine:nightly", "--baseline")...).expect(t, exitFindings, "runs in no container")
}

func TestABaselineIsComparedWithNoOtherRunsExperiment(t *testing.T) {
	t.Parallel()
	p, flags := newRunProject(t, "example/tern", simRecipe, "1"), []string{"--set", "parameters=9", "--baseline"}
	p.run(exitDone, nil)
	p.run(exitDone, flags[:2])
	expectCounts(t, p.run(exitDone, flags), "2 measured 0 reused 0 failed 0 skipped 2 starts")
	expectCounts(t, p.run(exitDone, flags), "0 measured 2 reused 0 failed 0 skipped 0 starts")
}
