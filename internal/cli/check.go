package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"infersweep/internal/catalog"
	"infersweep/internal/change"
	"infersweep/internal/check"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/tree"
	"infersweep/internal/version"
)

type checkOptions struct {
	base   string
	pr     int
	notes  bool
	format *string
}

func newCheck() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find faults in a catalog, or in a change to it, before anything runs",
		Long: `Check reads the master files, the runners file, recipes, scripts and the changelog,
and runs none of them. It exits with 1 if it finds an error.

With --base it judges the change since that revision, uncommitted edits included.
Faults that the base has too are left out, unless their config is about to run.`,
		Example: "  infersweep check\n  infersweep check --base origin/main --pr 123 --format github",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringVar(&o.base, "base", "", "judge the change since this git `revision`")
	cmd.Flags().IntVar(&o.pr, "pr", 0, "with --base, the pull request `number` that new changelog entries must link to")
	cmd.Flags().BoolVar(&o.notes, "notes", false, "in text output, list the notes too")
	o.format = formatFlag(cmd, "text", "json", "github", "sarif")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case given("base") && o.base == "":
		return usagef("--base needs a revision")
	case given("pr") && (o.pr < 1 || o.base == ""):
		return usagef("--pr takes a number above 0, and needs --base")
	}
	root, revisions, err := openRevisions(cmd, o.base)
	if err != nil {
		return err
	}
	defer revisions.Close()
	findings := check.Run(revisions, o.pr)
	if err := o.print(cmd, root, revisions.Head.Files, findings); err != nil {
		return err
	}
	if findings.Err() != nil {
		return errReported
	}
	return nil
}

// openRevisions indexes the catalog's folder, and its base unless that is "".
func openRevisions(cmd *cobra.Command, base string) (root string, _ *change.Revisions, err error) {
	if root, err = catalogRoot(cmd); err != nil {
		return "", nil, err
	}
	if catalog.MasterFiles(os.DirFS(root)) == nil {
		return "", nil, fmt.Errorf("no %s in %s", catalog.MasterGlob, root)
	}
	revisions, err := change.Open(cmd.Context(), root, base)
	return root, revisions, err
}

func (o *checkOptions) print(cmd *cobra.Command, root string, files *reach.Files, findings diag.List) error {
	out := cmd.OutOrStdout()
	switch *o.format {
	case "json":
		return writeJSON(out, findings.Records())
	case "github":
		return findings.WriteGitHub(out, tree.Prefix(cmd.Context(), root))
	case "sarif":
		return writeJSON(out, findings.SARIF(version.String(), tree.Prefix(cmd.Context(), root), check.Summary))
	}
	shown, summary := findings, findings.Summary()
	if !o.notes {
		shown = slices.DeleteFunc(slices.Clone(findings), func(f diag.Finding) bool { return f.Severity == diag.Note })
	}
	if len(shown) < len(findings) {
		summary += " (--notes lists them)"
	}
	if err := shown.WriteText(out, files.Line); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, summary)
	return err
}
