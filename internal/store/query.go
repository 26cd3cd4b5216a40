package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"infersweep/internal/result"
)

// Filter narrows a query. A field left empty admits everything, a list admits
// any of its values, and names match in any letter case.
type Filter struct {
	Models     []string
	Hardware   []string
	Frameworks []string
	Precisions []string
	ISLs, OSLs []int
	Run        string // only this run's points, whether or not later runs replaced them
}

// ErrUnknownRun is the error for a filter that names a run the store lacks.
var ErrUnknownRun = errors.New("no such run")

// Newest returns the newest good measurement of each point, oldest first.
// Failed and partial points are never among them.
func (s *Store) Newest(ctx context.Context, f Filter) ([]result.Result, error) {
	points, err := s.newest(ctx, f)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.dir, err)
	}
	return points, nil
}

func (s *Store) newest(ctx context.Context, f Filter) ([]result.Result, error) {
	source, args := "newest", []any(nil)
	if f.Run != "" {
		if err := s.checkRun(ctx, f.Run); err != nil {
			return nil, err
		}
		// Beside max, SQLite takes the other columns from the row that has it.
		source = `(SELECT series, max(ended), id AS point FROM points WHERE run = ? AND status = ? GROUP BY series, slot)`
		args = []any{f.Run, result.OK}
	}
	where := f.conditions()
	// CROSS JOIN fixes the order: the few series are filtered before any point is read.
	rows, err := s.db.QueryContext(ctx, `
		SELECT p.run, s.origin, p.row
		FROM series s CROSS JOIN `+source+` n ON n.series = s.id CROSS JOIN points p ON p.id = n.point
		WHERE true`+where.text+` ORDER BY p.ended, p.id`, append(args, where.args...)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var points []result.Result
	for rows.Next() {
		var (
			run    string
			origin result.Origin
			row    []byte
			point  result.Result
		)
		if err := rows.Scan(&run, &origin, &row); err != nil {
			return nil, err
		}
		if err := point.UnmarshalJSON(row); err != nil {
			return nil, fmt.Errorf("a point of run %s: %w", run, err)
		}
		point.Run, point.Origin = run, origin
		points = append(points, point)
	}
	return points, rows.Err()
}

func (s *Store) checkRun(ctx context.Context, id string) error {
	var known bool
	var last string
	err := s.db.QueryRowContext(ctx,
		`SELECT EXISTS (SELECT 1 FROM runs WHERE id = ?), coalesce((SELECT max(id) FROM runs), 'none')`, id).Scan(&known, &last)
	if err == nil && !known {
		return fmt.Errorf("%w: %q; the newest is %s", ErrUnknownRun, id, last)
	}
	return err
}

// conditions is the tail of a WHERE clause with its arguments.
type conditions struct {
	text string
	args []any
}

func (f Filter) conditions() conditions {
	var c conditions
	anyOf(&c, "model", f.Models)
	anyOf(&c, "hardware", f.Hardware)
	anyOf(&c, "framework", f.Frameworks)
	anyOf(&c, "precision", f.Precisions)
	anyOf(&c, "isl", f.ISLs)
	anyOf(&c, "osl", f.OSLs)
	return c
}

func anyOf[T any](c *conditions, column string, values []T) {
	if len(values) == 0 {
		return
	}
	c.text += " AND s." + column + " COLLATE NOCASE IN (?" + strings.Repeat(", ?", len(values)-1) + ")"
	for _, value := range values {
		c.args = append(c.args, value)
	}
}

// Series lists the series that have a good point, by name.
func (s *Store) Series(ctx context.Context) ([]result.Series, error) {
	rows, err := s.db.QueryContext(ctx, `
		SELECT model, hardware, framework, precision, spec_decoding, isl, osl, cluster, simulated, origin, experiment
		FROM series s WHERE EXISTS (SELECT 1 FROM newest WHERE series = s.id) ORDER BY 1, 2, 3, 4, 5, 6, 7`)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.dir, err)
	}
	defer rows.Close()
	var all []result.Series
	for rows.Next() {
		var s result.Series
		if err := rows.Scan(&s.Model, &s.Hardware, &s.Framework, &s.Precision, &s.SpecDecoding,
			&s.ISL, &s.OSL, &s.Cluster, &s.Simulated, &s.Origin, &s.Experiment); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, rows.Err()
}
