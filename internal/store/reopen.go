package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir is the store's folder, as an absolute path.
func (s *Store) Dir() string { return s.dir }

// Unfinished returns the runs that have not recorded their end, newest first.
// Their processes may be alive or not.
func (s *Store) Unfinished(ctx context.Context) ([]*Run, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT id FROM runs WHERE state = ? ORDER BY id DESC`, Running)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.dir, err)
	}
	defer rows.Close()
	var runs []*Run
	for rows.Next() {
		run := &Run{store: s}
		if err := rows.Scan(&run.ID); err != nil {
			return nil, err
		}
		run.Dir = filepath.Join(s.dir, "runs", run.ID)
		runs = append(runs, run)
	}
	return runs, rows.Err()
}

// Claim makes this process the only one that follows the run, until the claim
// is closed or the process dies. A lock that binds one host is enough, as a
// shared store admits one host at a time.
func (r *Run) Claim(ctx context.Context) (io.Closer, error) {
	folder, err := os.Open(r.Dir)
	if err != nil {
		return nil, err
	}
	// A file system without locks answers otherwise, and goes unguarded.
	if errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		var pid int
		err := r.store.db.QueryRowContext(ctx, `SELECT pid FROM runs WHERE id = ?`, r.ID).Scan(&pid)
		return nil, errors.Join(fmt.Errorf("run %s is under way, and process %d is following it", r.ID, pid), err, folder.Close())
	}
	host, err := os.Hostname()
	if err == nil {
		_, err = r.store.db.ExecContext(ctx, `UPDATE runs SET host = ?, pid = ? WHERE id = ?`, host, os.Getpid(), r.ID)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}
