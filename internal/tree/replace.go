package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Edit is the new content of one file. Before is nil for a new file.
type Edit struct {
	Name          string
	Before, After []byte
}

// Apply writes edits into the folder root: all of them, or none. It follows
// symbolic links within the folder and keeps each file's permissions.
func Apply(root string, edits []Edit) error {
	t, err := Dir(root)
	if err != nil {
		return err
	}
	defer t.Close()
	paths, pending := make([]string, len(edits)), make([]*renameio.PendingFile, len(edits))
	for i, edit := range edits {
		name, err := t.Resolve(edit.Name)
		if errors.Is(err, fs.ErrNotExist) && edit.Before == nil {
			name, err = edit.Name, nil
		}
		if err != nil {
			return err
		}
		paths[i] = filepath.Join(root, name)
		pending[i], err = renameio.NewPendingFile(paths[i],
			renameio.WithTempDir(filepath.Dir(paths[i])), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
		if err != nil {
			return err
		}
		defer func() { _ = pending[i].Cleanup() }() // fails only where the write did
		if _, err := pending[i].Write(edit.After); err != nil {
			return err
		}
	}
	for i, file := range pending {
		if err := file.CloseAtomicallyReplace(); err != nil {
			return errors.Join(err, undo(paths[:i], edits))
		}
	}
	return nil
}

func undo(paths []string, edits []Edit) (err error) {
	for i, path := range paths {
		if edits[i].Before == nil {
			err = errors.Join(err, os.Remove(path))
		} else {
			err = errors.Join(err, renameio.WriteFile(path, edits[i].Before, 0o666))
		}
	}
	return err
}
