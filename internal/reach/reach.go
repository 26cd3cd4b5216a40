// Package reach finds the files that each config of a catalog runs: its
// launchers, its scripts and the recipe variants that it selects.
package reach

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/golden"
	"infersweep/internal/plan"
	"infersweep/internal/tree"
)

// Index is one revision's catalog with everything that its configs reach.
type Index struct {
	Files   *Files
	Catalog *catalog.Catalog
	// Configs holds the valid entries, and then those whose faults leave them clear enough.
	Configs []*Config
	// Findings are the faults of the master files and the runners file.
	Findings diag.List
	// Unread lists the master files of which nothing could be read.
	Unread []string
	// Launchers lists the tree's launch scripts. A project of one's own has none.
	Launchers []string

	byKey map[string]*Config
	memo  memo
}

// Config is a master entry.
type Config struct {
	*catalog.Config
	Rows   []*Row
	Fleets []string // none if the runner is not a known label
	// Launchers holds those of the fleets, and the ones that they delegate to.
	Launchers []*Source
	// Findings are what planning the config gives.
	Findings diag.List
}

// Row is one item of a search space. It runs a Recipe or Scripts.
type Row struct {
	*catalog.Point
	Config *Config
	Block  *catalog.Block
	Jobs   []plan.Row

	Recipe, EvalRecipe *Recipe
	// Scripts holds the row's script and the files beside it that it names, or
	// else the recipe's setup script.
	Scripts []*Source
	// MissingScripts holds the candidates for each kind of GPU that has no script.
	MissingScripts [][]string
	// Golden is set where the acceptance length is taken from these curves at launch.
	Golden []golden.Curve
}

// Load indexes a tree. Whatever is faulty is left out, and hides nothing else.
func Load(t *tree.Tree) *Index { return load(t, new(memo)) }

// Other indexes another revision, and parses only the files that differ.
func (ix *Index) Other(t *tree.Tree) *Index { return load(t, ix.Files.parsed) }

func load(t *tree.Tree, parsed *memo) *Index {
	ix := &Index{Files: &Files{Tree: t, parsed: parsed}, byKey: map[string]*Config{}}
	ix.Launchers, _ = fs.Glob(t, LauncherOf("*")) // fails only on a bad pattern
	for _, entry := range ix.loadCatalog() {
		if ix.byKey[entry.Key] == nil {
			config := &Config{Config: entry}
			ix.Configs, ix.byKey[entry.Key] = append(ix.Configs, config), config
		}
	}
	Each(ix.Configs, func(_ int, c *Config) { ix.resolve(c) })
	return ix
}

// Each calls do for every item, on all processors.
func Each[T any](items []T, do func(i int, item T)) {
	var group sync.WaitGroup
	next := make(chan int, len(items))
	for i := range items {
		next <- i
	}
	close(next)
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for i := range next {
				do(i, items[i])
			}
		})
	}
	group.Wait()
}

type master struct {
	catalog.Master
	salvaged []*catalog.Config
}

func parseMaster(name string, data []byte) (master, diag.List) {
	m, findings := catalog.ParseMaster(name, data)
	return master{m, m.Salvage()}, findings
}

// loadCatalog returns the entries that can be followed to their files.
func (ix *Index) loadCatalog() []*catalog.Config {
	names := catalog.MasterFiles(ix.Files)
	parsed, faults := make([]master, len(names)), make([]diag.List, len(names))
	Each(names, func(i int, name string) { parsed[i], faults[i] = Parsed(ix.Files, name, parseMaster) })
	var masters []catalog.Master
	var salvaged []*catalog.Config
	for i, m := range parsed {
		masters, salvaged = append(masters, m.Master), append(salvaged, m.salvaged...)
		if len(m.Configs)+len(m.Broken) == 0 && len(faults[i]) > 0 {
			ix.Unread = append(ix.Unread, names[i])
		}
	}
	var runners catalog.Runners
	var runnerFaults, repeats diag.List
	if _, err := ix.Files.Resolve(catalog.RunnersFile); !errors.Is(err, fs.ErrNotExist) {
		runners, runnerFaults = Parsed(ix.Files, catalog.RunnersFile, catalog.ParseRunners)
	}
	ix.Catalog, repeats = catalog.New(ix.Files, masters, runners)
	ix.Findings = slices.Concat(append(faults, runnerFaults, repeats)...)
	return slices.Concat(ix.Catalog.Configs, salvaged)
}

// Config returns the one of Configs with this key, or nil.
func (ix *Index) Config(key string) *Config { return ix.byKey[key] }

// IsBroken reports whether the key is that of an invalid config.
func (ix *Index) IsBroken(key string) bool {
	return slices.ContainsFunc(ix.Catalog.Broken, func(c *catalog.Config) bool { return c.Key == key })
}

// Curves returns a model's golden curves; see golden.Load.
func (ix *Index) Curves(prefix string) ([]golden.Curve, diag.List) {
	type model string
	return rememberWithFindings(&ix.memo, model(prefix), func() ([]golden.Curve, diag.List) { return golden.Load(ix.Files, prefix) })
}

// Fleet is the part of a runner's name that picks its launcher.
func Fleet(runner string) string {
	fleet, _, _ := strings.Cut(runner, "_")
	return fleet
}

// LauncherOf is the path of a fleet's launcher.
func LauncherOf(fleet string) string { return "runners/launch_" + fleet + ".sh" }

func (ix *Index) resolve(c *Config) {
	runners, _ := ix.Catalog.Runners.Labels.Get(c.Runner)
	for _, runner := range runners {
		if fleet := Fleet(runner); !slices.Contains(c.Fleets, fleet) {
			c.Fleets = append(c.Fleets, fleet)
			c.Launchers = append(c.Launchers, ix.reached(LauncherOf(fleet))...)
		}
	}
	var jobs []plan.Row
	jobs, c.Findings = plan.Rows(ix.Catalog, c.Config)
	for block, point := range c.Points() {
		n := 0
		for n < len(jobs) && jobs[n].Point == point {
			n++
		}
		row := &Row{Point: point, Config: c, Block: block, Jobs: jobs[:n]}
		c.Rows, jobs = append(c.Rows, row), jobs[n:]
		ix.findRecipes(row)
		ix.findScripts(row)
		if block.Agentic() && row.Drafts() && ix.Catalog.Stage > catalog.StageClassic {
			row.Golden, _ = ix.Curves(c.ModelPrefix)
		}
	}
}

// Drafts reports whether the row is labelled as using speculative decoding.
func (r *Row) Drafts() bool { return r.SpecDecoding != "none" }

// Setting finds NAME=value among the additional settings of the row's workers.
func (r *Row) Setting(name string) (value string, pos diag.Pos, found bool) {
	if value, pos, found = r.Decode.Setting(name); !found {
		return r.Prefill.Setting(name)
	}
	return value, pos, found
}

// Variants returns what the row's recipe selects; none if it cannot be read.
func (r *Row) Variants() []*Variant {
	if r.Recipe == nil {
		return nil
	}
	return r.Recipe.Variants
}

// Recipes lists every reference of the config's rows, those for evals included.
func (c *Config) Recipes() (recipes []*Recipe) {
	for _, row := range c.Rows {
		recipes = append(recipes, row.Recipe, row.EvalRecipe)
	}
	return slices.DeleteFunc(recipes, func(r *Recipe) bool { return r == nil })
}

// Paths lists the scripts and recipes that the config reaches, sorted.
func (c *Config) Paths() []string {
	var paths []string
	for _, row := range c.Rows {
		for _, script := range row.Scripts {
			paths = append(paths, script.Path)
		}
		if row.Recipe != nil {
			paths = append(paths, row.Recipe.Paths...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
