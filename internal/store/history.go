package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"infersweep/internal/result"
)

// Earlier is a good measurement that the store holds.
type Earlier struct {
	result.Result
	Dir   string // its files
	State State  // of the last run that measured or reused it
}

// Last returns the newest good measurement of the point with that identity, or nil.
func (s *Store) Last(ctx context.Context, identity string) (*Earlier, error) {
	var e Earlier
	var run string
	var row []byte
	err := s.db.QueryRowContext(ctx, `
		SELECT p.run, r.state, p.folder, p.row FROM points p JOIN runs r ON r.id = p.run
		WHERE p.identity = ? AND p.identity != '' AND p.status = ? ORDER BY p.ended DESC, p.id DESC LIMIT 1`,
		identity, result.OK).Scan(&run, &e.State, &e.Dir, &row)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err == nil {
		err = e.UnmarshalJSON(row)
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.dir, err)
	}
	e.Run, e.Origin, e.Dir = run, result.Own, filepath.Join(s.dir, e.Dir)
	return &e, nil
}

// Attempt is one start of a job.
type Attempt struct {
	Job     string
	Number  int // counts the job's attempts in its run, from 1
	Cluster string
	Blame   result.Blame // empty for a success
}

// AddAttempt records how an attempt ended. Recording it again replaces it.
func (r *Run) AddAttempt(ctx context.Context, a Attempt) error {
	_, err := r.store.db.ExecContext(context.WithoutCancel(ctx), `INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?)`,
		r.ID, a.Job, a.Number, a.Cluster, a.Blame, time.Now().UnixMicro())
	if err != nil {
		return fmt.Errorf("store %s: recording a job of run %s: %w", r.store.dir, r.ID, err)
	}
	return nil
}

// SuccessRate counts a cluster's attempts, under the keys of upstream's run_stats.json.
type SuccessRate struct {
	Succeeded      int `json:"n_success"`
	Total          int `json:"total"`
	Infrastructure int `json:"n_infrastructure"` // failures that were the cluster's own
}

// SuccessRates counts the attempts of one run, or without one of all, by cluster.
func (s *Store) SuccessRates(ctx context.Context, run string) (map[string]SuccessRate, error) {
	rows, err := s.db.QueryContext(ctx, `
		SELECT cluster, sum(blame = ''), count(*), sum(blame = ?) FROM attempts WHERE ? IN ('', run) GROUP BY cluster`,
		result.BlameInfrastructure, run)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.dir, err)
	}
	defer rows.Close()
	rates := map[string]SuccessRate{}
	for rows.Next() {
		var cluster string
		var rate SuccessRate
		if err := rows.Scan(&cluster, &rate.Succeeded, &rate.Total, &rate.Infrastructure); err != nil {
			return nil, err
		}
		rates[cluster] = rate
	}
	return rates, rows.Err()
}
