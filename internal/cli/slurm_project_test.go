package cli

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/cluster"
	"infersweep/internal/launch/slurm/slurmtest"
	"infersweep/internal/sweep"
	"infersweep/internal/testenv"
)

// slurmProject is a runProject whose catalog has a record, "test", of a real cluster.
type slurmProject struct {
	runProject
	slurm *slurmtest.Cluster
	env   []string // of the login shell
}

// newSlurmProject writes the project.
func newSlurmProject(t *testing.T, c *slurmtest.Cluster, recipe, concs string) *slurmProject {
	t.Helper()
	p := &slurmProject{runProject: newRunProject(t, "example/tern", recipe, concs), slurm: c}
	p.setRecord("", "partition: batch")
	p.env = []string{"PATH=" + filepath.Join(p.root, "bin") + ":" + os.Getenv("PATH")}
	return p
}

// setRecord adds keys to the cluster's record and its slurm part. It has no containers unless they say so.
func (p *slurmProject) setRecord(keys, slurmKeys string) {
	if !strings.Contains(keys, "container") {
		keys += "\n    container: {runtime: none}"
	}
	if !strings.Contains(keys, "arch") {
		keys += "\n    arch: " + cluster.ThisMachine().Arch()
	}
	p.write("configs/runners.yaml", fmt.Sprintf(`hardware: {local: {gpus-per-node: 4, available-cpu-dram-mib: 1000}}
labels: {local: [a], "cluster:test": [a, b], "partition:batch": [b], "partition:short": [a]}
clusters:
  test:
    gpus-per-node: 4
    scheduler: slurm
    slurm: {exclusive: false, %s}
    %s
`, slurmKeys, keys))
}

func (p *slurmProject) write(name, text string) {
	testenv.WriteFiles(p, p.root, map[string]string{name: text})
}

// program puts a shell script first on the PATH of the login node and the jobs.
func (p *slurmProject) program(name, script string) {
	p.write("bin/"+name, "#!/bin/sh\n"+strings.ReplaceAll(script, "SELF", slurmSelf(p)))
	if err := os.Chmod(filepath.Join(p.root, "bin", name), 0o755); err != nil {
		p.Fatal(err)
	}
}

func slurmSelf(t testing.TB) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return self
}

// spread makes the project's config one of several nodes, whose entry has these roles.
func (p *slurmProject) spread(framework, concs, roles string) {
	p.write("configs/test-master.yaml", fmt.Sprintf(`one:
  {image: sim, model: example/tern, model-prefix: tern, runner: local, precision: fp8, framework: %s, multinode: true, disagg: %t,
   kv-p2p-transfer: none, scenarios: {fixed-seq-len: [{isl: 64, osl: 16, search-space: [{conc-list: [%s], %s}]}]}}
`, framework, !strings.Contains(roles, "num-worker: 0"), concs, roles))
}

func slurmRoles(prefills, prefillTP, decodes int) string {
	return fmt.Sprintf("prefill: {num-worker: %d, tp: %d, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=recipe.yaml]}, "+
		"decode: {num-worker: %d, tp: 4, ep: 1, dp-attn: false}", prefills, prefillTP, decodes)
}

// newDisaggregatedProject has two prefill workers on one node and a decode worker on each other, behind nginx.
func newDisaggregatedProject(t *testing.T, c *slurmtest.Cluster, nodes int, concs string) *slurmProject {
	for _, program := range []string{"etcd", "nats-server", "nginx"} {
		testenv.Program(t, program)
	}
	p := newSlurmProject(t, c, fmt.Sprintf(`engine: sim
resources: {gpus_per_node: 4}
services: [{name: etcd, type: etcd}, {name: nats, type: nats}]
roles:
  prefill: {nodes: 1, workers: 2, args: {tensor-parallel-size: 2}}
  decode: {nodes: %[1]d, workers: %[1]d, args: {tensor-parallel-size: 4}}`, nodes-1)+quickLoad, "1")
	p.spread("sim", concs, slurmRoles(2, 2, nodes-1))
	return p
}

// login is an infersweep command that is running on the login node.
type login struct {
	*exec.Cmd
	p      *slurmProject
	stdout bytes.Buffer
	stderr string // a file
}

func (p *slurmProject) start(args ...string) *login {
	p.Helper()
	l := &login{Cmd: p.slurm.Command(p, slurmSelf(p), p.args(args...)...), p: p, stderr: filepath.Join(p.TempDir(), "stderr")}
	stderr, err := os.Create(l.stderr)
	if err != nil {
		p.Fatal(err)
	}
	defer stderr.Close()
	l.Env, l.Stdout, l.Stderr = append(l.Env, p.env...), &l.stdout, stderr
	if err := l.Start(); err != nil {
		p.Fatal(err)
	}
	return l
}

// submit starts a sweep on the cluster.
func (p *slurmProject) submit(flags ...string) *login {
	return p.start(append([]string{"run", "--cluster", "test", "--format", "json"}, flags...)...)
}

func (l *login) said() string {
	text, _ := os.ReadFile(l.stderr)
	return string(text)
}

// until returns once the command has printed each of texts.
func (l *login) until(texts ...string) *login {
	l.p.Helper()
	slurmtest.Await(l.p, func() string {
		if said := l.said(); slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) }) {
			return fmt.Sprintf("standard error lacks one of %q:\n%s", texts, said)
		}
		return ""
	})
	return l
}

// untilLoaded returns once a job's requests are being measured.
func (l *login) untilLoaded() *login {
	l.p.Helper()
	l.until("ready after")
	slurmtest.Await(l.p, func() string {
		if log, _ := os.ReadFile(l.p.files("job.log")[0]); !bytes.Contains(log, []byte("measuring")) {
			return "no load began:\n" + string(log)
		}
		return ""
	})
	return l
}

func (l *login) signal(sig os.Signal) *login {
	if err := l.Process.Signal(sig); err != nil {
		l.p.Fatal(err)
	}
	return l
}

// ends waits for the command, and checks its exit status and messages.
func (l *login) ends(status int, texts ...string) outcome {
	l.p.Helper()
	_ = l.Wait() // the status is checked next
	return outcome{l.ProcessState.ExitCode(), l.stdout.String(), l.said()}.expect(l.p, status, texts...)
}

// sums is ends for a sweep, whose counts of points it checks too.
func (l *login) sums(status, measured, failed int, texts ...string) (summary sweep.Summary) {
	l.p.Helper()
	out := l.ends(status, texts...)
	planDecode(l.p, strings.NewReader(out.stdout), &summary)
	if summary.Points.Measured != measured || summary.Points.Failed != failed {
		l.p.Fatalf("points %+v, want %d measured and %d failed\n%s", summary.Points, measured, failed, out.stderr)
	}
	return summary
}

// jobs gives a squeue format for each of the project's jobs, oldest first.
func (p *slurmProject) jobs(format string) string {
	p.Helper()
	var ours []string
	for line := range strings.Lines(p.slurm.Run(p, "squeue", "--noheader", "--states=all", "--sort=i", "--format="+format+"|%Z")) {
		if fields, dir, _ := strings.Cut(line, "|"); strings.HasPrefix(dir, p.store) {
			ours = append(ours, fields)
		}
	}
	return strings.Join(ours, ", ")
}

func (p *slurmProject) expectJobs(format, want string) {
	p.Helper()
	slurmtest.Await(p, func() string {
		if got := p.jobs(format); got != want {
			return fmt.Sprintf("the jobs are %q, want %q", got, want)
		}
		return ""
	})
}

// takeOut drains a node or marks it down, and returns what puts it back.
func (p *slurmProject) takeOut(node, state string) (resume func()) {
	p.slurm.Run(p, "scontrol", "update", "nodename="+node, "state="+state, "reason=bad cable")
	return func() {
		p.slurm.Run(p, "scontrol", "update", "nodename="+node, "state=resume")
		slurmtest.Await(p, func() string {
			return strings.TrimPrefix(p.slurm.Run(p, "sinfo", "--noheader", "--partition=batch", "--nodes="+node, "--format=%T"), "idle")
		})
	}
}
