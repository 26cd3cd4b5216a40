package leader

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"infersweep/internal/result"
)

// A job's files only grow, or appear whole, so their sizes say all that a follower has.

const pieceSize = 256 << 10

// piece is a part of a file.
type piece struct {
	Path   string `json:"path"` // below the job's folder
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
}

// sizes lists the files below dir, but for the hidden ones, which are still being written.
func sizes(dir string) (map[string]int64, error) {
	found := map[string]int64{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			found[name] = info.Size()
		}
		return err
	})
	return found, err
}

// sendFiles sends what dir holds beyond sent, and notes it there. A point's
// manifest vouches for the files beside it, so it goes after them and in one piece.
func sendFiles(dir string, sent map[string]int64, send func(piece) error) error {
	now, err := sizes(dir)
	if err != nil {
		return err
	}
	var names, manifests []string
	for name, size := range now {
		if have, known := sent[name]; known && have >= size {
			continue
		}
		if path.Base(name) == result.ManifestFile {
			manifests, sent[name] = append(manifests, name), 0
		} else {
			names = append(names, name)
		}
	}
	for i, name := range slices.Concat(names, manifests) {
		limit := int64(pieceSize)
		if i >= len(names) {
			limit = now[name]
		}
		for more := true; more; more = sent[name] < now[name] {
			p, err := readPiece(dir, name, sent[name], min(limit, now[name]-sent[name]))
			if err == nil {
				err = send(p)
			}
			if err != nil {
				return err
			}
			sent[name] += int64(len(p.Data))
		}
	}
	return nil
}

func readPiece(dir, name string, offset, size int64) (piece, error) {
	file, err := os.Open(path.Join(dir, name))
	if err != nil {
		return piece{}, err
	}
	defer file.Close()
	p := piece{Path: name, Offset: offset, Data: make([]byte, size)}
	_, err = io.ReadFull(io.NewSectionReader(file, offset, size), p.Data)
	return p, err
}

// store writes a piece below dir. It comes from another machine, so neither its
// path nor a link may lead outside, or to a hidden file, and it may leave no hole.
func (p piece) store(dir *os.Root) error {
	if !fs.ValidPath(p.Path) || strings.Contains("/"+p.Path, "/.") {
		return fmt.Errorf("the leader sent a file named %q", p.Path)
	}
	if err := dir.MkdirAll(path.Dir(p.Path), 0o777); err != nil {
		return err
	}
	file, err := dir.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && p.Offset > size {
		err = fmt.Errorf("the leader sent %s from byte %d, and %d are here", p.Path, p.Offset, size)
	}
	if err == nil {
		_, err = file.WriteAt(p.Data, p.Offset)
	}
	return errors.Join(err, file.Close())
}
