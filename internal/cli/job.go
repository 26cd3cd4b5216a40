package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"infersweep/internal/job"
	"infersweep/internal/launch"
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
			default:
				return fmt.Errorf("%s: unknown scheduler %q", args[0], file.Scheduler)
			}
		},
	}
}
