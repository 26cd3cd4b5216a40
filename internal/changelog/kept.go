package changelog

import "io/fs"

// IsKept reports whether a tree has a changelog, in either form.
func IsKept(fsys fs.FS) bool {
	_, err := fs.Lstat(fsys, File)
	return err == nil || ownFiles(fsys, File) != nil
}
