package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"infersweep/internal/job"
	"infersweep/internal/launch"
	"infersweep/internal/launch/slurm"
)

// newJob is what a scheduler runs on a job's first node. People never call it.
func newJob() *cobra.Command {
	return &cobra.Command{
		Use:    "job FILE",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := job.ReadFile(args[0])
			if err != nil {
				return err
			}
			switch ctx, out := cmd.Context(), cmd.OutOrStdout(); file.Scheduler {
			case "local":
				return job.Serve(ctx, file.Spec, launch.Local{Self: file.Spec.Launch.Self}, out)
			case "slurm":
				return serveSlurmJob(ctx, file.Spec, out)
			default:
				return fmt.Errorf("%s: unknown scheduler %q", args[0], file.Scheduler)
			}
		},
	}
}

func serveSlurmJob(ctx context.Context, spec *job.Spec, out io.Writer) error {
	nodes, err := slurm.Enter(ctx, spec.Launch)
	if err != nil {
		return err
	}
	if err = job.Serve(ctx, spec, nodes, out); ctx.Err() != nil {
		// Or Slurm would record a job that was told to stop as one that failed.
		return errors.Join(err, slurm.Cancel(context.WithoutCancel(ctx), nodes.ID))
	}
	return err
}
