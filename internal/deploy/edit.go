package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Edit sets or removes one of an engine's flags or variables.
type Edit struct {
	role  string // empty: every role
	isEnv bool
	key   string
	value *yamldoc.Node // nil removes
}

// ParseSet reads "[ROLE.][env.]NAME=VALUE", or the same place as a schema 2
// recipe spells it. A flag's value is YAML, and a variable's plain text.
func ParseSet(text string) (Edit, error) {
	place, value, found := strings.Cut(text, "=")
	edit, err := ParseUnset(place)
	if err != nil || !found {
		return edit, fmt.Errorf("want [ROLE.][env.]NAME=VALUE, found %q", text)
	}
	edit.value = scalar(yamldoc.String, value)
	if parsed, findings := yamldoc.Parse("--set", []byte(value), diag.Error); !edit.isEnv && findings == nil && !parsed.IsNull() {
		// Text that only looks like YAML's other forms, such as "a: b" or "a #b", stays text.
		if parsed.Text == value || strings.ContainsAny(value[:1], "[{") {
			edit.value = parsed
		}
	}
	return edit, nil
}

// ParseUnset reads "[ROLE.][env.]NAME".
func ParseUnset(place string) (Edit, error) {
	edit := Edit{key: strings.TrimPrefix(place, "roles.")}
	if role, rest, _ := strings.Cut(edit.key, "."); slices.Contains([]string{recipe.Prefill, recipe.Decode, recipe.Aggregated}, role) {
		edit.role, edit.key = role, rest
	}
	if edit.key, edit.isEnv = strings.CutPrefix(edit.key, "env."); !edit.isEnv {
		edit.key = strings.TrimLeft(strings.TrimPrefix(edit.key, "args."), "-")
	}
	if edit.key == "" || strings.Contains(place, "=") {
		return edit, fmt.Errorf("want [ROLE.][env.]NAME, found %q", place)
	}
	return edit, nil
}

// String describes the edit, without a secret's value.
func (e Edit) String() string {
	place := e.key
	if e.isEnv {
		place = "env." + place
	}
	place = strings.TrimPrefix(e.role+"."+place, ".")
	switch {
	case e.value == nil:
		return "no " + place
	case IsSecret(asVariable(e.key)):
		return place
	case e.value.Kind == yamldoc.Map || e.value.Kind == yamldoc.List:
		return place + "=" + string(toJSON(e.value))
	}
	return place + "=" + e.value.Text
}

// An edit that changes nothing is refused, as the experiment would measure the config against itself.
const idleEdit = "%q changes nothing: there is no such role or setting"

// editFlags changes the recipe's engine settings, before anything is derived from them.
func (b *builder) editFlags() {
	roles := b.recipe.Roles
	for _, edit := range b.options.Edits {
		applied := edit.isEnv
		var known []string
		for _, role := range []*recipe.Role{roles.Prefill, roles.Decode, roles.Agg} {
			if edit.isEnv || role == nil || edit.role != "" && edit.role != role.Name {
				continue
			}
			for _, pair := range role.Args {
				known = append(known, pair.Key)
			}
			// The recipe's spelling is the engine's.
			before, gpus := role.Args.Find(recipe.FlagName(edit.key)), role.Parallelism().GPUs()
			role.Args = set(role.Args, cmp.Or(before.Key, edit.key), edit.value)
			applied = applied || edit.value != nil || before.Value != nil
			if role.Parallelism().GPUs() != gpus {
				b.fail(role.Pos(), "add a point and a variant for that", "%s changes the number of GPUs of the role %s", edit, role.Name)
			}
		}
		if !applied {
			b.fail(b.recipe.Pos(), diag.Suggest(edit.key, known), idleEdit, edit)
		}
	}
}

// editVariables changes the variables of the workers or the script, over all their other sources.
func (d *Deployment) editVariables(edits []Edit) error {
	for _, edit := range edits {
		if !edit.isEnv && d.Script != nil {
			return fmt.Errorf("%s: the point runs the script %s, whose flags cannot be changed from outside", edit, d.Script.Path)
		}
		applied := !edit.isEnv
		var known []string
		for _, p := range d.Processes {
			if !edit.isEnv || !p.Role.IsWorker() && p.Role != BashScript || edit.role != "" && Role(edit.role) != p.Role {
				continue
			}
			known = slices.AppendSeq(known, maps.Keys(p.Env))
			applied = applied || edit.value != nil || slices.Contains(known, edit.key)
			if delete(p.Env, edit.key); edit.value != nil {
				p.Env[edit.key] = Literal(edit.value.Text)
			}
		}
		if !applied {
			slices.Sort(known)
			return errors.New(strings.TrimSuffix(fmt.Sprintf(idleEdit+"; %s", edit, diag.Suggest(edit.key, slices.Compact(known))), "; "))
		}
	}
	return nil
}
