package reach

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Recipe is a row's reference to a recipe, and what it leads to.
type Recipe struct {
	Written    string // FILE[:selector]
	Pos        diag.Pos
	Candidates []string
	// File has its links resolved. It is "" if no candidate exists: then the
	// recipe is missing, or External and so in the srt-slurm repository.
	File     string
	External bool
	// Paths holds File, and the shared block that lies under a fragment.
	Paths []string
	// Document is set in place of Variants for a recipe in llm-d's format.
	Document *yamldoc.Node

	selection
	byConc map[int]*Variant // of a single-node row
}

type selection struct {
	Variants []*Variant
	// Findings say why the selector picks nothing.
	Findings diag.List
}

// Variant is one deployment of a recipe, with the faults of its fields.
type Variant struct {
	*recipe.Recipe
	Findings diag.List
}

// DraftLength is that of the role that generates, or 0.
func (v *Variant) DraftLength() int {
	if role := v.Roles.Generating(); role != nil {
		if speculation := role.Speculation(); speculation != nil {
			return speculation.DraftLength
		}
	}
	return 0
}

// At returns the variants that serve one concurrency.
func (r *Recipe) At(conc int) []*Variant {
	if variant, chosen := r.byConc[conc]; chosen {
		return []*Variant{variant}
	}
	return r.Variants
}

// ReadRecipe parses a recipe file; see recipe.Parse.
func (ix *Index) ReadRecipe(name string) (*recipe.File, diag.List) {
	return Parsed(ix.Files, name, recipe.Parse)
}

func (ix *Index) findRecipes(row *Row) {
	row.Recipe = ix.locate(row, "srt-recipe", row.SRTRecipe, "CONFIG_FILE")
	row.EvalRecipe = ix.locate(row, "eval-srt-recipe", row.EvalSRTRecipe, "EVAL_CONFIG_FILE")
	if r := row.Recipe; r != nil && r.File != "" {
		ix.open(row, r)
	}
}

// locate finds the file that a row names in a field or else in a setting.
func (ix *Index) locate(row *Row, field, value, setting string) *Recipe {
	r := &Recipe{Written: value, Pos: row.At(field)}
	if value == "" {
		if r.Written, r.Pos, _ = row.Setting(setting); r.Written == "" {
			return nil
		}
	}
	file, _ := recipe.SplitReference(r.Written)
	r.Candidates = recipe.Candidates(file, ix.Renames(row.Config))
	for _, name := range r.Candidates {
		if resolved, err := ix.Files.Resolve(name); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
			r.File = cmp.Or(resolved, name)
			r.Paths = []string{r.File}
			return r
		}
	}
	r.External = value == "" && strings.HasPrefix(file, "recipes/") && ix.Neighbours(r) == nil
	return r
}

// Neighbours lists the YAML files in the folders where a recipe was looked for.
func (ix *Index) Neighbours(r *Recipe) (names []string) {
	for _, candidate := range r.Candidates {
		entries, _ := ix.Files.ReadDir(path.Dir(candidate)) // most such folders are absent
		for _, entry := range entries {
			if IsYAML(entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// IsYAML reports whether a file's name is that of a YAML file.
func IsYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

// Renames gives the folders that the config's launchers copy under other names,
// or those of all launchers if its own are unknown.
func (ix *Index) Renames(c *Config) []recipe.Rename {
	type label string
	return remember(&ix.memo, label(c.Runner), func() (renames []recipe.Rename) {
		launchers := c.Launchers
		if launchers == nil {
			for _, name := range ix.Launchers {
				launchers = append(launchers, ix.reached(name)...)
			}
		}
		for _, launcher := range launchers {
			for _, copied := range launcher.Copies() {
				renames = append(renames, recipe.Rename{From: copied.To, To: copied.From})
			}
		}
		return renames
	})
}

func (ix *Index) open(row *Row, r *Recipe) {
	file, _ := ix.ReadRecipe(r.File) // its faults are the file's, whoever names it
	if file == nil {
		return
	}
	if strings.HasPrefix(r.File, recipe.LLMDDir+"/") {
		r.Document = file.Root
		return
	}
	type kind struct {
		file               *recipe.File
		agentic, multinode bool
	}
	k := kind{file, row.Block.Agentic(), row.Config.Multinode}
	whole, faults := rememberWithFindings(&ix.memo, k, func() (*recipe.File, diag.List) {
		return file.WithShared(ix.Files, k.agentic, k.multinode)
	})
	if faults != nil {
		r.Paths = append(r.Paths, faults[0].File)
	}
	_, selector := recipe.SplitReference(r.Written)
	if row.Config.Multinode {
		r.selection = ix.selectFrom(whole, selector)
	} else {
		r.choose(whole, selector, row, ix.selectFrom(whole, selector))
	}
	if whole != file {
		for _, variant := range r.Variants {
			r.Paths = appendFiles(r.Paths, variant.Variant.Node)
		}
	}
}

// appendFiles adds the files in which a merged value was written.
func appendFiles(files []string, n *yamldoc.Node) []string {
	if !slices.Contains(files, n.Pos.File) {
		files = append(files, n.Pos.File)
	}
	for _, pair := range n.Pairs {
		files = appendFiles(files, pair.Value)
	}
	return files
}

func (ix *Index) selectFrom(file *recipe.File, selector string) selection {
	type key struct {
		file     *recipe.File
		selector string
	}
	return remember(ix.Files.parsed, key{file, selector}, func() selection {
		variants, findings := file.Select(selector)
		s := selection{Findings: findings}
		for _, variant := range variants {
			decoded, faults := variant.Recipe()
			s.Variants = append(s.Variants, &Variant{decoded, faults})
		}
		return s
	})
}

// choose finds, for each concurrency of a single-node row, the variant that agrees with it.
// Where none does and yet only one can be meant, that one stands, to be checked.
func (r *Recipe) choose(file *recipe.File, selector string, row *Row, all selection) {
	r.byConc = map[int]*Variant{}
	for _, job := range row.Jobs {
		point := job.RecipePoint()
		chosen, findings := file.Choose(selector, point)
		if chosen == nil {
			if all.Variants == nil || findings[0].Rule == recipe.RuleSelector { // or else they are a Variant's
				r.Findings = findings // the other concurrencies mostly fail alike
			}
			if r.Variants == nil && (len(all.Variants) == 1 || r.Findings == nil) {
				r.Variants = slices.Clone(all.Variants)
			}
			continue
		}
		i := slices.IndexFunc(r.Variants, func(v *Variant) bool { return v.Variant.Selector == chosen.Variant.Selector })
		if i < 0 {
			i, r.Variants = len(r.Variants), append(r.Variants, &Variant{Recipe: chosen})
		}
		r.byConc[point.Conc] = r.Variants[i]
	}
}
