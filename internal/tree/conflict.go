package tree

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// Conflict is the three versions of a file in a merge.
type Conflict struct {
	Base, Ours, Theirs []byte // Base is empty if both sides added the file
}

// Conflict reads the versions of a file that a merge or a rebase has stopped on.
func (r *Repo) Conflict(ctx context.Context, name string) (Conflict, error) {
	var c Conflict
	listing, err := r.git(ctx, "ls-files", "--unmerged", "--", name)
	if err != nil {
		return c, err
	}
	stages := map[string]*[]byte{"1": &c.Base, "2": &c.Ours, "3": &c.Theirs}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line) // mode, id, stage, name
		content, err := r.git(ctx, "cat-file", "blob", fields[1])
		if err != nil {
			return c, err
		}
		*stages[fields[2]] = []byte(content)
	}
	if c.Ours == nil || c.Theirs == nil {
		return c, fmt.Errorf("git has no conflict between two versions of %s", name)
	}
	return c, nil
}

// MarkConflicts merges three files by line into ours, with git's usual markers.
func MarkConflicts(ctx context.Context, base, ours, theirs string) error {
	out, err := exec.CommandContext(ctx, "git", "merge-file", "-L", "ours", "-L", "base", "-L", "theirs", "--", ours, base, theirs).CombinedOutput()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		if exit.ExitCode() < 128 { // the number of conflicts
			return nil
		}
		return gitError(out)
	}
	return err
}
