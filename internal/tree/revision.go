package tree

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// revision is the files of one commit.
type revision struct {
	root    string
	folders map[string][]fs.DirEntry // by path from the repository's top
}

// parseListing reads the records "MODE TYPE ID\tPATH\x00" of git ls-tree.
func (r *Repo) parseListing(listing string) map[string][]fs.DirEntry {
	folders := map[string][]fs.DirEntry{}
	for record := range strings.SplitSeq(listing, "\x00") {
		header, name, ok := strings.Cut(record, "\t")
		if !ok {
			continue
		}
		entry := &blob{reader: &r.blobs, name: path.Base(name), id: header[strings.LastIndexByte(header, ' ')+1:]}
		switch mode, _, _ := strings.Cut(header, " "); mode {
		case "040000", "160000": // a submodule is an empty folder
			entry.mode = fs.ModeDir | 0o755
		case "120000":
			entry.mode = fs.ModeSymlink | 0o777
		case "100755":
			entry.mode = 0o755
		default:
			entry.mode = 0o644
		}
		dir := path.Dir(name)
		folders[dir] = append(folders[dir], entry)
	}
	for _, entries := range folders { // git sorts a folder as if its name ended in a slash
		slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	}
	return folders
}

func (r *revision) list(dir string) ([]fs.DirEntry, error) {
	if dir == "." {
		return r.folders[r.root], nil
	}
	return r.folders[join(r.root, dir)], nil
}

func (r *revision) read(_ string, entry fs.DirEntry) ([]byte, error) {
	b := entry.(*blob)
	data, _, err := b.reader.read(b.id)
	return data, err
}

func (r *revision) target(name string, entry fs.DirEntry) (string, error) {
	data, err := r.read(name, entry)
	return string(data), err
}

func (r *revision) close() error { return nil }

// blob is one entry of a revision's folder.
type blob struct {
	reader   *blobReader
	name, id string
	mode     fs.FileMode
}

func (b *blob) Name() string      { return b.name }
func (b *blob) IsDir() bool       { return b.mode.IsDir() }
func (b *blob) Type() fs.FileMode { return b.mode.Type() }

// Info reads the blob: asking git for every size up front would download all
// of a partial clone.
func (b *blob) Info() (fs.FileInfo, error) {
	if b.IsDir() {
		return timeless{name: b.name, mode: b.mode}, nil
	}
	_, size, err := b.reader.read(b.id)
	if err != nil && !errors.Is(err, ErrTooLarge) {
		return nil, err
	}
	return timeless{b.name, b.mode, size}, nil
}

// BlobID returns git's id of a file in a revision, without reading the file.
// For a folder, or a name that is not there, it returns "".
func (t *Tree) BlobID(name string) string {
	_, entry, _ := t.find("open", name, true)
	if b, ok := entry.(*blob); ok && !b.IsDir() {
		return b.id
	}
	return ""
}

// Hash returns the id that a SHA-1 repository gives a file with these contents.
func Hash(data []byte) string {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", len(data))
	hash.Write(data)
	return hex.EncodeToString(hash.Sum(nil))
}
