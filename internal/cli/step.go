package cli

import (
	"os"

	"github.com/spf13/cobra"

	"infersweep/internal/launch/node"
	"infersweep/internal/launch/step"
)

// newStep and newNode are what a job starts on each node. People never call them.

func newStep() *cobra.Command {
	return &cobra.Command{
		Use:    "step",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			os.Exit(step.Main(cmd.Context(), cmd.InOrStdin()))
		},
	}
}

func newNode() *cobra.Command {
	var fetch bool
	cmd := &cobra.Command{
		Use:    "node REQUEST",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if fetch {
				return node.Get(cmd.Context(), args[0], cmd.OutOrStdout())
			}
			return node.Hold(cmd.Context(), args[0], cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&fetch, "fetch", false, "get an image or a model, and exit")
	return cmd
}
