package check

import (
	"encoding/json"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// value is what a script, a recipe or a row gives a flag or a variable.
type value struct {
	name, text string
	pos        diag.Pos
}

// isComputed reports whether only running a script would give the value.
func (v value) isComputed() bool { return strings.Contains(v.text, "$") }

// rowValues finds settings wherever the row's server can get them.
func rowValues(row *reach.Row, names ...string) []value {
	values := settingValues(row, names...)
	for _, script := range row.Scripts {
		values = append(values, scriptValues(script, names...)...)
	}
	for _, variant := range row.Variants() {
		values = append(values, recipeValues(variant, names...)...)
	}
	return values
}

func settingValues(row *reach.Row, names ...string) (values []value) {
	for _, name := range names {
		if text, pos, found := row.Setting(name); found {
			values = append(values, value{name, text, pos})
		}
	}
	return values
}

func scriptValues(script *reach.Source, names ...string) (values []value) {
	for _, name := range names {
		followed := map[string]bool{}
		for _, word := range script.Settings(name) {
			if followed[word.Text] && strings.HasPrefix(word.Text, "$") {
				continue
			}
			followed[word.Text] = true
			literals, complete := script.Literals(word)
			for _, literal := range literals {
				values = append(values, value{name, literal.Text, diag.Pos{File: script.Path, Line: literal.Line}})
			}
			if !complete {
				values = append(values, value{name, word.Text, diag.Pos{File: script.Path, Line: word.Line}})
			}
		}
	}
	return values
}

func recipeValues(v *reach.Variant, names ...string) (values []value) {
	for _, name := range names {
		values = appendEnv(values, v.Environment, name)
		for _, role := range v.Roles.All() {
			values = appendEnv(values, role.Env, name)
			values = appendArgs(values, role.Args, name)
			values = appendExtraArgs(values, role, name)
		}
	}
	return values
}

func appendEnv(values []value, env recipe.Env, name string) []value {
	for _, item := range env {
		if item.Key == name {
			values = append(values, value{name, string(item.Value), item.Pos})
		}
	}
	return values
}

// appendArgs also looks inside a setting that is a map, or JSON that holds one.
func appendArgs(values []value, args recipe.Args, name string) []value {
	flag := recipe.FlagName(name)
	for _, pair := range args {
		if object, member, dotted := strings.Cut(pair.Key, "."); dotted { // vLLM's --object.member
			pair.Key = object
			pair.Value = &yamldoc.Node{Kind: yamldoc.Map, Pairs: []yamldoc.Pair{{Key: member, Pos: pair.Pos, Value: pair.Value}}}
		}
		switch inner := pair.Value; {
		case len(pair.Key) >= len(flag) && recipe.FlagName(pair.Key) == flag && !inner.IsNull():
			values = append(values, value{name, nodeText(inner), pair.Pos})
		case inner.Kind == yamldoc.Map:
			values = appendArgs(values, inner.Pairs, name)
		case strings.HasPrefix(inner.Text, "{") && strings.Contains(inner.Text, name):
			for _, found := range appendArgs(nil, args.Object(recipe.FlagName(pair.Key)), name) {
				values = append(values, value{name, found.text, pair.Pos})
			}
		}
	}
	return values
}

// appendExtraArgs reads the words that a role passes on as they are.
func appendExtraArgs(values []value, role *recipe.Role, name string) []value {
	words := slices.Concat(role.Engine.Command, role.ExtraArgs)
	var args recipe.Args
	for i, word := range words {
		flag, text, joined := strings.Cut(string(word), "=")
		if !joined && i+1 < len(words) {
			text = string(words[i+1])
		}
		if strings.HasPrefix(flag, "--") {
			args = append(args, yamldoc.Pair{Key: flag, Pos: role.At("extra_args"), Value: &yamldoc.Node{Kind: yamldoc.String, Text: text}})
		}
	}
	return appendArgs(values, args, name)
}

func nodeText(n *yamldoc.Node) string {
	if n.Kind != yamldoc.Map && n.Kind != yamldoc.List {
		return n.Text
	}
	data, _ := json.Marshal(n.Value()) // fails only on .nan and .inf
	return string(data)
}

// isOn takes YAML 1.1's spellings of true, and a variable's 1.
func isOn(text string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(text))
}
