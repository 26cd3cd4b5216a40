package cli

import (
	"context"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"infersweep/internal/catalog"
	"infersweep/internal/changelog"
	"infersweep/internal/plan"
	"infersweep/internal/tree"
)

type planChangelog struct {
	planOutput
	baseRef, headRef, file string
	options                plan.EntryOptions
}

func newPlanChangelog() *cobra.Command {
	var p planChangelog
	cmd := &cobra.Command{
		Use:   "changelog",
		Short: "Plan the changelog entries that a branch adds",
		Long: "Plan the changelog entries that the head adds since it parted from the base.\n" +
			"The configs are read from the working tree.",
		Example: "  infersweep plan changelog --base-ref origin/main --head-ref HEAD --format table",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return p.run(cmd) },
	}
	p.declare(cmd)
	flags := cmd.Flags()
	flags.StringVar(&p.baseRef, "base-ref", "", "the `revision` that the change is meant for")
	flags.StringVar(&p.headRef, "head-ref", "", "the `revision` with the new entries (default: the working tree)")
	flags.StringVar(&p.file, "changelog-file", "", "the changelog `file` (default: "+changelog.File+")")
	flags.BoolVar(&p.options.Trim, "trim-conc", false, "of throughput rows, keep only the lowest concurrency of each curve")
	flags.BoolVar(&p.options.AllEvals, "all-evals", false, "plan an eval for every row that can have one")
	flags.BoolVar(&p.options.EvalsOnly, "evals-only", false, "plan no throughput rows")
	cobra.CheckErr(cmd.MarkFlagRequired("base-ref"))
	return cmd
}

// mode applies --labels and --event. Without either there is no Mode.
func (p *planChangelog) mode() (*plan.Mode, error) {
	if p.occasion.Labels == nil && p.occasion.Event == "" {
		return nil, nil
	}
	mode, err := p.occasion.Mode()
	if err != nil {
		return nil, failure{err}
	}
	o := &p.options
	o.Trim, o.AllEvals, o.EvalsOnly = o.Trim || mode.Trim, o.AllEvals || mode.AllEvals, o.EvalsOnly || mode.EvalsOnly
	mode.Trim, mode.AllEvals, mode.EvalsOnly = o.Trim, o.AllEvals, o.EvalsOnly
	mode.Reusable = mode.Reusable && !o.Trim && !o.EvalsOnly
	return &mode, nil
}

// revisions opens the merge base and, if --head-ref is given, the head.
func (p *planChangelog) revisions(ctx context.Context, repo *tree.Repo) (base, head fs.FS, err error) {
	var opening errgroup.Group
	tip := "HEAD"
	if p.headRef != "" {
		tip = p.headRef
		opening.Go(func() (err error) {
			head, err = repo.At(ctx, tip)
			return err
		})
	}
	fork, err := repo.MergeBase(ctx, p.baseRef, tip)
	if err == nil {
		base, err = repo.At(ctx, fork)
	}
	if headErr := opening.Wait(); err == nil {
		err = headErr
	}
	return base, head, err
}

func (p *planChangelog) run(cmd *cobra.Command) error {
	mode, err := p.mode()
	if err != nil {
		return err
	}
	root, err := catalogRoot(cmd)
	if err != nil {
		return err
	}
	file := changelog.File
	if p.file != "" {
		var inside bool
		if file, inside = pathWithin(realPath(root), realPath(planPath(cmd, root, p.file))); !inside {
			return usagef("--changelog-file %s lies outside the catalog's folder %s", p.file, root)
		}
	}
	// Git works while the catalog is read.
	var repo *tree.Repo
	var base, head fs.FS
	var opening errgroup.Group
	opening.Go(func() (err error) {
		if repo, err = tree.OpenRepo(cmd.Context(), root); err == nil {
			base, head, err = p.revisions(cmd.Context(), repo)
		}
		return err
	})
	cat, err := openCatalogAt(root, nil, "")
	gitErr := opening.Wait()
	if repo != nil {
		defer repo.Close()
	}
	if err != nil {
		return err
	}
	defer cat.Close()
	if gitErr != nil {
		return gitErr
	}
	if head == nil {
		head = cat.FS
	}
	return p.plan(cmd, cat.Catalog, base, head, file, mode)
}

func (p *planChangelog) plan(cmd *cobra.Command, cat *catalog.Catalog, base, head fs.FS, file string, mode *plan.Mode) error {
	change, faults := changelog.Compare(base, head, file)
	findings := slices.Concat(faults, change.CheckAdditive(), change.CheckLinks(p.occasion.PR))
	if len(change.Added) == 0 && !change.CorrectsLinks() && findings.Err() == nil {
		return failedf("%s has no entry that %s lacks; write one with 'infersweep changelog add'", file, p.baseRef)
	}
	var before *catalog.Catalog
	if plan.NeedsBase(change.Added) {
		before, _ = catalog.Load(base) // the change is not to blame for the base's faults
	}
	rows, more := plan.Entries(before, cat, change.Added, p.options)
	if err := warnOrFail(cmd, append(findings, more...)); err != nil {
		return err
	}
	if err := p.score(cat, rows); err != nil {
		return err
	}
	from := plan.Metadata{BaseRef: p.baseRef, HeadRef: p.headRef, Entries: append([]*changelog.Entry{}, change.Added...)}
	return p.print(cmd, rows, plan.Arrange(rows, from, mode, cat.Stage).Printable())
}
