package store

import (
	"context"
	"database/sql"
	"fmt"
)

// migrations[n] turns format n into format n+1; SQLite's user_version holds the
// format. A released entry is never edited. Times are Unix microseconds.
var migrations = []string{`
CREATE TABLE runs (
	id       TEXT PRIMARY KEY,
	origin   TEXT NOT NULL,
	state    TEXT NOT NULL,
	host     TEXT NOT NULL,
	pid      INTEGER NOT NULL,
	started  INTEGER NOT NULL,
	finished INTEGER
) STRICT;

CREATE TABLE series (
	id            INTEGER PRIMARY KEY,
	model         TEXT NOT NULL,
	hardware      TEXT NOT NULL,
	framework     TEXT NOT NULL,
	precision     TEXT NOT NULL,
	spec_decoding TEXT NOT NULL,
	isl           INTEGER NOT NULL,
	osl           INTEGER NOT NULL,
	cluster       TEXT NOT NULL,
	simulated     INTEGER NOT NULL,
	origin        TEXT NOT NULL,
	experiment    TEXT NOT NULL,
	UNIQUE (model, hardware, framework, precision, spec_decoding, isl, osl, cluster, simulated, origin, experiment)
) STRICT;

CREATE TABLE points (
	id       INTEGER PRIMARY KEY,
	run      TEXT NOT NULL REFERENCES runs,
	series   INTEGER NOT NULL REFERENCES series,
	slot     INTEGER NOT NULL, -- equal for measurements that take each other's place on the series
	ended    INTEGER NOT NULL,
	status   TEXT NOT NULL,
	identity TEXT NOT NULL,
	folder   TEXT NOT NULL,    -- relative to the store
	row      TEXT NOT NULL,    -- the aggregate row
	UNIQUE (run, series, slot, ended, status)
) STRICT;

CREATE INDEX points_by_identity ON points (identity, ended) WHERE identity != '';

-- Each start of a job, for the success rates of clusters.
CREATE TABLE attempts (
	run     TEXT NOT NULL REFERENCES runs,
	job     TEXT NOT NULL,
	number  INTEGER NOT NULL,
	cluster TEXT NOT NULL,
	blame   TEXT NOT NULL, -- empty for a success
	ended   INTEGER NOT NULL,
	PRIMARY KEY (run, job, number)
) STRICT;

-- The newest good point of each slot, so reading a curve costs the same however long its history.
CREATE TABLE newest (
	series INTEGER NOT NULL REFERENCES series,
	slot   INTEGER NOT NULL,
	ended  INTEGER NOT NULL,
	point  INTEGER NOT NULL REFERENCES points,
	PRIMARY KEY (series, slot)
) STRICT, WITHOUT ROWID;
`}

func (s *Store) migrate(ctx context.Context) error {
	if format, err := readFormat(ctx, s.db.QueryRowContext); err != nil || format == len(migrations) {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		format, err := readFormat(ctx, tx.QueryRowContext) // another process may have come first
		if err != nil {
			return err
		}
		for _, step := range migrations[format:] {
			if _, err := tx.ExecContext(ctx, step); err != nil {
				return fmt.Errorf("upgrading from format %d: %w", format, err)
			}
		}
		_, err = tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", len(migrations)))
		return err
	})
}

func readFormat(ctx context.Context, query func(context.Context, string, ...any) *sql.Row) (int, error) {
	var format uint32
	if err := query(ctx, "PRAGMA user_version").Scan(&format); err != nil {
		return 0, fmt.Errorf("%s: %w", databaseFile, err)
	}
	if int(format) > len(migrations) {
		return 0, fmt.Errorf("a newer infersweep wrote it (format %d; this one reads up to %d): upgrade, or name another folder with --store",
			format, len(migrations))
	}
	return int(format), nil
}
