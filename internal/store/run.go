package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"infersweep/internal/result"
)

// State says how far a run got.
type State string

// A run whose process was killed stays Running.
const (
	Running     State = "running"
	Done        State = "done"
	Interrupted State = "interrupted"
	Failed      State = "failed"
)

// Run is one sweep, open for points.
type Run struct {
	ID    string // the start in UTC to the millisecond, so ids sort by time
	Dir   string // absolute; the run's files go here
	store *Store
	claim *os.File
}

// Begin starts a run of the user's own, makes its folder and claims it.
func (s *Store) Begin(ctx context.Context) (*Run, error) {
	run, err := s.begin(ctx, time.Now().UTC())
	if err != nil {
		return nil, fmt.Errorf("store %s: beginning a run: %w", s.dir, err)
	}
	return run, nil
}

func (s *Store) begin(ctx context.Context, now time.Time) (*Run, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	runs := filepath.Join(s.dir, "runs")
	if err := os.MkdirAll(runs, 0o777); err != nil {
		return nil, err
	}
	run := &Run{store: s}
	// Making the folder claims the id.
	for at := now; ; at = at.Add(time.Millisecond) {
		run.ID = strings.Replace(at.Format("20060102-150405.000"), ".", "-", 1)
		run.Dir = filepath.Join(runs, run.ID)
		if err = os.Mkdir(run.Dir, 0o777); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	// Before the run can be seen, or another process could take it for a dead one.
	if err := run.lock(); err != nil {
		return nil, err
	}
	_, err = s.db.ExecContext(ctx, `INSERT INTO runs (id, origin, state, host, pid, started) VALUES (?, ?, ?, ?, ?, ?)`,
		run.ID, result.Own, Running, host, os.Getpid(), now.UnixMicro())
	return run, err
}

// Finish records how the run ended, even if ctx is cancelled.
func (r *Run) Finish(ctx context.Context, state State) error {
	_, err := r.store.db.ExecContext(context.WithoutCancel(ctx),
		`UPDATE runs SET state = ?, finished = ? WHERE id = ?`, state, time.Now().UnixMicro(), r.ID)
	if err != nil {
		return fmt.Errorf("store %s: finishing run %s: %w", r.store.dir, r.ID, err)
	}
	return nil
}

// Add records a point of any status, whose files lie in dir. Adding the same
// measurement again changes nothing. A cancelled ctx does not stop it: a
// finished point is never lost to Ctrl-C.
func (r *Run) Add(ctx context.Context, dir string, point result.Result) error {
	ctx = context.WithoutCancel(ctx)
	if err := r.store.write(ctx, func(tx *sql.Tx) error { return r.insert(ctx, tx, dir, point) }); err != nil {
		return fmt.Errorf("store %s: adding a point to run %s: %w", r.store.dir, r.ID, err)
	}
	return nil
}

func (r *Run) insert(ctx context.Context, tx *sql.Tx, dir string, point result.Result) error {
	if err := point.Validate(); err != nil {
		return err
	}
	row, err := point.MarshalJSON()
	if err != nil {
		return err
	}
	if relative, err := filepath.Rel(r.store.dir, dir); err == nil {
		dir = relative // the store can then be moved
	}
	point.Origin = result.Own
	series, err := seriesID(ctx, tx, point.Series())
	if err != nil {
		return err
	}
	slot, ended := slotOf(point.Labels), point.Standing().UnixMicro()
	var id int64
	err = tx.QueryRowContext(ctx, `
		INSERT INTO points (run, series, slot, ended, status, identity, folder, row) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO NOTHING RETURNING id`,
		r.ID, series, slot, ended, point.Status, point.Point, dir, string(row)).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil || point.Status != result.OK {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO newest (series, slot, ended, point) VALUES (?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET ended = excluded.ended, point = excluded.point WHERE excluded.ended >= ended`,
		series, slot, ended, id)
	return err
}

func seriesID(ctx context.Context, tx *sql.Tx, s result.Series) (id int64, err error) {
	// The update changes nothing, but makes RETURNING answer for a known series too.
	err = tx.QueryRowContext(ctx, `
		INSERT INTO series (model, hardware, framework, precision, spec_decoding, isl, osl, cluster, simulated, origin, experiment)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET origin = origin RETURNING id`,
		s.Model, s.Hardware, s.Framework, s.Precision, s.SpecDecoding, s.ISL, s.OSL, s.Cluster, s.Simulated, s.Origin, s.Experiment).Scan(&id)
	return id, err
}

// slotOf is equal for measurements of one series that replace each other. The
// software is no part of it, as a point on a new image replaces that on the old.
// The text hashed is part of the store's format.
func slotOf(l result.Labels) int64 {
	t := l.Topology.Normal()
	text := fmt.Appendf(nil, "%q %q %q %q %q %q %d %d %t %t",
		l.Config, l.Variant, l.Model, l.Load, l.Router.Name, l.KVTransfer, l.Conc, l.Repeat, t.Multinode, t.Disagg)
	for _, r := range []result.Role{t.Prefill, t.Decode} {
		text = fmt.Appendf(text, " %d %d %d %d %d %t %d %d %q", r.TP, r.PP, r.EP, r.DCP, r.PCP, r.DPAttention, r.Workers, r.GPUs, r.Hardware)
	}
	sum := sha256.Sum256(text)
	return int64(binary.BigEndian.Uint64(sum[:]))
}
