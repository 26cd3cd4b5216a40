package slurm

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"infersweep/internal/catalog"
)

// Errand runs a command on one compute node, in an allocation of its own that
// asks for no GPU, and waits for it. options are further ones for srun.
func Errand(ctx context.Context, record *catalog.Slurm, options, argv []string, out io.Writer) error {
	own := []string{"--job-name=infersweep-prepare", "--nodes=1", "--ntasks=1", "--mpi=none", "--export=ALL", "--partition=" + record.Partition}
	if record.Account != "" {
		own = append(own, "--account="+record.Account)
	}
	if len(record.Exclude) > 0 {
		own = append(own, "--exclude="+strings.Join(record.Exclude, ","))
	}
	cmd := exec.CommandContext(ctx, "srun", slices.Concat(own, options, argv)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = Environ(), out, out
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // on which srun gives the node back
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("srun: %w", err)
	}
	return nil
}
