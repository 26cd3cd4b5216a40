package change

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
	"infersweep/internal/reach"
	"infersweep/internal/yamldoc"
)

// addFlags renders both sides of each altered point that runs a recipe. A point
// of which a side cannot be rendered is left with its settings alone.
func (r *Revisions) addFlags(c *Config) {
	for i := range c.Points {
		p := &c.Points[i]
		if p.Status != Altered || p.Before.Recipe() == "" || p.After.Recipe() == "" {
			continue
		}
		if before, after := render(r.Base, c.Base, p.Before), render(r.Head, c.Head, p.After); before != nil && after != nil {
			p.Flags = compareNodes(nil, "", before, after)
		}
	}
}

// render returns the flags and variables of each role's first process, and the
// generated files, as one document; or nil.
func render(ix *reach.Index, c *reach.Config, row *plan.Row) *yamldoc.Node {
	options := deploy.Options{Preview: true, Renames: ix.Renames(c)}.On(&ix.Catalog.Runners, row.Runner)
	d, err := deploy.ForPoint(ix.Files, *row, row.Conc[0], options)
	if err != nil || d.Script != nil {
		return nil
	}
	bound, err := d.Sample("")
	if err != nil {
		return nil
	}
	document := &yamldoc.Node{Kind: yamldoc.Map}
	for _, command := range bound.Commands {
		if role := string(command.Role); document.Get(role) == nil {
			document.Pairs = append(document.Pairs, yamldoc.Pair{Key: role, Value: textMap(flagsOf(command))})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bound.Files)) {
		if content, _ := yamldoc.Parse(name, []byte(bound.Files[name]), diag.Warning); content.Keys() != nil {
			document.Pairs = append(document.Pairs, yamldoc.Pair{Key: name, Value: content})
		}
	}
	document.Pairs = append(document.Pairs, textMap(map[string]string{"gpus": strconv.Itoa(d.GPUs())}).Pairs...)
	return document
}

// flagsOf maps each flag to the words after it, and each variable to its value.
func flagsOf(command deploy.Command) map[string]string {
	words, flag := map[string][]string{}, "command"
	for _, word := range command.Argv {
		if !strings.HasPrefix(word, "--") {
			words[flag] = append(words[flag], word)
		} else if flag = word; words[flag] == nil {
			words[flag] = []string{}
		}
	}
	flags := map[string]string{}
	maps.Copy(flags, command.Env)
	for flag, values := range words {
		if flags[flag] = strings.Join(values, " "); len(values) == 0 {
			flags[flag] = "(set)"
		}
	}
	return flags
}

func textMap(values map[string]string) *yamldoc.Node {
	n := &yamldoc.Node{Kind: yamldoc.Map}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		n.Pairs = append(n.Pairs, yamldoc.Pair{Key: key, Value: &yamldoc.Node{Kind: yamldoc.String, Text: values[key]}})
	}
	return n
}
