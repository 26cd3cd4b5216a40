package launch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Stamps gives the time at which each file below a folder was last written.
type Stamps map[string]time.Time

// Stamp notes the files below dir as they are now.
func Stamp(dir string) Stamps {
	stamps := Stamps{}
	// What cannot be read is not there, as far as results go.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			stamps[path] = info.ModTime()
		}
		return nil
	})
	return stamps
}

// Since lists the files that are new or were written after an earlier Stamp, newest first.
func (now Stamps) Since(before Stamps) (paths []string) {
	for path, written := range now {
		if !written.Equal(before[path]) {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return now[b].Compare(now[a]) })
	return paths
}

// folderCopy stands in for a folder of the user's, in which processes are not to write.
type folderCopy struct {
	dir    string
	copied Stamps
}

// copyFolder leaves out history, built wheels and any store, such as the one that the copy itself lies in.
func copyFolder(from, to string) (folderCopy, error) {
	if err := os.MkdirAll(to, 0o777); err != nil {
		return folderCopy{}, err
	}
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return folderCopy{}, err
	}
	err = filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, strings.TrimPrefix(path, from))
		switch {
		case err != nil || path == from:
			return err
		case !entry.IsDir():
			return copyFile(path, target)
		case entry.Name() == ".git" || entry.Name() == "dynamo-wheels" || isStore(path) || path == to:
			return fs.SkipDir
		}
		return os.Mkdir(target, 0o777)
	})
	return folderCopy{to, Stamp(to)}, err
}

func isStore(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "infersweep.db"))
	return err == nil
}

// copyFile keeps a file's time, so that any later write shows.
func copyFile(from, to string) error {
	if link, err := os.Readlink(from); err == nil {
		return os.Symlink(link, to)
	}
	info, err := os.Stat(from)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o200)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// trim leaves only what was written since the copy was made. What it cannot remove merely takes room.
func (c folderCopy) trim() {
	for path, written := range Stamp(c.dir) {
		if !written.Equal(c.copied[path]) {
			continue
		}
		for strings.HasPrefix(path, c.dir) && os.Remove(path) == nil {
			path = filepath.Dir(path)
		}
	}
}
