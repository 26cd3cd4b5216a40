package store

import (
	"context"
	"errors"
	"fmt"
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

// ErrClaimed is the error for a run that a living process follows.
var ErrClaimed = errors.New("is under way")

// Claim makes this process the only one that follows the run, until Release or
// its death. A lock that binds one host is enough, as a shared store admits one
// host at a time.
func (r *Run) Claim(ctx context.Context) error {
	if err := r.lock(); errors.Is(err, unix.EWOULDBLOCK) {
		var pid int
		err := r.store.db.QueryRowContext(ctx, `SELECT pid FROM runs WHERE id = ?`, r.ID).Scan(&pid)
		return errors.Join(fmt.Errorf("run %s %w, and process %d is following it", r.ID, ErrClaimed, pid), err)
	} else if err != nil {
		return err
	}
	host, err := os.Hostname()
	if err == nil {
		_, err = r.store.db.ExecContext(ctx, `UPDATE runs SET host = ?, pid = ? WHERE id = ?`, host, os.Getpid(), r.ID)
	}
	if err != nil {
		r.Release()
	}
	return err
}

// Release gives up the claim on the run.
func (r *Run) Release() { _ = r.claim.Close() } // nothing was written through it

func (r *Run) lock() (err error) {
	if r.claim, err = os.Open(r.Dir); err != nil {
		return err
	}
	// A file system without locks answers otherwise, and goes unguarded.
	if err := unix.Flock(int(r.claim.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		r.Release()
		return err
	}
	return nil
}

// Abandon records a run as interrupted, unless it has recorded an end of its own.
func (r *Run) Abandon(ctx context.Context) error {
	_, err := r.store.db.ExecContext(ctx, `UPDATE runs SET state = ? WHERE id = ? AND state = ?`, Interrupted, r.ID, Running)
	return err
}
