package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"infersweep/internal/schema"
)

func newSchema() *cobra.Command {
	schemas := map[string]func() *schema.Schema{"masters": schema.Masters, "runners": schema.Runners, "recipe": schema.Recipe}
	cmd := &cobra.Command{
		Use:       "schema masters|runners|recipe",
		Short:     "Print a file's JSON Schema, for an editor",
		ValidArgs: slices.Sorted(maps.Keys(schemas)),
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return writeJSON(cmd.OutOrStdout(), schemas[args[0]]())
		},
	}
	formatFlag(cmd, "json")
	return cmd
}
