package change

import (
	"context"
	"errors"
	"sync"

	"infersweep/internal/reach"
	"infersweep/internal/tree"
)

// Revisions is a folder as it is now, uncommitted edits included, and as it was.
type Revisions struct {
	Head *reach.Index
	// Base is the commit at which HEAD parted from the revision asked for, so that
	// what others have merged since does not count as undone.
	Base       *reach.Index
	BaseCommit string

	folder *tree.Tree
	repo   *tree.Repo
}

// Open indexes the folder root, and its base unless that is "". The caller
// closes the result.
func Open(ctx context.Context, root, base string) (*Revisions, error) {
	folder, err := tree.Dir(root)
	if err != nil {
		return nil, err
	}
	r := &Revisions{folder: folder}
	var old *tree.Tree
	var git sync.WaitGroup
	if base != "" {
		git.Go(func() { old, err = r.openBase(ctx, root, base) })
	}
	r.Head = reach.Load(folder)
	if git.Wait(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	if old != nil {
		r.Base = r.Head.Other(old)
	}
	return r, nil
}

func (r *Revisions) openBase(ctx context.Context, root, base string) (_ *tree.Tree, err error) {
	if r.repo, err = tree.OpenRepo(ctx, root); err != nil {
		return nil, err
	}
	if r.BaseCommit, err = r.repo.MergeBase(ctx, base, "HEAD"); err != nil {
		return nil, err
	}
	return r.repo.At(ctx, r.BaseCommit)
}

// Close releases both trees.
func (r *Revisions) Close() error {
	if r.repo != nil {
		return errors.Join(r.repo.Close(), r.folder.Close())
	}
	return r.folder.Close()
}
