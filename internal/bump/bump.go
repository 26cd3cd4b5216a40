// Package bump moves configs to a new container image. It works out the edits
// to their master entries and recipes, which leave every other byte as it was.
package bump

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

// Rule is the rule of this package's findings.
const Rule = "bump"

type bumper struct {
	tree     *tree.Tree
	index    *reach.Index
	image    string
	changes  map[diag.Pos]change // by the place of the value, with links resolved
	findings diag.List
}

// change is one value to rewrite.
type change struct{ from, to string }

// Image returns the edits that move configs of cat, which was read from t, to
// image. They are usable unless the findings hold an error.
func Image(t *tree.Tree, cat *catalog.Catalog, configs []*catalog.Config, image string) ([]tree.Edit, diag.List) {
	b := &bumper{tree: t, index: reach.Load(t), image: image, changes: map[diag.Pos]change{}}
	for _, config := range configs {
		b.config(config)
	}
	files := map[string]bool{}
	for pos := range b.changes {
		files[pos.File] = true
	}
	for _, other := range cat.Configs {
		if !slices.Contains(configs, other) {
			b.protect(other, files)
		}
	}
	var edits []tree.Edit
	for _, name := range slices.Sorted(maps.Keys(files)) {
		edit, findings := rewrite(t, name, b.changes)
		edits, b.findings = append(edits, edit), append(b.findings, findings...)
	}
	return edits, b.findings
}

func (b *bumper) report(severity diag.Severity, pos diag.Pos, hint, format string, args ...any) {
	f := diag.Finding{Pos: pos, Rule: Rule, Severity: severity, Message: fmt.Sprintf(format, args...), Hint: hint}
	if !slices.Contains(b.findings, f) {
		b.findings = append(b.findings, f)
	}
}

// place is where a value is written, whichever link led to its file.
func (b *bumper) place(n *yamldoc.Node) diag.Pos {
	pos := n.Pos
	if name, err := b.tree.Resolve(pos.File); err == nil {
		pos.File = name
	}
	return pos
}

func (b *bumper) config(c *catalog.Config) {
	if c.Image == b.image {
		b.report(diag.Error, c.At("image"), "", "%s already has the image %s", c.Key, b.image)
		return
	}
	b.changes[b.place(c.Node.Get("image"))] = change{c.Image, b.image}
	for n := range texts(c.Node.Without("image")) {
		b.noteMention(c, n)
	}
	for _, variant := range b.variants(c, nil) {
		container := variant.Get("model", "container")
		for n := range texts(variant) {
			// A container without a slash is an alias that the launcher maps to the image.
			if recipe.SlashedImage(n.Text) == recipe.SlashedImage(c.Image) || n == container && strings.Contains(n.Text, "/") {
				b.changes[b.place(n)] = change{n.Text, b.spelt(n.Text, c.Image)}
			} else {
				b.noteMention(c, n)
			}
		}
		if variant.Get("identity", "frameworks") != nil {
			b.report(diag.Note, c.KeyPos, "update them where the new image differs", "%s: its recipes state the old image's versions under identity.frameworks", c.Key)
		}
	}
}

// spelt is the new image for a recipe, whose spelling may differ from its master's.
func (b *bumper) spelt(inRecipe, inMaster string) string {
	if strings.Contains(inMaster, "#") && !strings.Contains(inRecipe, "#") {
		return recipe.SlashedImage(b.image)
	}
	return b.image
}

func (b *bumper) noteMention(c *catalog.Config, n *yamldoc.Node) {
	if strings.ContainsAny(c.Image, ":/") && strings.Contains(recipe.SlashedImage(n.Text), recipe.SlashedImage(c.Image)) {
		b.report(diag.Warning, n.Pos, "edit it if it should follow", "this value still names the old image %s", c.Image)
	}
}

// protect refuses to change a value that a config left out also runs with.
func (b *bumper) protect(other *catalog.Config, files map[string]bool) {
	for _, root := range append(b.variants(other, files), other.Node.Get("image")) {
		for n := range texts(root) {
			if change, changes := b.changes[b.place(n)]; changes && change.from != change.to {
				b.report(diag.Error, n.Pos, "bump it too, or give it a value of its own", "%s also takes its image from here", other.Key)
				return
			}
		}
	}
}

// variants resolves the recipes of a config, for throughput and for evals. Given
// only, it reads just those files, and reports nothing of the config's own faults.
func (b *bumper) variants(c *catalog.Config, only map[string]bool) (variants []*yamldoc.Node) {
	for _, r := range b.index.Config(c.Key).Recipes() {
		written, selector := recipe.SplitReference(r.Written)
		if only != nil && !only[r.File] {
			continue
		}
		if r.File == "" {
			b.report(diag.Warning, c.KeyPos, "change its image where it is kept", "%s: the recipe %s is not in this tree", c.Key, written)
			continue
		}
		selected, findings := b.selectVariants(r.File, selector)
		if only == nil && selected == nil && len(findings) > 0 && !slices.Contains(b.findings, findings[0]) {
			b.findings = append(b.findings, findings...)
		}
		for _, variant := range selected {
			variants = append(variants, variant.Node)
		}
	}
	return variants
}

func (b *bumper) selectVariants(name, selector string) ([]recipe.Variant, diag.List) {
	file, findings := b.index.ReadRecipe(name)
	if file == nil {
		return nil, findings
	}
	variants, findings := file.Select(selector)
	if variants == nil && selector == "" { // a bundle that has only its base
		variants, _ = file.Select("base")
	}
	return variants, findings
}
