// Package catalog reads a tree's master files and its runners file into typed,
// positioned values. Every layout that InferenceX has had ends in the same types.
package catalog

import (
	"errors"
	"io/fs"
	"sync"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// Where a tree keeps its catalog.
const (
	MasterGlob  = "configs/*-master.yaml"
	RunnersFile = "configs/runners.yaml"
)

// Stage is a generation of InferenceX's schema. The types do not differ by
// stage; what its planner adds to rows, and how it picks evals, does.
type Stage int

// A catalog is of the latest stage that any of its files shows.
const (
	StageClassic    Stage = iota // as of August 2026
	StageWorkers                 // has worker, srt-recipe, require-power or clusters
	StageRecipeDirs              // has srt-recipe-dir
)

// Catalog is the configs of one tree and the machines that they can run on.
type Catalog struct {
	FS      fs.FS     // the tree, in which recipes lie
	Configs []*Config // the valid ones, in file order
	Broken  []*Config // the others, with whatever could be read of them
	Runners Runners
	Stage   Stage

	byKey map[string]*Config
}

// File is a file to load. It may lie outside the catalog's tree.
type File struct {
	FS   fs.FS
	Path string // within FS
	Name string // as findings show it
}

func readWith[T any](f File, parse func(string, []byte) (T, diag.List)) (T, diag.List) {
	data, err := yamldoc.ReadBytes(f.FS, f.Path)
	if err != nil {
		var nothing T
		return nothing, yamldoc.Unreadable(f.Name, err)
	}
	return parse(f.Name, data)
}

// Files replaces a tree's usual files. What is left empty keeps its default.
type Files struct {
	Masters []File
	Runners *File
}

// MasterFiles lists a tree's master files by name.
func MasterFiles(fsys fs.FS) []string {
	names, _ := fs.Glob(fsys, MasterGlob) // fails only on a bad pattern
	return names
}

// Load reads a tree's catalog. The catalog is never nil: beside any findings it
// holds all that is sound. A tree need not have a runners file.
func Load(fsys fs.FS) (*Catalog, diag.List) { return LoadFiles(fsys, Files{}) }

// LoadFiles is Load with other files than the usual ones.
func LoadFiles(fsys fs.FS, files Files) (*Catalog, diag.List) {
	if files.Masters == nil {
		for _, name := range MasterFiles(fsys) {
			files.Masters = append(files.Masters, File{fsys, name, name})
		}
	}
	if _, err := fs.Lstat(fsys, RunnersFile); files.Runners == nil && !errors.Is(err, fs.ErrNotExist) {
		files.Runners = &File{fsys, RunnersFile, RunnersFile}
	}
	masters, faults := make([]Master, len(files.Masters)), make([]diag.List, len(files.Masters))
	var reading sync.WaitGroup
	for i, file := range files.Masters {
		reading.Go(func() { masters[i], faults[i] = readWith(file, ParseMaster) })
	}
	var runners Runners
	var findings diag.List
	if files.Runners != nil {
		runners, findings = readWith(*files.Runners, ParseRunners)
	}
	reading.Wait()
	c, repeats := New(fsys, masters, runners)
	for _, more := range append(faults, repeats) {
		findings = append(findings, more...)
	}
	return c, findings
}

// New joins files that are already parsed. Of a key in two masters, which is
// an error, the first stays.
func New(fsys fs.FS, masters []Master, runners Runners) (*Catalog, diag.List) {
	c := &Catalog{FS: fsys, Runners: runners, byKey: map[string]*Config{}}
	if runners.Clusters != nil {
		c.Stage = StageWorkers
	}
	var findings diag.List
	for _, m := range masters {
		c.Broken = append(c.Broken, m.Broken...)
		for _, config := range m.Configs {
			if first := c.byKey[config.Key]; first != nil {
				findings = append(findings, yamldoc.Invalid(config.KeyPos, "rename or remove one of them",
					"%s: the key is also in %s", config.Key, first.KeyPos))
				continue
			}
			c.byKey[config.Key] = config
			c.Configs = append(c.Configs, config)
			c.Stage = max(c.Stage, config.stage())
		}
	}
	return c, findings
}

// Config returns the valid config with this key, or nil.
func (c *Catalog) Config(key string) *Config { return c.byKey[key] }

// Keys lists the keys of the valid configs in file order.
func (c *Catalog) Keys() []string {
	keys := make([]string, len(c.Configs))
	for i, config := range c.Configs {
		keys[i] = config.Key
	}
	return keys
}
