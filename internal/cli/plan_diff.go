package cli

import (
	"github.com/spf13/cobra"

	"infersweep/internal/change"
)

func newPlanDiff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff BASE",
		Short: "Show which points a change adds, removes or alters, and how",
		Long: `Diff compares the catalog as it is now, uncommitted edits included, with the commit
at which it parted from the git revision BASE. Comments and spacing do not count.`,
		Example: "  infersweep plan diff origin/main",
		Args:    cobra.ExactArgs(1),
	}
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return usagef("BASE needs a revision")
		}
		_, revisions, err := openRevisions(cmd, args[0])
		if err != nil {
			return err
		}
		defer revisions.Close()
		report, findings := revisions.Report()
		if err := warnOrFail(cmd, findings); err != nil {
			return err
		}
		if *format == "json" {
			return writeJSON(cmd.OutOrStdout(), report)
		}
		return change.WriteText(cmd.OutOrStdout(), report)
	}
	return cmd
}
