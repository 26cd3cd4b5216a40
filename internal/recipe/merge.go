package recipe

import (
	"slices"
	"strconv"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// merge lays over on under: maps merge by key and anything else replaces.
// Neither is changed, and each value keeps the position where it was written.
func merge(under, over *yamldoc.Node, nullDeletes bool) *yamldoc.Node {
	if under.Kind != yamldoc.Map || over.Kind != yamldoc.Map {
		return over
	}
	merged := &yamldoc.Node{Kind: yamldoc.Map, Pos: over.Pos, Pairs: slices.Clone(under.Pairs)}
	index := make(map[string]int, len(under.Pairs))
	for i, pair := range under.Pairs {
		index[pair.Key] = i
	}
	for _, pair := range over.Pairs {
		i, found := index[pair.Key]
		switch {
		case nullDeletes && pair.Value.IsNull():
			pair.Value = nil
		case found:
			pair.Value = merge(merged.Pairs[i].Value, pair.Value, nullDeletes)
		}
		if found {
			merged.Pairs[i] = pair
		} else {
			merged.Pairs = append(merged.Pairs, pair)
		}
	}
	merged.Pairs = slices.DeleteFunc(merged.Pairs, func(pair yamldoc.Pair) bool { return pair.Value == nil })
	return merged
}

// with returns a copy of a map in which pair is set.
func with(n *yamldoc.Node, pair yamldoc.Pair) *yamldoc.Node {
	changed := n.Without(pair.Key)
	changed.Pairs = append(changed.Pairs, pair)
	return changed
}

// WithDefault returns the variant with a count at the nested keys, unless it
// has a value there or the count is 0.
func (v Variant) WithDefault(count int, keys ...string) Variant {
	if count > 0 && v.Node.Get(keys...).IsNull() {
		v.Node = withCount(v.Node, v.Node.Pos, count, keys)
	}
	return v
}

func withCount(n *yamldoc.Node, pos diag.Pos, count int, keys []string) *yamldoc.Node {
	switch {
	case len(keys) == 0:
		return &yamldoc.Node{Kind: yamldoc.Int, Pos: pos, Text: strconv.Itoa(count)}
	case n.IsNull():
		n = &yamldoc.Node{Kind: yamldoc.Map, Pos: pos}
	case n.Kind != yamldoc.Map:
		return n // decoding reports it
	}
	pair, found := n.Lookup(keys[0])
	if !found {
		pair = yamldoc.Pair{Key: keys[0], Pos: pos}
	}
	pair.Value = withCount(pair.Value, pair.Pos, count, keys[1:])
	return with(n, pair)
}

// zipAxes collects the lists at any depth of a zip group.
func zipAxes(n *yamldoc.Node) (axes []yamldoc.Pair) {
	for _, pair := range n.Pairs {
		if pair.Value.Kind == yamldoc.List {
			axes = append(axes, pair)
		}
		axes = append(axes, zipAxes(pair.Value)...)
	}
	return axes
}

// zipLength is the number of variants in a zip group.
func zipLength(group yamldoc.Pair) (int, diag.List) {
	axes := zipAxes(group.Value)
	if axes == nil {
		return 0, diag.List{yamldoc.Invalid(group.Pos, "give each varying key a list, or make it an override_", "%s holds no list", group.Key)}
	}
	longest := slices.MaxFunc(axes, func(a, b yamldoc.Pair) int { return len(a.Value.Items) - len(b.Value.Items) })
	length := len(longest.Value.Items)
	if length > maxVariants {
		return 0, diag.List{yamldoc.Invalid(longest.Pos, "", "%s has more than %d variants", group.Key, maxVariants)}
	}
	var findings diag.List
	for _, axis := range axes {
		switch items := len(axis.Value.Items); items {
		case 0:
			findings = append(findings, yamldoc.Invalid(axis.Pos, "a value that is an empty list is written [[]]", "%s in %s is empty", axis.Key, group.Key))
		case 1, length:
		default:
			findings = append(findings, yamldoc.Invalid(axis.Pos, "a value that is itself a list is written [[a, b]]",
				"%s has %d items, but %s on line %d has %d", axis.Key, items, longest.Key, longest.Pos.Line, length))
		}
	}
	return length, findings
}

// zipSlice replaces each list of a zip group by its item i, or by its only one.
func zipSlice(n *yamldoc.Node, i int) *yamldoc.Node {
	switch n.Kind {
	case yamldoc.List:
		return n.Items[min(i, len(n.Items)-1)]
	case yamldoc.Map:
		slice := n.Without()
		for j := range slice.Pairs {
			slice.Pairs[j].Value = zipSlice(slice.Pairs[j].Value, i)
		}
		return slice
	default:
		return n
	}
}
