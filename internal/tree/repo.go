package tree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// Subfolder is where newer InferenceX repositories keep the catalog's tree.
// Before it existed the same files lay one level up.
const Subfolder = "inferencex-e2e"

// Repo is a git repository, seen from one of its folders. It uses only git's
// plumbing, which runs no hook, filter or text conversion.
type Repo struct {
	dir    string
	prefix string // dir relative to the repository's top; "." for the top itself
	blobs  blobReader
}

// OpenRepo opens the repository that holds dir. The trees of its revisions are
// rooted at dir, and can be read until it is closed or ctx ends.
func OpenRepo(ctx context.Context, dir string) (*Repo, error) {
	r := &Repo{dir: dir}
	out, err := r.git(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, err
	}
	r.prefix = path.Clean(strings.TrimSuffix(out, "\n"))
	r.blobs.command = func() *exec.Cmd { return r.command(ctx, "cat-file", "--batch") }
	return r, nil
}

// Close stops the repository's git process.
func (r *Repo) Close() error {
	r.blobs.mu.Lock()
	defer r.blobs.mu.Unlock()
	r.blobs.stop()
	return nil
}

// MergeBase returns the id of the commit at which two revisions parted.
func (r *Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	out, err := r.git(ctx, "merge-base", "--end-of-options", a, b)
	if errors.Is(err, errSilent) {
		return "", fmt.Errorf("%s and %s have no commit in common; in a shallow clone, fetch more history", a, b)
	}
	return strings.TrimSpace(out), err
}

// At returns the tree of a revision. It is empty if the revision lacks the
// Repo's folder, except that a Subfolder is then read at its old place.
func (r *Repo) At(ctx context.Context, rev string) (*Tree, error) {
	out, err := r.git(ctx, "ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options", rev)
	if err != nil {
		return nil, err
	}
	folders := r.parseListing(out)
	root := r.prefix
	if folders[root] == nil && path.Base(root) == Subfolder {
		root = path.Dir(root)
	}
	return &Tree{&revision{root, folders}}, nil
}

// errSilent is git's exit with status 1 and no message, by which it says "none".
var errSilent = errors.New("git failed without a message")

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	out, err := r.command(ctx, args...).Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case !exited:
		return "", fmt.Errorf("reading a revision needs git: %w", err)
	case len(exit.Stderr) == 0:
		return "", errSilent
	default:
		return "", gitError(exit.Stderr)
	}
}

func gitError(stderr []byte) error {
	return fmt.Errorf("git: %s", bytes.TrimPrefix(bytes.TrimSpace(stderr), []byte("fatal: ")))
}

func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	// A bare repository committed inside the tree would bring its own configuration.
	guards := []string{"-C", r.dir, "-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit"}
	cmd := exec.CommandContext(ctx, "git", append(guards, args...)...)
	// Git sets these for a hook, and they would make it take dir for the top.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "GIT_DIR=") || strings.HasPrefix(setting, "GIT_WORK_TREE=")
	})
	return cmd
}
