package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"infersweep/internal/launch/slurm/slurmtest"
)

func TestSlurmFaults(t *testing.T) {
	runSlurmCases(t, []slurmCase{
		{"a worker killed under load fails its point", slurmKilledWorker},
		{"a failed MPI rank ends the others", slurmMPI},
		{"the final state decides", slurmFinalState},
		{"no point starts that cannot finish", slurmTimeLimit},
		{"a broken node is left for another", slurmBrokenNode},
		{"a store that the nodes cannot see", slurmUnseenStore},
		{"drained and failed nodes", slurmLostNode},
	})
}

// kill ends one of the cluster's processes whose command line has that text.
func (p *slurmProject) kill(text string) {
	p.Helper()
	processes := p.slurm.Processes()
	i := slices.IndexFunc(processes, func(process slurmtest.Process) bool { return strings.Contains(process.Line, text) })
	if i < 0 {
		p.Fatalf("no process has %q: %v", text, processes)
	}
	if err := syscall.Kill(processes[i].PID, syscall.SIGKILL); err != nil {
		p.Fatal(err)
	}
}

func slurmKilledWorker(t *testing.T, c *slurmtest.Cluster) {
	for _, role := range []string{"prefill", "decode"} {
		p := newDisaggregatedProject(t, c, 3, "2")
		run := p.submit(slurmEndless...).untilLoaded()
		p.kill("--role " + role)
		run.sums(exitFindings, 0, 1, "): "+role+"-", "ended by signal: killed")
		if jobs := p.jobs("%N"); jobs != "n[1-3]" {
			t.Errorf("jobs on %s; a worker's own death is no reason for another", jobs)
		}
	}
}

func slurmMPI(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, `engine: trtllm
model: {path: ./tern}
resources: {gpus_per_node: 4}
frontend: {type: trtllm_serve}
roles: {agg: {nodes: 2, workers: 1, args: {tensor_parallel_size: 8}}}`+quickLoad, "1")
	p.spread("trt", "1", slurmRoles(1, 8, 0))
	p.write("tern/config.json", "{}")
	p.write("tern/model.safetensors", "x")
	const ranks = `[ "$PMIX_RANK" = 0 ] || exec sleep 999; while [ "$1" != --port ]; do shift; done; exec SELF sim --addr "0.0.0.0:$2" --model tern`
	p.program("trtllm-llmapi-launch", ranks)
	p.submit().sums(exitDone, 1, 0)
	p.program("trtllm-llmapi-launch", `[ "$PMIX_RANK" = 6 ] && echo "rank 6 gave up on $(hostname)" && exit 3; exec sleep 999`)
	p.submit().sums(exitFindings, 0, 1, "rank 6 gave up on n2")
}

func slurmFinalState(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmSim, "1, 2")
	run := p.submit(slurmEndless...).untilLoaded()
	p.kill("/infersweep job ")
	if summary := run.sums(exitFindings, 0, 2, "ended as FAILED on n1 before it was done"); summary.ServerStarts != 1 {
		t.Errorf("summary %+v", summary)
	}
	p = newSlurmProject(t, c, slurmGated, "1")
	run = p.submit().until("starting")
	c.Run(t, "scancel", p.jobs("%i"))
	run.sums(exitFindings, 0, 1, "was cancelled from outside")
}

func slurmTimeLimit(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmSim, "1")
	// The config's runner is in the second of these, whose jobs may take a minute.
	p.setRecord("", "partition: batch, partitions: [batch, short]")
	if summary := p.submit(slurmEndless...).sums(exitFindings, 0, 1, "out of time", "0:01:00 is the longest"); summary.ServerStarts != 0 {
		t.Errorf("a server started for a point that could not finish: %+v", summary)
	}
	p.expectJobs("%P %l", "short 1:00")

	// A job whose time runs low after one point hands the next to another job.
	p = newSlurmProject(t, c, shellRecipe(serveSim+" --parameters 60"), "1, 2")
	p.program("squeue", `PATH=${PATH#*:}; case "$*" in *%L) [ "${PWD##*/}" = slurm-1 ] && [ -e ../01-*/manifest.json ] && exec echo 0:01; esac; exec squeue "$@"`)
	if summary := p.submit("--num-prompts-mult", "3").sums(exitDone, 2, 0, "the point at concurrency 2 needs about"); summary.ServerStarts != 2 {
		t.Errorf("summary %+v", summary)
	}
}

func slurmBrokenNode(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, shellRecipe(`[ "$(hostname)" = n2 ] && echo "OSError: [Errno 28] No space left on device" && exit 1; `+serveSim), "1")
	p.setRecord("container: {runtime: pyxis}", "partition: batch")
	// A stand-in for pyxis, which is broken on the first node.
	p.program("srun", `PATH=${PATH#*:}
case "$*" in *--nodelist=n1*--container-image=*) echo "slurmstepd: error: pyxis: container start failed" >&2; exit 1; esac
for word; do shift; case $word in --*container-*) ;; *) set -- "$@" "$word"; esac; done; exec srun "$@"`)
	p.submit().sums(exitDone, 1, 0, "infrastructure: agg-0 on n1", "pyxis: container start failed", "infrastructure: agg-0 on n2", "No space left")
	p.expectJobs("%T %N", "FAILED n1, FAILED n2, COMPLETED n3")
}

func slurmUnseenStore(t *testing.T, c *slurmtest.Cluster) {
	p := newSlurmProject(t, c, slurmSim, "1")
	p.setRecord("", "partition: batch, exclude: [n2, n3]")
	p.store = c.LoginOnly
	p.submit().sums(exitFindings, 0, 1, "node n1 wrote nothing", "must lie on a shared file system")
}

func slurmLostNode(t *testing.T, c *slurmtest.Cluster) {
	wide := newDisaggregatedProject(t, c, 3, "1")
	resume := wide.takeOut("n2", "drain")
	wide.submit().ends(exitFindings, "partition batch has 2; n2 is drained (bad cable)")
	resume()

	// On the first node the point would take long.
	p := newSlurmProject(t, c, shellRecipe(`[ "$(hostname)" = n1 ] && slow="--chip-bandwidth 200"; `+serveSim+" $slow"), "1")
	run := p.submit("--num-prompts-mult", "20").untilLoaded()
	defer p.takeOut("n1", "down")()
	run.sums(exitDone, 1, 0, "infrastructure: ", "n1 is down (bad cable)")
	p.expectJobs("%T %N", "NODE_FAIL n1, COMPLETED n2")
	if _, err := os.Stat(filepath.Join(filepath.Dir(p.files("server-1")[0]), "server-2")); err != nil {
		t.Errorf("the second try did not keep the first's logs: %v", err)
	}
}
