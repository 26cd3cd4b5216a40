package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"infersweep/internal/changelog"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

type changelogMerge struct {
	pr         uint32
	main, base string
}

func newChangelogMerge() *cobra.Command {
	var m changelogMerge
	cmd := &cobra.Command{
		Use:   "merge [BASE OURS THEIRS]",
		Short: "Resolve a conflict in the changelog",
		Long: `Keep the main branch's changelog byte for byte, and add the pull request's new
entries or corrected links to it.

Without arguments, resolve the conflict that git has stopped on. With three
files, act as git's merge driver and write the result to OURS:

  git config merge.changelog.driver 'infersweep changelog merge %O %A %B'
  echo 'perf-changelog.yaml merge=changelog' >> .gitattributes

With --base there need be no conflict: hold the working tree's changelog to the
rules of a merge, and fill in its placeholders.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return m.inPlace(cmd)
			case len(args) == 3 && m.base == "":
				return m.drive(cmd, args[0], args[1], args[2])
			}
			return usagef("give three files, or --base, or neither")
		},
	}
	cmd.Flags().Uint32Var(&m.pr, "pr", 0, "the pull request's `number`, to put in place of "+changelog.Placeholder)
	cmd.Flags().StringVar(&m.base, "base", "", "the `revision` that the working tree's change is meant for")
	choiceFlag(cmd, &m.main, "main", "which side is the main branch", "auto", "ours", "theirs")
	return cmd
}

// changelogTrunks yields the changelog of each branch that may be the main one.
// Outside a repository there is none.
func changelogTrunks(cmd *cobra.Command) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		root, _ := catalogRoot(cmd)
		repo, err := tree.OpenRepo(cmd.Context(), root)
		if err != nil {
			return
		}
		defer repo.Close()
		for _, branch := range []string{"upstream/HEAD", "origin/HEAD", "origin/main", "main", "origin/master", "master"} {
			if files, err := repo.At(cmd.Context(), branch); err == nil {
				if data, err := files.ReadFile(changelog.File); err == nil && !yield(data) {
					return
				}
			}
		}
	}
}

func (m *changelogMerge) resolve(cmd *cobra.Command, c tree.Conflict) ([]byte, error) {
	if m.main == "ours" || m.main == "auto" && changelog.OursIsMain(c, changelogTrunks(cmd), int(m.pr)) {
		return changelog.Merge(c.Base, c.Theirs, c.Ours, int(m.pr))
	}
	return changelog.Merge(c.Base, c.Ours, c.Theirs, int(m.pr))
}

func (m *changelogMerge) drive(cmd *cobra.Command, base, ours, theirs string) error {
	var versions [3][]byte
	for i, path := range []string{base, ours, theirs} {
		var err error
		if versions[i], err = yamldoc.ReadBytes(os.DirFS(filepath.Dir(path)), filepath.Base(path)); err != nil {
			return err
		}
	}
	merged, err := m.resolve(cmd, tree.Conflict{Base: versions[0], Ours: versions[1], Theirs: versions[2]})
	if err != nil {
		// Git shows what a failed driver leaves in ours, where their side must not go missing.
		return errors.Join(err, tree.MarkConflicts(cmd.Context(), base, ours, theirs))
	}
	return tree.Apply(filepath.Dir(ours), []tree.Edit{{Name: filepath.Base(ours), Before: versions[1], After: merged}})
}

func (m *changelogMerge) inPlace(cmd *cobra.Command) error {
	root, err := catalogRoot(cmd)
	if err != nil {
		return err
	}
	repo, err := tree.OpenRepo(cmd.Context(), root)
	if err != nil {
		return err
	}
	defer repo.Close()
	current, err := yamldoc.ReadBytes(os.DirFS(root), changelog.File)
	if err != nil {
		return err
	}
	merged, err := m.fromGit(cmd, repo, current)
	if err != nil {
		return err
	}
	if err := tree.Apply(root, []tree.Edit{{Name: changelog.File, Before: current, After: merged}}); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s; stage it with git add\n", changelog.File)
	return nil
}

func (m *changelogMerge) fromGit(cmd *cobra.Command, repo *tree.Repo, current []byte) ([]byte, error) {
	ctx := cmd.Context()
	if m.base == "" {
		conflict, err := repo.Conflict(ctx, changelog.File)
		if err != nil {
			return nil, err
		}
		return m.resolve(cmd, conflict)
	}
	fork, err := repo.MergeBase(ctx, m.base, "HEAD")
	if err != nil {
		return nil, err
	}
	files, err := repo.At(ctx, fork)
	if err != nil {
		return nil, err
	}
	base, err := files.ReadFile(changelog.File)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return changelog.Merge(base, current, base, int(m.pr))
}
