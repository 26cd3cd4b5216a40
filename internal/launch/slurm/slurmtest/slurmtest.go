// Package slurmtest starts a real Slurm cluster for a test. Each node has its own
// address and four fake GPUs, and nothing of it is seen outside its namespaces.
package slurmtest

import (
	"bufio"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"infersweep/internal/testenv"
)

//go:embed cluster.sh
var script string

// patience bounds every wait for the cluster.
const patience = 40 * time.Second

// Cluster has the nodes n1, n2 and so on, in the partition "batch". The last is
// also in "short", whose jobs may take a minute. "closed" takes only jobs on all nodes.
type Cluster struct {
	// LoginOnly is a folder that the nodes see as empty and cannot write to.
	LoginOnly string
	// Temp is the TMPDIR of jobs.
	Temp string

	dir    string
	holder int // the process that made the namespaces
}

// Start returns a cluster whose nodes are idle, and removes it when the test ends.
func Start(tb testing.TB, nodes int) *Cluster {
	tb.Helper()
	for _, program := range []string{"slurmctld", "slurmd", "sbatch", "munged", "ip", "nsenter"} {
		testenv.Program(tb, program)
	}
	unshare := []string{"--net", "--uts", "--pid", "--mount-proc", "--kill-child"}
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(tb, "needs root, to make namespaces: %v: %s", err, out)
	}
	dir := tb.TempDir()
	cmd := exec.Command("unshare", append(unshare, "bash", "-c", script, "cluster.sh", dir, strconv.Itoa(nodes))...)
	lifeline, _ := cmd.StdinPipe() // Start reports what these could
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		lifeline.Close()
		_ = cmd.Wait() // a failed start has been reported
	})
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); said = append(said, lines.Text()) {
		if lines.Text() == "ready" {
			return &Cluster{LoginOnly: filepath.Join(dir, "login-only"), Temp: filepath.Join(dir, "tmp"), dir: dir, holder: cmd.Process.Pid}
		}
	}
	log, _ := os.ReadFile(filepath.Join(dir, "n1.log"))
	tb.Fatalf("the cluster did not start:\n%s\n%s", strings.Join(said, "\n"), log)
	return nil
}

// Command returns a command that runs on the login node.
func (c *Cluster) Command(tb testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(tb.Context(), "nsenter", append([]string{"--target", strconv.Itoa(c.holder), "--net", "--uts", program}, args...)...)
	cmd.Env = append(os.Environ(), "SLURM_CONF="+filepath.Join(c.dir, "slurm.conf"), "TMPDIR="+c.Temp)
	return cmd
}

// Run runs a command on the login node and returns its output, trimmed.
func (c *Cluster) Run(tb testing.TB, program string, args ...string) string {
	tb.Helper()
	out, err := c.Command(tb, program, args...).CombinedOutput()
	if err != nil {
		tb.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Process is one that runs in the cluster.
type Process struct {
	PID  int    // as the test sees it
	Line string // its arguments, between spaces
}

// Processes lists those of the cluster's nodes and daemons.
func (c *Cluster) Processes() []Process {
	ours, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid_for_children", c.holder))
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid, and whatever else fails has just ended
	var processes []Process
	for _, dir := range dirs {
		if namespace, _ := os.Readlink(dir + "/ns/pid"); namespace != ours {
			continue
		}
		if line, _ := os.ReadFile(dir + "/cmdline"); len(line) > 0 {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			processes = append(processes, Process{pid, strings.ReplaceAll(string(line), "\x00", " ")})
		}
	}
	return processes
}

// Await repeats check until it returns nothing, and fails the test with what it last returned if that takes too long.
func Await(tb testing.TB, check func() string) {
	tb.Helper()
	deadline := time.Now().Add(patience)
	for problem := check(); problem != ""; problem = check() {
		if time.Now().After(deadline) {
			tb.Fatal(problem)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// ExpectIdle fails the test if a job is in the queue now, or if a process or a listening port stays.
func (c *Cluster) ExpectIdle(tb testing.TB) {
	tb.Helper()
	if jobs := c.Run(tb, "squeue", "--noheader"); jobs != "" {
		tb.Fatalf("jobs are left:\n%s", jobs)
	}
	Await(tb, func() string {
		for _, p := range c.Processes() {
			program, _, _ := strings.Cut(p.Line, " ")
			if !slices.Contains([]string{"munged", "slurmctld", "slurmd"}, program) && !strings.Contains(p.Line, "slurmscriptd") && !strings.Contains(p.Line, "cluster.sh") {
				return "a process is left: " + p.Line
			}
			const listening = " 0A "
			if sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", p.PID)); strings.Count(string(sockets), listening) > 1 {
				return fmt.Sprintf("a port is left beside that of %s:\n%s", p.Line, sockets)
			}
		}
		return ""
	})
}
