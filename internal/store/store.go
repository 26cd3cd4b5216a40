// Package store keeps runs and their points in SQLite, in a folder that also
// holds each run's files.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	databaseFile = "infersweep.db"
	busyTimeout  = 30 * time.Second
)

// ErrAbsent is what OpenExisting returns for a folder without a store.
var ErrAbsent = errors.New("no store")

// Store is an open store. Several goroutines, and several processes of one
// host, may use the same store at once.
type Store struct {
	dir  string // absolute
	db   *sql.DB
	lock hostLock
}

// Open opens the store in dir, and creates it if there is none.
func Open(ctx context.Context, dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("store %s: %w", dir, err)
	}
	return open(ctx, dir, onNetwork)
}

// OpenExisting opens the store in dir for a command that only reads. Where
// there is none it creates nothing, and the error is ErrAbsent.
func OpenExisting(ctx context.Context, dir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s", ErrAbsent, dir)
	} else if err != nil {
		return nil, fmt.Errorf("store %s: %w", dir, err)
	}
	return open(ctx, dir, onNetwork)
}

func open(ctx context.Context, dir string, shared func(dir string) (bool, error)) (*Store, error) {
	s := new(Store)
	if err := s.connect(ctx, dir, shared); err != nil {
		return nil, errors.Join(fmt.Errorf("store %s: %w", dir, whyNotWritten(dir, err)), s.Close())
	}
	return s, nil
}

// whyNotWritten adds the cause that SQLite leaves out of some of its I/O errors.
func whyNotWritten(dir string, err error) error {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail == 0 {
		return fmt.Errorf("the disk is full: %w", err)
	}
	return err
}

func (s *Store) connect(ctx context.Context, dir string, isShared func(string) (bool, error)) (err error) {
	if s.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	shared, err := isShared(s.dir)
	if err != nil {
		return err
	}
	writable := unix.Access(s.dir, unix.W_OK) == nil
	if shared {
		if s.lock, err = lockHost(s.dir, writable); err != nil {
			return err
		}
	}
	if s.db, err = sql.Open("sqlite", s.address(writable, shared)); err != nil {
		return err
	}
	// The format comes first: a store that is refused must be left as it was.
	if err := s.migrate(ctx); err != nil || !writable {
		return err
	}
	if shared {
		return s.setJournal(ctx, "delete") // WAL needs memory that only one host can share
	}
	return s.setJournal(ctx, "wal")
}

func (s *Store) address(writable, shared bool) string {
	path := filepath.Join(s.dir, databaseFile)
	query := url.Values{
		"_txlock": {"immediate"}, // so a transaction waits for another writer instead of failing
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "foreign_keys(1)"},
	}
	// Reading in WAL mode creates files. Without a log nobody is writing, so
	// someone else's store can be read as it lies.
	if _, err := os.Stat(path + "-wal"); !writable && !shared && err != nil {
		query.Set("immutable", "1")
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

// setJournal retries by itself, as SQLite's busy timeout does not cover a
// change of journal mode.
func (s *Store) setJournal(ctx context.Context, mode string) error {
	deadline := time.Now().Add(busyTimeout)
	for {
		_, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = "+mode)
		if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Close releases the database, and with it the store for other hosts.
func (s *Store) Close() error {
	var err error
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.lock.release())
}

// write runs fn in one transaction.
func (s *Store) write(ctx context.Context, fn func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		_ = tx.Rollback() // SQLite may have rolled back already; err is the cause
		return err
	}
	return tx.Commit()
}
