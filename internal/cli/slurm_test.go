package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"infersweep/internal/launch/slurm/slurmtest"
)

// slurmCase is one test of a cluster that it finds idle, and must leave so.
type slurmCase struct {
	name string
	run  func(*testing.T, *slurmtest.Cluster)
}

// runSlurmCases gives the cases a cluster of their own. They mostly wait for it, so others may run meanwhile.
func runSlurmCases(t *testing.T, cases []slurmCase) {
	t.Parallel()
	c := slurmtest.Start(t, 3)
	for _, test := range cases {
		// What a failed test leaves behind would only fail the next.
		if !t.Run(test.name, func(t *testing.T) { test.run(t, c); c.ExpectIdle(t) }) {
			return
		}
	}
}

func TestSlurm(t *testing.T) {
	runSlurmCases(t, []slurmCase{
		{"a disaggregated sweep ends in a curve", slurmDisaggregated},
		{"values arrive exactly and secrets stay hidden", slurmValues},
		{"jobs run side by side up to the limit", slurmSideBySide},
		{"Ctrl-C and TERM cancel only our job", slurmCancel},
		{"the same command takes over from a killed one", slurmKilledSubmitter},
		{"a hang-up detaches", slurmHangUp},
		{"what cannot run is never submitted", slurmRefusals},
		{"a script's own job is followed", slurmScript},
		{"probe and check", slurmProbeAndCheck},
		{"an agentic point is replayed in its job", slurmReplay},
		{"prepare imports an image on a compute node", slurmPrepareImports},
	})
}

var slurmWide = flag.Int("slurm-nodes", 0, "run a disaggregated sweep over this many Slurm nodes")

func TestSlurmWideLayout(t *testing.T) {
	if *slurmWide == 0 {
		t.Skip("needs -slurm-nodes")
	}
	c := slurmtest.Start(t, *slurmWide)
	t.Log(newDisaggregatedProject(t, c, *slurmWide, "4, 64").submit().ends(exitDone).stderr)
	c.ExpectIdle(t)
}

const slurmSim = "engine: sim\nroles: {agg: {}}" + quickLoad

// slurmGated serves once the project has a file "go".
var slurmGated = shellRecipe(`until [ -e go ]; do sleep 0.05; done; ` + serveSim)

// slurmEndless makes a point last until it is stopped.
var slurmEndless = []string{"--num-prompts-mult", "5000"}

func slurmDisaggregated(t *testing.T, c *slurmtest.Cluster) {
	p := newDisaggregatedProject(t, c, 3, "1, 8")
	p.env = append(p.env, "SBATCH_PARTITION=short", "SBATCH_ARRAY_INX=0-3", "SRUN_CPUS_PER_TASK=99", "SLURM_JOB_ID=999", "SLURM_NTASKS=7", "SQUEUE_PARTITION=short")
	summary := p.submit().sums(exitDone, 2, 0)
	p.expectJobs("%T %P %N", "COMPLETED batch n[1-3]")
	if job := c.Run(t, "scontrol", "show", "job", p.jobs("%i")); !strings.Contains(job, "Requeue=0") || !strings.Contains(job, "Comment=infersweep-001-one-") {
		t.Errorf("the job may be requeued, or has no tag:\n%s", job)
	}
	if r := p.results()[0]; p.concs() != "[1 8]" || r.Cluster != "test" || r.Topology.GPUs() != 12 || summary.ServerStarts != 1 || summary.GPUSeconds <= 0 {
		t.Errorf("curve %s, labels %+v, summary %+v", p.concs(), r.Labels, summary)
	}
	if conf, _ := os.ReadFile(p.files("nginx.conf")[0]); !strings.Contains(string(conf), "10.77.0.2:") || !strings.Contains(string(conf), "10.77.0.3:") {
		t.Errorf("nginx does not reach the nodes at their own addresses:\n%s", conf)
	}
	if left, _ := filepath.Glob(filepath.Join(c.Temp, "infersweep-*")); left != nil {
		t.Errorf("scratch folders are left: %s", left)
	}
}

func slurmValues(t *testing.T, c *slurmtest.Cluster) {
	const odd, token, key = "a,b \"c\" 'd' $HOME `id` %j \\\ne;f", "hf_inheritedSecret", "recipeSecretValue"
	quoted, _ := json.Marshal(odd)
	p := newSlurmProject(t, c, fmt.Sprintf(`engine: {type: command, command: [engine, "{host}:{port}", %s]}
roles: {agg: {env: {ODD: %[1]s, MY_API_KEY: %s}}}`, quoted, key)+quickLoad, "1")
	p.store = filepath.Join(p.store, "it's 100%j, $odd")
	p.env = append(p.env, "HF_TOKEN="+token)
	// The daemon would keep the job from ending, if nothing reaped it.
	p.program("engine", `printf '%s|' "$2" "$ODD" "$HF_TOKEN" "$MY_API_KEY" "$CUDA_VISIBLE_DEVICES" | tee got; (setsid sleep 999 &)
touch up; until [ -e go ]; do sleep 0.05; done; `+serveSim)
	run := p.submit()
	slurmtest.Await(t, func() string {
		if _, err := os.Stat(filepath.Join(p.root, "up")); err != nil {
			return "the engine did not start:\n" + run.said()
		}
		return ""
	})
	shown := []string{fmt.Sprint(c.Processes()), c.Run(t, "scontrol", "show", "job"), c.Run(t, "scontrol", "write", "batch_script", p.jobs("%i"), "-")}
	p.write("go", "")
	out := run.ends(exitDone)
	if got, _ := os.ReadFile(filepath.Join(p.root, "got")); string(got) != strings.Join([]string{odd, odd, token, key, "0|"}, "|") {
		t.Errorf("the engine got %q", got)
	}
	for _, path := range p.files("*.*") {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm() != 0o600 {
			text, _ := os.ReadFile(path)
			shown = append(shown, string(text))
		}
	}
	if all := fmt.Sprint(shown, out); strings.Contains(all, token) || strings.Contains(all, key) {
		t.Error("a secret shows in a command line, a log or a result")
	}
}

func slurmSideBySide(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmGated, "1, 2, 4")
	p.setRecord("max-jobs: 2", "partition: batch")
	run := p.submit("--fresh-server").until("001-one: starting", "002-one: starting")
	p.expectJobs("%T", "RUNNING, RUNNING")
	p.write("go", "")
	run.sums(exitDone, 3, 0)
}

func slurmCancel(t *testing.T, c *slurmtest.Cluster) {
	other := c.Run(t, "sbatch", "--parsable", "--nodelist=n3", "--gpus-per-node=4", "--output=/dev/null", "--wrap=sleep 999")
	p := newSlurmProject(t, c, slurmSim, "1")
	if summary := p.submit(slurmEndless...).untilLoaded().signal(os.Interrupt).sums(exitFindings, 0, 0, "interrupted"); summary.GPUSeconds <= 0 {
		t.Errorf("no GPU time was counted: %+v", summary)
	}
	p.setRecord("", "partition: batch, exclude: [n1, n2]")
	p.submit().until("is pending: Resources").signal(syscall.SIGTERM).sums(exitFindings, 0, 0)
	if ours, left := p.jobs("%T"), c.Run(t, "squeue", "--noheader", "--format=%i"); ours != "CANCELLED, CANCELLED" || left != other {
		t.Errorf("our jobs are %s, and the queue holds %q; want only job %s there", ours, left, other)
	}
	c.Run(t, "scancel", other)
	slurmtest.Await(t, func() string { return c.Run(t, "squeue", "--noheader") })
}

func slurmKilledSubmitter(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmGated, "1, 2")
	// The worst moment: the job is queued, and its id is not yet written down.
	p.program("sbatch", `PATH=${PATH#*:}; sbatch "$@" || exit; case "$*" in *--parsable) kill -9 $PPID; esac`)
	p.submit().ends(-1)
	second := p.submit().until("attached to Slurm job", "starting")
	p.submit().ends(exitNotRun, fmt.Sprintf("process %d is following it", second.Process.Pid))
	p.write("go", "")
	second.sums(exitDone, 2, 0)
	p.expectJobs("%T", "COMPLETED")
	p.start("run", "--attach").ends(exitNotRun, "no unfinished run on a cluster")
}

func slurmHangUp(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmGated, "1, 2")
	p.setRecord("max-jobs: 1", "partition: batch")
	first := p.submit("--fresh-server").until("starting").signal(syscall.SIGHUP).sums(exitFindings, 0, 0, "run --attach")
	p.write("go", "")
	p.expectJobs("%T", "COMPLETED")
	p.write("configs/test-master.yaml", "edited: [")
	p.start("run", "--attach", "1999").ends(exitNotRun, first.Run)
	again := p.start("run", "--attach", first.Run, "--format", "json").sums(exitDone, 2, 0)
	if p.expectJobs("%T", "COMPLETED, COMPLETED"); again.Run != first.Run || again.ServerStarts != 2 {
		t.Errorf("attaching to %s gave %+v", first.Run, again)
	}
}

func slurmRefusals(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmSim, "1")
	foreign := "aarch64"
	if strings.Contains(c.Run(t, "uname", "-m"), foreign) {
		foreign = "x86_64"
	}
	for _, r := range []struct{ keys, slurm, want string }{
		{"", "partition: bach", `no partition "bach"; did you mean`},
		{"", "partition: closed", "the cluster would refuse 1 nodes"},
		{"", "partition: batch, gres: 'gpu:a100:{gpus}'", "the cluster would refuse"},
		{"", "partition: batch, srt-slurm: {network-interface: '', default-time-limit: 2h}", `"2h" is no time limit`},
		{"container: {}", "partition: batch", "srun has no pyxis here"},
		{"arch: " + foreign, "partition: batch", "slurm.binary"},
		{"", "partition: batch, binary: recipe.yaml", "cannot run " + filepath.Join(p.root, "recipe.yaml")},
	} {
		p.setRecord(r.keys, r.slurm)
		p.submit().ends(exitFindings, r.want)
	}
	wide := newDisaggregatedProject(t, c, 4, "1")
	wide.submit().ends(exitFindings, "it needs 4 nodes of 4 GPUs, and partition batch has 3")
	if jobs := p.jobs("%i") + wide.jobs("%i"); jobs != "" {
		t.Errorf("jobs %s were submitted", jobs)
	}
}

func slurmProbeAndCheck(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, shellRecipe("exit 1"), "1")
	p.program("sacctmgr", `case "$*" in *associations*) printf 'lab|\nother|short\nmain|batch\n';; *) echo 'root|main'; esac`)
	record := p.start("cluster", "probe").ends(exitDone, "your other accounts: lab\n").stdout
	for _, want := range []string{"account: main", "gpus-per-node: 4", "hardware: h200", "partition: batch", "runtime: none"} {
		if !strings.Contains(record, want) {
			t.Fatalf("the record lacks %q:\n%s", want, record)
		}
	}
	p.write("configs/runners.yaml", record+"  local: [test_0]\n")
	p.write("tern/config.json", "{}")
	master, _ := os.ReadFile(filepath.Join(p.root, "configs/test-master.yaml"))
	p.write("configs/test-master.yaml", strings.Replace(string(master), "example/tern", "./tern", 1))
	p.start("cluster", "check", "test", "--nodes", "3").ends(exitFindings, "weight", "did not pass")
	p.write("tern/model.safetensors", "x")
	report := strings.Fields(p.start("cluster", "check", "test", "--nodes", "3").ends(exitDone).stdout)
	for _, what := range []string{"account", "partition", "paths", "weights", "fabric"} {
		if report[slices.Index(report, what)+1] != "ok" {
			t.Errorf("%s is not proved: %s", what, report)
		}
	}
	if _, err := os.Stat(filepath.Join(p.store, "runs")); err == nil {
		t.Error("the check was stored as a run")
	}
}

func slurmScript(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmSim, "1")
	p.spread("sim", "2", strings.Replace(slurmRoles(1, 4, 1), "CONFIG_FILE=recipe.yaml", "A=b", 1))
	p.setRecord("volumes: {all: {path: "+p.root+"}}\n    models: {entries: {tern: {root: all, dir: configs}}}", "partition: batch")
	p.env = append(p.env, "SBATCH_PARTITION=closed")
	p.write("benchmarks/multi_node/tern_fp8_local_sim.sh", `sbatch --parsable --output=/dev/null --wrap "exec measure"`)
	p.program("measure", "exec sleep 999")
	run := p.submit().until("its script submitted")
	p.expectJobs("%T", "RUNNING")
	run.signal(syscall.SIGTERM).ends(exitFindings, "interrupted")
	p.program("measure", `SELF sim --addr 127.0.0.1:8000 & until ss -Hltn | grep -q :8000; do sleep 0.05; done
SELF bench --base-url http://127.0.0.1:8000 --model sim --random-input-len 64 --random-output-len 16 --num-prompts 4 --max-concurrency 2 \
  --format json >"${RESULT_FILENAME}_conc2.json"; kill $!`)
	p.submit().sums(exitDone, 1, 0)
	p.expectJobs("%T", "CANCELLED, COMPLETED")
}
