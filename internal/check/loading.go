package check

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/golden"
	"infersweep/internal/plan"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// fromLoading is every rule that a reader or the planner already applies.
func fromLoading(p *pass) {
	for _, f := range p.loaded() {
		if f.Rule == p.rule.Name {
			p.adopt(f.key, f.Finding)
		}
	}
}

func (s *scope) loadFindings() (found []finding) {
	add := func(key string, f diag.Finding) {
		f.Message = strings.TrimPrefix(f.Message, key+": ")
		found = append(found, finding{f, key})
	}
	for _, f := range slices.Concat(s.Findings, s.changelogFindings(), s.recipeFindings()) {
		key, _, _ := strings.Cut(f.Message, ": ")
		if s.Config(key) == nil && !s.IsBroken(key) {
			key = ""
		}
		add(key, f)
	}
	if _, err := s.Files.Text(modelsFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		add("", yamldoc.Unreadable(modelsFile, err)[0])
	}
	for _, c := range s.configs {
		for _, f := range c.Findings {
			// Without a sound runners file, every node's size is unknown.
			if f.Rule == plan.RuleHardware && f.Severity == diag.Error && s.Catalog.Runners.Node != nil {
				f.Rule = yamldoc.RuleSchema
			}
			if f.File == c.KeyPos.File { // a recipe's own faults are listed above
				add(c.Key, f)
			}
		}
		_, faults := curvesOf(s.Index, c)
		for _, f := range faults {
			add("", f)
		}
	}
	return found
}

// curvesOf reads a model's golden curves only for a config that can need them.
func curvesOf(ix *reach.Index, c *reach.Config) ([]golden.Curve, diag.List) {
	if len(c.Scenarios.Agentic) == 0 {
		return nil, nil
	}
	return ix.Curves(c.ModelPrefix)
}

// recipeFindings are the faults of every recipe as a file. One that is not in
// use only has to be sound YAML.
func (s *scope) recipeFindings() diag.List {
	used := s.usedRecipes()
	names := slices.DeleteFunc(recipeFiles(s.Files), func(name string) bool {
		return used[name] || s.other != nil && s.other.ID(name) == s.Files.ID(name) // then it has no new fault
	})
	names = slices.AppendSeq(names, maps.Keys(used))
	findings := make([]diag.List, len(names))
	reach.Each(names, func(i int, name string) { _, findings[i] = s.ReadRecipe(name) })
	return slices.DeleteFunc(slices.Concat(findings...), func(f diag.Finding) bool {
		return f.Rule == yamldoc.RuleSchema && (f.Severity != diag.Error || !used[f.File])
	})
}

func (s *scope) usedRecipes() map[string]bool {
	used := map[string]bool{}
	for _, c := range s.Configs {
		for _, r := range c.Recipes() {
			for _, name := range r.Paths {
				used[name] = true
			}
		}
	}
	return used
}

// recipeFiles lists the YAML files in the recipes' folders, leaving out links.
func recipeFiles(files fs.FS) (names []string) {
	for _, dir := range []string{catalog.RecipeFolder(true), catalog.RecipeFolder(false), recipe.LLMDDir} {
		_ = fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Type().IsRegular() && reach.IsYAML(name) && !isDeprecated(name) {
				names = append(names, name)
			}
			return nil // a tree need not have the folder
		})
	}
	return names
}

func scriptSyntax(p *pass, c *reach.Config) {
	for _, launcher := range c.Launchers {
		for _, f := range launcher.Findings {
			p.adopt(c.Key, f)
		}
	}
	for _, row := range c.Rows {
		for _, script := range row.Scripts {
			for _, f := range script.Findings {
				p.adopt(c.Key, f)
			}
		}
	}
}
