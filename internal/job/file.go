package job

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const fileFormat = 1

// File is all that "infersweep job" is told.
type File struct {
	Format int `json:"format"`
	// Scheduler says how the job reaches its nodes, by the name in a cluster's record.
	Scheduler string `json:"scheduler"`
	Spec      *Spec  `json:"spec"`
}

// NewFile returns the job file for spec, in the current format.
func NewFile(scheduler string, spec *Spec) File {
	return File{Format: fileFormat, Scheduler: scheduler, Spec: spec}
}

// WritePrivate replaces a file with value's JSON in one step. Only its owner may
// read it, since a recipe's variables may hold secrets.
func WritePrivate(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// ReadFile reads a job file.
func ReadFile(path string) (File, error) {
	var f File
	data, err := os.ReadFile(path)
	if err != nil {
		return f, err
	}
	switch err := json.Unmarshal(data, &f); {
	case f.Format != 0 && f.Format != fileFormat:
		return f, fmt.Errorf("%s: format %d, but this infersweep reads format %d; the nodes need a build of the version that submits", path, f.Format, fileFormat)
	case err != nil:
		return f, fmt.Errorf("%s: %w", path, err)
	case f.Format == 0 || f.Spec == nil || len(f.Spec.Points) == 0:
		return f, fmt.Errorf("%s is not a job file", path)
	}
	return f, nil
}
