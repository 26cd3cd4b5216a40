// Package recipe reads srt-slurm recipes: flat files, bundles of variants and
// fragments, in schema 1 or 2. All of them end in one positioned Recipe. It
// also finds the recipe or the bash script that a master entry refers to.
package recipe

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// RuleSelector is the rule of findings about the choice of a variant.
const RuleSelector = "recipe-selector"

const (
	baseKey        = "base"
	overridePrefix = "override_"
	zipPrefix      = "zip_override_"
	// maxVariants bounds what one file can make a command do.
	maxVariants = 10_000
)

// File is a parsed recipe file whose variants are not yet expanded.
type File struct {
	Name string
	Root *yamldoc.Node
}

// Read parses a recipe file of fsys; see Parse.
func Read(fsys fs.FS, name string) (*File, diag.List) { return readAs(fsys, name, name) }

// ReadPath parses a recipe file that lies in no tree.
func ReadPath(name string) (*File, diag.List) {
	return readAs(os.DirFS(filepath.Dir(name)), filepath.Base(name), name)
}

func readAs(fsys fs.FS, name, shown string) (*File, diag.List) {
	data, err := yamldoc.ReadBytes(fsys, name)
	if err != nil {
		return nil, yamldoc.Unreadable(shown, err)
	}
	return Parse(shown, data)
}

// Parse returns nil only if the text is no YAML map. A repeated key is a
// warning, as real recipes have them.
func Parse(name string, data []byte) (*File, diag.List) {
	root, findings := yamldoc.Parse(name, data, diag.Warning)
	if root == nil {
		return nil, findings
	}
	if root.Kind != yamldoc.Map {
		return nil, append(findings, yamldoc.Invalid(root.Pos, "", "a recipe is a map, found %s", root.Describe()))
	}
	f := &File{Name: name, Root: root}
	if f.IsBundle() {
		findings = append(findings, f.checkBundle()...)
	}
	return f, findings
}

// IsBundle reports whether the file has a base for variants.
func (f *File) IsBundle() bool { return f.Root.Get(baseKey) != nil }

func (f *File) checkBundle() (findings diag.List) {
	for _, pair := range f.Root.Pairs {
		switch {
		case pair.Key == "schema":
		case pair.Key != baseKey && !isVariantKey(pair.Key):
			// Such a key may only hold anchors, so it stops nothing.
			stray := yamldoc.Invalid(pair.Pos, "a variant's key starts with override_ or zip_override_", "%q beside base is ignored", pair.Key)
			stray.Severity = diag.Warning
			findings = append(findings, stray)
		case pair.Value.Kind != yamldoc.Map && (pair.Key == baseKey || !pair.Value.IsNull()):
			findings = append(findings, yamldoc.Invalid(pair.Pos, "", "%s must be a map, found %s", pair.Key, pair.Value.Describe()))
		}
	}
	return findings
}

func isVariantKey(key string) bool {
	return strings.HasPrefix(key, overridePrefix) || strings.HasPrefix(key, zipPrefix)
}

// Variant is one deployment of a file, merged over its base.
type Variant struct {
	File     string
	Selector string // picks exactly this variant; empty in a flat file
	Node     *yamldoc.Node
}

// String gives "path[:selector]".
func (v Variant) String() string {
	if v.Selector == "" {
		return v.File
	}
	return v.File + ":" + v.Selector
}

// Select expands the variants that a selector picks: "base", a variant's key, a
// zip group with or without "[index]", or a glob over the keys. The empty
// selector picks a flat file, or every variant but the base. There is at least
// one variant or one finding.
func (f *File) Select(selector string) ([]Variant, diag.List) {
	switch {
	case !f.IsBundle() && selector == "":
		return []Variant{{File: f.Name, Node: f.Root}}, nil
	case !f.IsBundle():
		return nil, f.badSelector(f.Root.Pos, "remove the selector", "the recipe has no base, and so no variant %q", selector)
	case selector == baseKey:
		return []Variant{{File: f.Name, Selector: baseKey, Node: f.base()}}, nil
	}
	if group, index, ok := strings.Cut(selector, "["); ok && strings.HasPrefix(group, zipPrefix) && f.Root.Get(group) != nil {
		return f.zipItem(group, index)
	}
	var variants []Variant
	for _, key := range f.variantKeys() {
		if matched, _ := path.Match(strings.ReplaceAll(selector, "[!", "[^"), key); !matched && selector != key && selector != "" {
			continue
		}
		group, findings := f.expand(key)
		if variants = append(variants, group...); len(variants) > maxVariants {
			findings = f.badSelector(f.Root.Pos, "split the file", "the recipe has more than %d variants", maxVariants)
		}
		if findings != nil {
			return nil, findings
		}
	}
	if variants != nil {
		return variants, nil
	}
	if selector == "" {
		return nil, f.badSelector(f.Root.Pos, "select :base", "the recipe has a base and no variants")
	}
	return nil, f.badSelector(f.Root.Pos, diag.Suggest(selector, append(f.variantKeys(), baseKey)), "no variant matches %q", selector)
}

// variantKeys lists overrides and then zip groups, each sorted, as "o" precedes "z".
func (f *File) variantKeys() []string {
	keys := slices.DeleteFunc(f.Root.Keys(), func(key string) bool { return !isVariantKey(key) })
	slices.Sort(keys)
	return keys
}

// base is the bundle's base, with a schema that stands beside it moved in.
func (f *File) base() *yamldoc.Node {
	base := f.Root.Get(baseKey)
	if schema, ok := f.Root.Lookup("schema"); ok {
		return merge(&yamldoc.Node{Kind: yamldoc.Map, Pairs: []yamldoc.Pair{schema}}, base, false)
	}
	return base
}

func (f *File) expand(key string) ([]Variant, diag.List) {
	pair, _ := f.Root.Lookup(key)
	if suffix, ok := strings.CutPrefix(key, overridePrefix); ok {
		return []Variant{f.variant(key, suffix, pair.Value, !pair.Value.Get("name").IsNull())}, nil
	}
	length, findings := zipLength(pair)
	if findings != nil {
		return nil, findings
	}
	name := pair.Value.Get("name")
	variants := make([]Variant, length)
	for i := range variants {
		suffix := fmt.Sprintf("%s_%d", strings.TrimPrefix(key, zipPrefix), i)
		variants[i] = f.variant(fmt.Sprintf("%s[%d]", key, i), suffix, zipSlice(pair.Value, i), name != nil && name.Kind == yamldoc.List)
	}
	return variants, nil
}

func (f *File) zipItem(group, index string) ([]Variant, diag.List) {
	variants, findings := f.expand(group)
	if findings != nil {
		return nil, findings
	}
	digits, closed := strings.CutSuffix(index, "]")
	if i, err := strconv.Atoi(digits); err == nil && closed && i >= 0 && i < len(variants) {
		return variants[i : i+1], nil
	}
	pair, _ := f.Root.Lookup(group)
	return nil, f.badSelector(pair.Pos, fmt.Sprintf("valid: [0] to [%d]", len(variants)-1), "%s has no item [%s", group, index)
}

func (f *File) variant(selector, suffix string, override *yamldoc.Node, named bool) Variant {
	node := f.base()
	baseName, hasName := node.Lookup("name")
	if !override.IsNull() {
		node = merge(node, override, true)
	}
	if hasName && !named {
		baseName.Value = &yamldoc.Node{Kind: yamldoc.String, Pos: baseName.Value.Pos, Text: baseName.Value.Text + "_" + suffix}
		node = with(node, baseName)
	}
	return Variant{File: f.Name, Selector: selector, Node: node}
}

func (f *File) badSelector(pos diag.Pos, hint, format string, args ...any) diag.List {
	finding := yamldoc.Invalid(pos, hint, format, args...)
	finding.Rule = RuleSelector
	return diag.List{finding}
}
