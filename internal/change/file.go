package change

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/golden"
	"infersweep/internal/reach"
	"infersweep/internal/yamldoc"
)

// File is a script or a recipe that differs for a config.
type File struct {
	Path string `json:"path"`
	// Settings is empty for a script, and for a recipe that one side lacks.
	Settings []Setting `json:"settings,omitempty"`
}

// Setting is a value that differs. A side that lacks it is nil.
type Setting struct {
	Name   string  `json:"name"` // nested keys are joined by dots
	Before *string `json:"before"`
	After  *string `json:"after"`

	Pos diag.Pos `json:"-"` // of the new value
}

// Key is the innermost part of the name.
func (s Setting) Key() string { return s.Name[strings.LastIndexByte(s.Name, '.')+1:] }

// Equal reports whether two settings are the same change.
func (s Setting) Equal(other Setting) bool { return s.String() == other.String() }

func (s Setting) String() string {
	side := func(value *string) string {
		if value == nil {
			return "(absent)"
		}
		return cmp.Or(*value, `""`)
	}
	return s.Name + ": " + side(s.Before) + " -> " + side(s.After)
}

// altersServer is false for a recipe that only renames itself or lists other
// concurrencies, which leaves each of its points as it was.
func (f File) altersServer() bool {
	return f.Settings == nil || slices.ContainsFunc(f.Settings, func(s Setting) bool {
		return s.Name != "name" && s.Name != "benchmark.concurrencies"
	})
}

func (c *Config) note(files []File) {
	for _, file := range files {
		c.Files = merge(c.Files, file)
	}
}

func merge(files []File, more File) []File {
	i := slices.IndexFunc(files, func(f File) bool { return f.Path == more.Path })
	if i < 0 {
		i, files = len(files), append(files, File{Path: more.Path})
	}
	for _, setting := range more.Settings {
		if !slices.ContainsFunc(files[i].Settings, setting.Equal) {
			files[i].Settings = append(files[i].Settings, setting)
		}
	}
	return files
}

// sameSource reports whether two rows name the same recipe or script.
func sameSource(a, b *reach.Row) bool {
	if a.Recipe != nil && b.Recipe != nil {
		return a.Recipe.Written == b.Recipe.Written
	}
	return len(a.Scripts) > 0 && len(b.Scripts) > 0 && a.Scripts[0].Path == b.Scripts[0].Path
}

// compareFiles goes by contents, so that moving a file or replacing a copy by a
// link changes nothing.
func compareFiles(base, head *reach.Row, conc int) []File {
	var files []File
	for _, script := range head.Scripts {
		if !holds(base.Scripts, script) {
			files = append(files, File{Path: script.Path})
		}
	}
	if len(files) == 0 && len(head.Scripts) < len(base.Scripts) {
		for _, script := range base.Scripts {
			if !holds(head.Scripts, script) {
				files = append(files, File{Path: script.Path})
			}
		}
	}
	var none reach.Recipe
	for _, file := range compareRecipes(cmp.Or(base.Recipe, &none), cmp.Or(head.Recipe, &none), conc) {
		files = merge(files, file)
	}
	for _, variant := range cmp.Or(head.Recipe, &none).At(conc) {
		for _, file := range compareGolden(base.Golden, head.Golden, variant) {
			files = merge(files, file)
		}
	}
	return files
}

// compareGolden gives the edited values at the variant's draft length.
func compareGolden(base, head []golden.Curve, variant *reach.Variant) (files []File) {
	text := func(length float64) *string { return new(strconv.FormatFloat(length, 'f', 2, 64)) }
	for _, now := range head {
		draft := variant.DraftLength()
		i := slices.IndexFunc(base, func(c golden.Curve) bool { return c.File == now.File && c.Mode == now.Mode })
		if i >= 0 && base[i].Lengths[draft] > 0 && !golden.Same(base[i].Lengths[draft], now.Lengths[draft]) {
			setting := Setting{Name: now.Mode + "." + strconv.Itoa(draft), Before: text(base[i].Lengths[draft])}
			if length, kept := now.Lengths[draft]; kept {
				setting.After = text(length)
			}
			files = append(files, File{now.File, []Setting{setting}})
		}
	}
	return files
}

func holds(scripts []*reach.Source, wanted *reach.Source) bool {
	return slices.Contains(scripts, wanted) ||
		slices.ContainsFunc(scripts, func(s *reach.Source) bool { return s.Canonical() == wanted.Canonical() })
}

func compareRecipes(base, head *reach.Recipe, conc int) (files []File) {
	before, after := documents(base, conc), documents(head, conc)
	if len(before) != len(after) {
		return []File{{Path: cmp.Or(head.File, base.File)}}
	}
	for i := range after {
		for _, setting := range compareNodes(nil, "", before[i], after[i]) {
			// A fragment's value may be written in the block that it shares with others.
			files = append(files, File{cmp.Or(setting.Pos.File, head.File), []Setting{setting}})
		}
	}
	return files
}

func documents(r *reach.Recipe, conc int) (nodes []*yamldoc.Node) {
	if r.Document != nil {
		return []*yamldoc.Node{r.Document}
	}
	for _, variant := range r.At(conc) {
		nodes = append(nodes, variant.Variant.Node)
	}
	return nodes
}

// compareNodes appends the innermost values that differ. A list is one value.
func compareNodes(settings []Setting, name string, a, b *yamldoc.Node) []Setting {
	if a == b || a != nil && b != nil && a.Equal(b) {
		return settings
	}
	isMap := func(n *yamldoc.Node) bool { return n == nil || n.Kind == yamldoc.Map }
	keys := slices.Concat(b.Keys(), slices.DeleteFunc(a.Keys(), func(key string) bool { return b.Get(key) != nil }))
	if !isMap(a) || !isMap(b) || len(keys) == 0 {
		setting := Setting{Name: name, Before: textOf(name, a), After: textOf(name, b)}
		if b != nil {
			setting.Pos = b.Pos
		}
		return append(settings, setting)
	}
	for _, key := range keys {
		settings = compareNodes(settings, strings.TrimPrefix(name+"."+key, "."), a.Get(key), b.Get(key))
	}
	return settings
}

func textOf(name string, n *yamldoc.Node) *string {
	switch {
	case n == nil:
		return nil
	case deploy.IsSecret(Setting{Name: name}.Key()):
		return new("<secret>")
	case n.Kind == yamldoc.List || n.Kind == yamldoc.Map || n.Kind == yamldoc.Null:
		data, _ := json.Marshal(n.Value()) // fails only on .nan and .inf, which then show as ""
		return new(string(data))
	default:
		return new(n.Text)
	}
}
