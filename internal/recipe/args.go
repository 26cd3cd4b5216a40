package recipe

import (
	"reflect"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// Args is a program's own settings, in file order and of any type.
type Args []yamldoc.Pair

// UnmarshalNode reads a map.
func (a *Args) UnmarshalNode(n *yamldoc.Node) diag.List {
	if n.Kind != yamldoc.Map {
		return diag.List{yamldoc.Invalid(n.Pos, "write one `flag: value` on each line", "want a map of settings, found %s", n.Describe())}
	}
	*a = n.Pairs
	return nil
}

// Spellings lists the one form of settings.
func (Args) Spellings() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[map[string]*yamldoc.Node]()}
}

// FlagName is the one spelling of a key: no leading dashes, and "-" for "_".
func FlagName(key string) string { return strings.ReplaceAll(strings.TrimLeft(key, "-"), "_", "-") }

// Find returns the setting that has one of the names, given as FlagName spells
// them. Of several the last counts, as on a command line.
func (a Args) Find(names ...string) (found yamldoc.Pair) {
	for _, pair := range a {
		key := FlagName(pair.Key)
		for _, name := range names {
			if key == name && !pair.Value.IsNull() {
				found = pair
			}
		}
	}
	return found
}

// Text returns a setting as written, or "".
func (a Args) Text(names ...string) string {
	if value := a.Find(names...).Value; value != nil {
		return value.Text
	}
	return ""
}

// Int returns a setting that is a whole number, quoted or not, or else 0.
func (a Args) Int(names ...string) int {
	if value, ok := a.Find(names...).Value.Int(); ok {
		return value
	}
	value, _ := strconv.Atoi(a.Text(names...))
	return value
}

// Bool reports whether a setting is true.
func (a Args) Bool(names ...string) bool {
	value, _ := a.Find(names...).Value.Bool()
	return value
}

// Object returns a setting that is a map, or JSON text that holds one.
func (a Args) Object(names ...string) Args {
	value := a.Find(names...).Value
	if value != nil && value.Kind == yamldoc.String {
		value, _ = yamldoc.Parse("", []byte(value.Text), diag.Warning) // JSON is YAML
	}
	if value == nil {
		return nil
	}
	return value.Pairs
}
