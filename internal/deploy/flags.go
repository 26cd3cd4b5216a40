package deploy

import (
	"cmp"
	"slices"
	"strings"

	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// commandLine builds a program's arguments from our flags and then the recipe's,
// so that none is passed twice.
type commandLine struct {
	argv []Text
	args recipe.Args // the recipe's, less those that ours displace
}

func newCommandLine(args recipe.Args, program ...Text) *commandLine {
	return &commandLine{argv: program, args: slices.Clone(args)}
}

// drop removes the recipe's value for each name.
func (c *commandLine) drop(names ...string) {
	c.args = slices.DeleteFunc(c.args, func(pair yamldoc.Pair) bool { return slices.Contains(names, recipe.FlagName(pair.Key)) })
}

// place adds a flag that follows from the placement, whatever the recipe says.
func (c *commandLine) place(flag string, values ...Text) {
	c.drop(recipe.FlagName(flag))
	c.argv = append(append(c.argv, Text(flag)), values...)
}

// offer adds a flag unless the recipe sets it.
func (c *commandLine) offer(flag string, values ...Text) {
	if c.args.Find(recipe.FlagName(flag)).Value == nil {
		c.place(flag, values...)
	}
}

// flagStyle is how a program wants a map of settings spelt.
type flagStyle struct {
	sorted      bool
	underscores bool // keys keep them
	repeats     bool // a list repeats the flag before each item
}

// finish appends the recipe's flags. A key that starts with "-" is the flag as it stands.
func (c *commandLine) finish(style flagStyle) []Text {
	if style.sorted {
		slices.SortStableFunc(c.args, func(a, b yamldoc.Pair) int { return cmp.Compare(a.Key, b.Key) })
	}
	last := make(map[string]int, len(c.args))
	for i, pair := range c.args {
		last[recipe.FlagName(pair.Key)] = i
	}
	for i, pair := range c.args {
		if last[recipe.FlagName(pair.Key)] == i {
			c.argv = append(c.argv, style.spell(pair)...)
		}
	}
	return c.argv
}

func (s flagStyle) spell(pair yamldoc.Pair) []Text {
	flag := Literal(pair.Key)
	switch {
	case strings.HasPrefix(pair.Key, "-"):
	case s.underscores:
		flag = "--" + flag
	default:
		flag = "--" + Literal(recipe.FlagName(pair.Key))
	}
	switch on, isBool := pair.Value.Bool(); {
	case on:
		return []Text{flag}
	case isBool || pair.Value.IsNull():
		return nil
	case pair.Value.Kind != yamldoc.List:
		return []Text{flag, word(pair.Value)}
	}
	var words []Text
	if !s.repeats {
		words = []Text{flag}
	}
	for _, item := range pair.Value.Items {
		if s.repeats {
			words = append(words, flag)
		}
		words = append(words, word(item))
	}
	return words
}

func literals[S ~string](words []S) []Text {
	texts := make([]Text, len(words))
	for i, w := range words {
		texts[i] = Literal(string(w))
	}
	return texts
}
