package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"infersweep/internal/catalog"
	"infersweep/internal/changelog"
	"infersweep/internal/tree"
)

func newChangelog() *cobra.Command {
	cmd := commandGroup("changelog", "Add to the changelog, or resolve a conflict in it")
	cmd.AddCommand(newChangelogAdd(), newChangelogMerge())
	return cmd
}

// changelogFlags is what the commands that write an entry share.
type changelogFlags struct {
	entry  changelog.Entry
	pr     uint32
	dryRun bool
	format *string
}

func (f *changelogFlags) declare(cmd *cobra.Command, describes string) {
	f.format = formatFlag(cmd, "text", "json")
	cmd.Flags().StringArrayVarP(&f.entry.Description, "description", "m", nil, describes)
	cmd.Flags().Uint32Var(&f.pr, "pr", 0, "the pull request's `number` (default: the placeholder "+changelog.Placeholder+")")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "name the files that would change, and write none")
}

// write adds the entry to edits and applies them all.
func (f *changelogFlags) write(cmd *cobra.Command, cat *openedCatalog, edits []tree.Edit) error {
	if slices.ContainsFunc(f.entry.Description, func(line string) bool { return strings.TrimSpace(line) == "" || !utf8.ValidString(line) }) {
		return usagef("each --description must be some UTF-8 text")
	}
	edit, err := changelog.Add(cat.FS, &f.entry, int(f.pr))
	if err != nil {
		return failure{err}
	}
	edits = append(edits, edit)
	verb := "would change"
	if !f.dryRun {
		if verb, err = "changed", tree.Apply(cat.Root, edits); err != nil {
			return err
		}
	}
	var files []string
	for _, edit := range edits {
		files = append(files, edit.Name)
	}
	if *f.format == "json" {
		return writeJSON(cmd.OutOrStdout(), map[string]any{"files": files, "written": !f.dryRun})
	}
	for _, name := range files {
		fmt.Fprintln(cmd.OutOrStdout(), verb, name)
	}
	return nil
}

func newChangelogAdd() *cobra.Command {
	var f changelogFlags
	e := &f.entry
	cmd := &cobra.Command{
		Use:     "add KEY...",
		Short:   "Append an entry for the configs that must be measured again",
		Example: "  infersweep changelog add dsr1-fp8-h200-sglang -m 'Raise the batch size' --pr 1234",
		RunE: func(cmd *cobra.Command, args []string) error {
			if e.ConfigKeys = append(args, e.ConfigKeys...); len(e.ConfigKeys) == 0 {
				return usagef("name at least one config")
			}
			cat, err := openCatalog(cmd)
			if err != nil {
				return err
			}
			defer cat.Close()
			if _, unknown := e.Configs(cat.Catalog); unknown != nil {
				return unknown
			}
			return f.write(cmd, cat, nil)
		},
	}
	f.declare(cmd, "what changed, as `text`; repeat it for more lines")
	listFlag(cmd, &e.ConfigKeys, "config-keys", "config keys, as the arguments are; * is a wildcard", word)
	listFlag(cmd, &e.ScenarioTypes, "scenario-type", "run only these scenarios", oneOf(catalog.FixedSeqLen, catalog.AgenticCoding))
	flags := cmd.Flags()
	flags.BoolVar(&e.EvalsOnly, "evals-only", false, "run only the picked evals")
	flags.BoolVar(&e.AllEvals, "all-evals", false, "run every possible eval, and no throughput")
	flags.BoolVar(&e.NoEvals, "no-evals", false, "run no evals")
	flags.BoolVar(&e.AppendOnly, "append-only", false, "run only the points that the change adds")
	flags.IntVar(&e.EvalMinPrefillEP, "eval-min-prefill-ep", 0, "skip multi-node evals whose prefill ep is lower")
	for _, excluded := range []string{"evals-only", "all-evals", "eval-min-prefill-ep"} {
		cmd.MarkFlagsMutuallyExclusive("append-only", excluded)
		cmd.MarkFlagsMutuallyExclusive("no-evals", excluded)
	}
	cobra.CheckErr(cmd.MarkFlagRequired("description"))
	return cmd
}
