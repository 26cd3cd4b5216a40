// Package tree shows a folder or a git revision as one kind of read-only file
// system. Symbolic links are followed inside the tree and never out of it, and
// nothing in the tree is run.
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// MaxFileSize is the size in bytes of the largest file that a Tree reads.
const MaxFileSize = 16 << 20

// maxLinks bounds the links followed for one name, as Linux does.
const maxLinks = 40

// The causes for which a Tree refuses a name. They come inside an fs.PathError.
var (
	ErrOutside  = errors.New("a symbolic link leads out of the tree")
	ErrLoop     = errors.New("symbolic links lead in a circle")
	ErrTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
	ErrNotFile  = errors.New("not a regular file")
)

// source is a folder or a revision. The names it gets hold no links.
type source interface {
	list(dir string) ([]fs.DirEntry, error) // sorted by name
	read(name string, entry fs.DirEntry) ([]byte, error)
	target(name string, entry fs.DirEntry) (string, error)
	close() error
}

// Tree is an fs.FS that is safe for concurrent use. It lists each folder once,
// so a file made later is seen only by a new Tree.
type Tree struct{ source source }

var _ interface {
	fs.ReadDirFS
	fs.ReadFileFS
	fs.ReadLinkFS
	fs.StatFS
} = (*Tree)(nil)

// Close releases a folder. A revision's resources belong to its Repo.
func (t *Tree) Close() error { return t.source.close() }

// Resolve returns the name that is left once every link in name is followed.
// A dangling link gives fs.ErrNotExist.
func (t *Tree) Resolve(name string) (string, error) {
	resolved, _, err := t.find("open", name, true)
	return resolved, err
}

// ReadFile implements fs.ReadFileFS.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	resolved, entry, err := t.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if !entry.Type().IsRegular() {
		return nil, pathError("read", name, ErrNotFile)
	}
	data, err := t.source.read(resolved, entry)
	return data, pathError("read", name, err)
}

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	resolved, entry, err := t.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if !entry.IsDir() {
		return nil, pathError("list", name, errors.New("not a folder"))
	}
	entries, err := t.source.list(resolved)
	return slices.Clone(entries), pathError("list", name, err)
}

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	resolved, entry, err := t.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	if entry.Type() != fs.ModeSymlink {
		return "", pathError("readlink", name, fs.ErrInvalid)
	}
	target, err := t.source.target(resolved, entry)
	return target, pathError("readlink", name, err)
}

// Stat implements fs.StatFS. To learn only whether a name exists, Resolve is cheaper.
func (t *Tree) Stat(name string) (fs.FileInfo, error) { return t.stat(name, true) }

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) { return t.stat(name, false) }

func (t *Tree) stat(name string, follow bool) (fs.FileInfo, error) {
	_, entry, err := t.find("stat", name, follow)
	if err != nil {
		return nil, err
	}
	info, err := entry.Info()
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	return renamed{info, path.Base(name)}, nil
}

// find walks to name, and follows its last element too if follow is set.
func (t *Tree) find(op, name string, follow bool) (string, fs.DirEntry, error) {
	if !fs.ValidPath(name) {
		return "", nil, pathError(op, name, fs.ErrInvalid)
	}
	at, entry := ".", folderEntry(".")
	for rest, links := name, 0; rest != ""; {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		switch {
		case !entry.IsDir():
			return "", nil, pathError(op, name, fs.ErrNotExist)
		case element == ".." && at == ".":
			return "", nil, pathError(op, name, ErrOutside)
		case element == "" || element == "." || element == "..":
			at = path.Join(at, element)
			continue
		}
		child, err := t.child(at, element)
		if err != nil {
			return "", nil, pathError(op, name, err)
		}
		if child.Type() != fs.ModeSymlink || (rest == "" && !follow) {
			at, entry = join(at, element), child
			continue
		}
		if links++; links > maxLinks {
			return "", nil, pathError(op, name, ErrLoop)
		}
		target, err := t.source.target(join(at, element), child)
		if err == nil && path.IsAbs(target) {
			err = ErrOutside
		}
		if err != nil {
			return "", nil, pathError(op, name, err)
		}
		rest = target + "/" + rest
	}
	return at, entry, nil
}

func (t *Tree) child(dir, name string) (fs.DirEntry, error) {
	entries, err := t.source.list(dir)
	if err != nil {
		return nil, err
	}
	i, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int {
		return strings.Compare(e.Name(), name)
	})
	if !found {
		return nil, fs.ErrNotExist
	}
	return entries[i], nil
}

// join is path.Join for parts that are known to be clean.
func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// pathError names the file as the caller did, whatever name the cause carries.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
