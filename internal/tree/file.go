package tree

import (
	"bytes"
	"io"
	"io/fs"
	"time"
)

// Open implements fs.FS. It reads the whole file or listing at once.
func (t *Tree) Open(name string) (fs.File, error) {
	info, err := t.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		entries, err := t.ReadDir(name)
		if err != nil {
			return nil, err
		}
		return &openFolder{opened{info}, entries}, nil
	}
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return openFile{opened{info}, bytes.NewReader(data)}, nil
}

type opened struct{ info fs.FileInfo }

func (o opened) Stat() (fs.FileInfo, error) { return o.info, nil }
func (opened) Close() error                 { return nil }

type openFile struct {
	opened
	*bytes.Reader
}

type openFolder struct {
	opened
	unread []fs.DirEntry
}

func (f *openFolder) Read([]byte) (int, error) {
	return 0, pathError("read", f.info.Name(), ErrNotFile)
}

func (f *openFolder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	entries := f.unread[:n]
	f.unread = f.unread[n:]
	return entries, nil
}

// renamed describes a link's target under the link's name.
type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }

// timeless describes a file of a revision, where files have no times.
type timeless struct {
	name string
	mode fs.FileMode
	size int64
}

func (i timeless) Name() string      { return i.name }
func (i timeless) Size() int64       { return i.size }
func (i timeless) Mode() fs.FileMode { return i.mode }
func (i timeless) IsDir() bool       { return i.mode.IsDir() }
func (timeless) ModTime() time.Time  { return time.Time{} }
func (timeless) Sys() any            { return nil }

func folderEntry(name string) fs.DirEntry {
	return fs.FileInfoToDirEntry(timeless{name: name, mode: fs.ModeDir | 0o755})
}
