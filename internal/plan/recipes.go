package plan

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// recipes keeps each recipe file that a plan has read; nil marks a bad one.
type recipes map[string]*recipe.File

// recipeFile reads the recipe that a row names, and reports why if it cannot.
func (p *planner) recipeFile(r *Row, name string) *recipe.File {
	if _, err := fs.Stat(p.cat.FS, name); errors.Is(err, fs.ErrNotExist) {
		p.missingRecipe(r, name)
		return nil
	}
	file, read := p.recipes[name]
	if !read {
		var findings diag.List
		if file, findings = recipe.Read(p.cat.FS, name); file == nil {
			p.add(findings...)
		}
		p.recipes[name] = file
	}
	return file
}

// missingRecipe is an error, except in a copy of the configs that has no recipes at all.
func (p *planner) missingRecipe(r *Row, name string) {
	folder := catalog.RecipeFolder(r.Multinode())
	if _, err := fs.Stat(p.cat.FS, folder); err != nil && strings.HasPrefix(name, folder) {
		p.report(diag.Warning, RuleRecipe, diag.Pos{}, "node counts and fingerprints come from the master files alone", "the tree has no folder %s", folder)
		return
	}
	beside, _ := fs.Glob(p.cat.FS, name[:strings.LastIndex(name, "/")+1]+"*.yaml")
	if beside == nil { // the slip is in a folder's name
		beside, _ = fs.Glob(p.cat.FS, strings.Repeat("*/", strings.Count(name, "/"))+path.Base(name))
	}
	p.report(diag.Error, RuleRecipe, r.Point.At("srt-recipe"), diag.Suggest(name, beside), "%s: there is no recipe %s", r.Key, name)
}

// checkRecipes sees that the files and variants that a point names exist.
func (p *planner) checkRecipes(r *Row) {
	for _, ref := range []string{r.SRTRecipe, r.EvalSRTRecipe} {
		if ref == "" {
			continue
		}
		name, selector := recipe.SplitReference(ref)
		if file := p.recipeFile(r, name); file != nil && selector != "" {
			_, findings := file.Select(selector)
			for _, f := range findings {
				p.report(f.Severity, f.Rule, r.Point.At("srt-recipe"), f.Hint, "%s: %s: %s", r.Key, name, f.Message)
			}
		}
	}
}

// recipeNodes is the node count that a row's recipe states, or 0 if the row
// does not name exactly one variant of a schema 2 recipe in the tree.
func (p *planner) recipeNodes(r *Row) int {
	ref, selector := recipe.SplitReference(r.Recipe())
	if ref == "" || strings.HasPrefix(selector, "zip_") {
		return 0
	}
	_, name := recipe.Locate([]fs.FS{p.cat.FS}, recipe.Candidates(ref, nil))
	if name == "" {
		return 0
	}
	file := p.recipeFile(r, name)
	if file == nil || file.IsBundle() && selector == "" {
		return 0
	}
	variants, _ := file.Select(selector)
	if len(variants) != 1 || variants[0].Node.Get("roles") == nil {
		return 0
	}
	nodes, variant := 0, variants[0].Node
	for _, role := range variant.Get("roles").Pairs {
		if !role.Value.IsNull() && role.Value.Get("nodes") == nil {
			return 0
		}
		count, _ := role.Value.Get("nodes").Int() // "colocate" adds none
		nodes += count
	}
	if p.cat.Stage >= catalog.StageRecipeDirs {
		nodes += sideNodes(variant)
	}
	return nodes
}

// sideNodes counts the nodes that run no worker: the services' own pools, and
// those dedicated to discovery, the frontend and the client, which share one
// unless the recipe says otherwise.
func sideNodes(variant *yamldoc.Node) int {
	is := func(n *yamldoc.Node, value any) bool { return n.Value() == value }
	dedicated := func(n *yamldoc.Node) bool { return is(n.Get("placement", "node"), "dedicated") }
	pools, discovery := 0, false
	if services := variant.Get("services"); services != nil {
		for _, service := range services.Items {
			if is(service.Get("enabled"), false) {
				continue
			}
			count, _ := service.Get("nodes").Int()
			pools += count
			discovery = discovery || dedicated(service) && (is(service.Get("type"), "etcd") || is(service.Get("type"), "nats"))
		}
	}
	wanted := []bool{discovery, dedicated(variant.Get("frontend")), dedicated(variant.Get("benchmark"))}
	own := len(slices.DeleteFunc(wanted, func(wants bool) bool { return !wants }))
	if !is(variant.Get("benchmark", "colocate_with_frontend"), false) {
		own = min(own, 1)
	}
	return pools + own
}

// RecipePoint is what chooses among a recipe's variants for a single-node row.
func (r Row) RecipePoint() recipe.Point {
	point := recipe.Point{
		Framework: r.Framework, TP: r.TP, PP: r.PP, EP: r.EP, DCP: r.DCPSize, PCP: r.PCPSize, DPAttention: r.DPAttn,
		SpecDecoding: r.SpecDecoding, Conc: r.Conc[0], KVOffloading: r.KVOffloading,
	}
	if r.TotalCPUDRAMGB != nil {
		point.DRAMGB = *r.TotalCPUDRAMGB
	}
	return point
}

// variants resolves a row's srt-recipe to what would run.
func (p *planner) variants(r *Row) []recipe.Variant {
	name, selector := recipe.SplitReference(r.SRTRecipe)
	file := p.recipeFile(r, name)
	if file == nil {
		return nil
	}
	file, findings := file.WithShared(p.cat.FS, r.Agentic(), r.Multinode())
	if p.add(findings...); findings.Err() != nil {
		return nil
	}
	if r.Multinode() || !file.IsBundle() || selector != "" && p.cat.Stage >= catalog.StageRecipeDirs {
		variants, findings := file.Select(selector)
		p.add(findings...)
		return variants
	}
	chosen, findings := file.Choose(selector, r.RecipePoint())
	if p.add(findings...); chosen == nil {
		return nil
	}
	return []recipe.Variant{chosen.Variant}
}
