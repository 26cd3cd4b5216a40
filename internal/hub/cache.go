package hub

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// In a model's folder, refs/main names a commit; snapshots/COMMIT/FILE links to
// blobs/ETAG; and .no_exist/COMMIT/FILE records that there is no such file. Each
// appears whole or not at all, so any number of processes can share the cache.

func modelDir(cache, name string) string {
	return filepath.Join(cache, "models--"+strings.ReplaceAll(name, "/", "--"))
}

// SnapshotDir is the folder of a cache that holds one commit of a model.
func SnapshotDir(cache, name, commit string) string {
	return filepath.Join(modelDir(cache, name), "snapshots", commit)
}

func (m *Model) ref() string { return filepath.Join(m.dir, "refs", "main") }

func (m *Model) snapshot(file string) string {
	return filepath.Join(m.dir, "snapshots", m.commit, file)
}

func (m *Model) absence(file string) string {
	return filepath.Join(m.dir, ".no_exist", m.commit, file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (m *Model) cachedCommit() string {
	commit, _ := os.ReadFile(m.ref())
	return strings.TrimSpace(string(commit))
}

// useCache goes offline at the cached commit, if there is one.
func (m *Model) useCache() bool {
	m.commit = m.cachedCommit()
	m.offline = m.offline || m.commit != ""
	return m.commit != ""
}

// settled reports whether the cache has the file or knows that there is none.
func (m *Model) settled(file string) bool {
	return m.commit != "" && (exists(m.snapshot(file)) || exists(m.absence(file)))
}

// store keeps a file, downloading it only if the cache lacks its content.
func (m *Model) store(file, etag string, download func(path string) error) error {
	if link := m.snapshot(file); !exists(link) {
		if blob := filepath.Join(m.dir, "blobs", etag); !exists(blob) {
			if err := download(blob); err != nil {
				return err
			}
		}
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return err
		}
		if err := renameio.Symlink(strings.Repeat("../", 2+strings.Count(file, "/"))+"blobs/"+etag, link); err != nil {
			return err
		}
	}
	// Moving the ref to a commit whose weights are not here would hide the ones
	// that are from a server running offline.
	if m.cachedCommit() != "" {
		return nil
	}
	return write(m.ref(), strings.NewReader(m.commit))
}

// storeAbsence only saves a later request, so a cache that is read-only may do
// without.
func (m *Model) storeAbsence(file string) {
	if m.commit != "" {
		_ = write(m.absence(file), strings.NewReader(""))
	}
}

func write(path string, content io.Reader) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.Copy(pending, content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
