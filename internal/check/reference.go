package check

import (
	"cmp"
	"path"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
)

func recipeMissing(p *pass, c *reach.Config) {
	reported := map[string]bool{}
	for _, r := range c.Recipes() {
		file, _ := recipe.SplitReference(r.Written)
		if r.File != "" || r.External || reported[file] {
			continue
		}
		reported[file] = true
		hint := "add " + r.Candidates[0] + ", or correct the row"
		if near := diag.Nearest(path.Base(file), p.Neighbours(r)); near != "" {
			hint += "; the nearest name there is " + near
		}
		p.report(c.Key, r.Pos, hint, "the recipe %s does not exist", file)
	}
}

func recipeExternal(p *pass, row *reach.Row) {
	if r := row.Recipe; r != nil && r.External {
		p.report(row.Config.Key, r.Pos, "to have it checked, copy it to "+r.Candidates[0],
			"%s is not in this tree, so the row was not compared with it", r.Written)
	}
}

func recipeUnused(p *pass) {
	if len(p.Catalog.Broken)+len(p.Unread) > 0 {
		return // what those entries name is unknown
	}
	used := p.usedRecipes()
	for _, name := range recipeFiles(p.Files) {
		if !used[name] && !strings.HasPrefix(name, recipe.LLMDDir+"/") {
			p.report("", diag.Pos{File: name}, "delete it, or move it to a folder named deprecated", "no row names this recipe")
		}
	}
}

func recipeSchema(p *pass, row *reach.Row, v *reach.Variant) {
	for _, f := range v.Findings {
		p.adopt(row.Config.Key, f)
	}
}

func recipeSelector(p *pass, row *reach.Row) {
	if r := row.Recipe; r != nil {
		for _, f := range r.Findings {
			p.report(row.Config.Key, r.Pos, cmp.Or(f.Hint, fixAt(f.Pos)), "%s: %s", r.Written, strings.ReplaceAll(f.Message, "\n  ", " / "))
		}
	}
}
