// Package slurm speaks to Slurm through its own commands: from a login node to
// submit, watch and cancel a job, and from inside the job to start its steps.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// commandTimeout is longer than Slurm's clients wait for a controller, so that their own message is seen.
const commandTimeout = 2 * time.Minute

// inherited are the prefixes of variables that Slurm's commands take for options or filters.
var inherited = []string{"SBATCH_", "SALLOC_", "SRUN_", "SLURM_", "SLURMD_", "SQUEUE_", "SCANCEL_", "SINFO_", "SCONTROL_", "SACCT_"}

// kept say where the controller is and who is asking.
var kept = []string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"}

// Environ is this process's, less what a user's shell or an outer job would add to the options of Slurm's commands.
func Environ() []string { return cleanEnviron(os.Environ()) }

func cleanEnviron(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(kept, name) && slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// command runs one of Slurm's programs and returns its output. The error is in the program's own words.
func command(ctx context.Context, input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin = Environ(), strings.NewReader(input)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not cut a submission in half
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on PATH; run this on one of the cluster's login nodes", program)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		words := strings.NewReplacer(program+": error: ", "", program+": ", "", "\n", "; ").Replace(strings.TrimSpace(string(exit.Stderr)))
		err = errors.New(words)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", program, err)
	}
	return string(out), nil
}

// table runs a command that prints rows of n fields between bars. The last field may hold bars itself.
func table(ctx context.Context, n int, program string, args ...string) ([][]string, error) {
	out, err := command(ctx, "", program, args...)
	var rows [][]string
	for line := range strings.Lines(out) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", n); len(fields) == n {
			rows = append(rows, fields)
		}
	}
	return rows, err
}

// Hostnames spells out a list of nodes such as n[1-3].
func Hostnames(ctx context.Context, list string) ([]string, error) {
	out, err := command(ctx, "", "scontrol", "show", "hostnames", list)
	return strings.Fields(out), err
}
