package tree

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"sync"
)

// Dir opens a folder as a Tree, which the caller closes.
func Dir(name string) (*Tree, error) {
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	return &Tree{&folder{root: root}}, nil
}

type folder struct {
	root     *os.Root
	listings sync.Map // a folder's name to the func() that lists it once
}

func (f *folder) list(dir string) ([]fs.DirEntry, error) {
	listing, ok := f.listings.Load(dir)
	if !ok {
		listing, _ = f.listings.LoadOrStore(dir, sync.OnceValues(func() ([]fs.DirEntry, error) {
			return fs.ReadDir(f.root.FS(), dir)
		}))
	}
	return listing.(func() ([]fs.DirEntry, error))()
}

func (f *folder) read(name string, entry fs.DirEntry) ([]byte, error) {
	info, err := entry.Info()
	if err != nil {
		return nil, err
	}
	file, err := f.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The listed size is only a guess: the file may have grown since.
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), MaxFileSize)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, MaxFileSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileSize {
		return nil, ErrTooLarge
	}
	return data.Bytes(), nil
}

func (f *folder) target(name string, _ fs.DirEntry) (string, error) { return f.root.Readlink(name) }

func (f *folder) close() error { return f.root.Close() }
