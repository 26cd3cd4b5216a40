package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/schema"
)

func newSchema() *cobra.Command {
	schemas := map[string]func() *schema.Schema{"masters": schema.Masters, "runners": schema.Runners, "recipe": schema.Recipe}
	cmd := &cobra.Command{
		Use:       "schema masters|runners|recipe",
		Short:     "Print a file's JSON Schema, for an editor",
		ValidArgs: slices.Sorted(maps.Keys(schemas)),
		Args:      cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || schemas[args[0]] == nil {
				return usagef("name one of %s", strings.Join(cmd.ValidArgs, ", "))
			}
			return writeJSON(cmd.OutOrStdout(), schemas[args[0]]())
		},
	}
	formatFlag(cmd, "json")
	return cmd
}
