// Package cli is the command line: one file per command, flags in, text out.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the process's command line and returns its exit status. Ctrl-C, a
// TERM or a closed terminal cancels the command's context, so it can clean up.
// A second Ctrl-C ends the process at once.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	ctx = untilHangUp(ctx)
	return Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

// Run runs one command and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(joinListValues(root, args))
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra checks these after this hook, where they would pass for run errors.
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		started = true
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return report(stderr, cmd, err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "infersweep",
		Short:         "Measure throughput per GPU against speed per user for LLM inference",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.PersistentFlags().String("root", "", "the catalog's `folder` (default: found upwards from the working directory)")
	root.PersistentFlags().String("store", "", "the `folder` for the database and each run's files (default: $INFERSWEEP_STORE, else infersweep-data)")
	root.AddCommand(
		newRender(),
		newDemo(),
		newInit(),
		newPrepare(),
		newRun(),
		newSchema(),
		newSim(),
		newStep(),
		newNode(),
		newAgent(),
		newJob(),
		newCluster(),
		newFrontier(),
		newBench(),
		newReplay(),
		newGolden(),
		newPlan(),
		newCheck(),
		newChangelog(),
		newBump(),
		newVersion(),
	)
	return root
}
