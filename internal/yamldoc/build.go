package yamldoc

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"infersweep/internal/diag"
)

// maxAliased is how many values a document's aliases may stand for in all.
const maxAliased = 250_000

// builder turns the parser's tree into Nodes.
type builder struct {
	file       string
	duplicates diag.Severity
	findings   diag.List
	refusal    diag.List // set once the document is known to be unusable

	anchors map[*yaml.Node]anchor // finished ones only, which exposes a cycle
	values  int                   // so far, with aliases expanded
	aliased int
}

type anchor struct {
	node   *Node
	values int
}

func (b *builder) pos(n *yaml.Node) diag.Pos {
	return diag.Pos{File: b.file, Line: n.Line, Column: n.Column}
}

func (b *builder) refuse(at *yaml.Node, message, hint string) *Node {
	if b.refusal == nil {
		b.refusal = syntax(b.pos(at), message, hint)
	}
	return &Node{}
}

func (b *builder) node(in *yaml.Node) *Node {
	if in.Kind == yaml.AliasNode {
		return b.alias(in)
	}
	before := b.values
	b.values++
	out := &Node{Pos: b.pos(in)}
	switch in.Kind {
	case yaml.SequenceNode:
		out.Kind, out.Items = List, make([]*Node, len(in.Content))
		for i, item := range in.Content {
			out.Items[i] = b.node(item)
		}
	case yaml.MappingNode:
		out.Kind, out.Pairs = Map, b.pairs(in)
	default:
		out.Kind, out.Text = b.scalarKind(in), in.Value
	}
	if in.Anchor != "" {
		if b.anchors == nil {
			b.anchors = map[*yaml.Node]anchor{}
		}
		b.anchors[in] = anchor{out, b.values - before}
	}
	return out
}

func (b *builder) alias(in *yaml.Node) *Node {
	target, finished := b.anchors[in.Alias]
	if !finished {
		return b.refuse(in, fmt.Sprintf("alias *%s stands inside its own anchor", in.Value), "")
	}
	if b.aliased += target.values; b.aliased > maxAliased {
		return b.refuse(in, fmt.Sprintf("aliases expand to more than %d values", maxAliased), "")
	}
	b.values += target.values
	return target.node
}

func (b *builder) scalarKind(in *yaml.Node) Kind {
	if in.Style == 0 {
		return KindOf(in.Value)
	}
	if in.Style&yaml.TaggedStyle == 0 || in.Tag == "!!str" {
		return String
	}
	kind := KindOf(in.Value)
	if in.Tag == "!!float" && kind == Int && isDecimal(in.Value) {
		return Float
	}
	if in.Tag != [...]string{Null: "!!null", Bool: "!!bool", Int: "!!int", Float: "!!float", Date: "!!timestamp", String: ""}[kind] {
		b.refuse(in, fmt.Sprintf("cannot read %.60q as %s", in.Value, in.Tag), "put quotes around text that starts with !")
	}
	return kind
}

// pairs orders a map as Python does: merged keys first, and a key that is set
// again stays in its first place.
func (b *builder) pairs(in *yaml.Node) []Pair {
	own := pairSet{pairs: make([]Pair, 0, len(in.Content)/2)}
	var merged pairSet
	for i := 0; i < len(in.Content); i += 2 {
		key, value := in.Content[i], in.Content[i+1]
		if key.Value == "<<" && key.Style == 0 {
			b.merge(&merged, value)
			continue
		}
		pair := Pair{Key: b.key(key), Pos: b.pos(key), Value: b.node(value)}
		if first, repeated := own.put(pair); repeated {
			b.findings = append(b.findings, diag.Finding{
				Pos: pair.Pos, Rule: RuleDuplicate, Severity: b.duplicates,
				Message: fmt.Sprintf("key %q on line %d repeats line %d, whose value is lost", pair.Key, pair.Pos.Line, first.Line),
				Hint:    "remove one of them",
			})
		}
	}
	if merged.pairs == nil {
		return own.pairs
	}
	for _, pair := range own.pairs {
		merged.put(pair)
	}
	return merged.pairs
}

func (b *builder) key(in *yaml.Node) string {
	if in.Kind == yaml.ScalarNode && in.Anchor == "" {
		return in.Value
	}
	key := b.node(in)
	if key.Kind == List || key.Kind == Map {
		b.refuse(in, "a key cannot be "+key.Describe(), "put quotes around text that starts with { or [")
	}
	return key.Text
}

// merge adds the maps that a << key names; of a list, the earlier map wins.
func (b *builder) merge(into *pairSet, in *yaml.Node) {
	value := b.node(in)
	sources := value.Items
	if value.Kind != List {
		sources = []*Node{value}
	}
	for _, source := range slices.Backward(sources) {
		if source.Kind != Map {
			b.refuse(in, "<< merges a map or a list of maps, not "+source.Describe(), "")
		}
		for _, pair := range source.Pairs {
			into.put(pair)
		}
	}
}

// pairSet is a map under construction. Most are small, and get no index.
type pairSet struct {
	pairs []Pair
	index map[string]int
}

// put sets a key, and returns the position of the pair it replaced.
func (s *pairSet) put(pair Pair) (diag.Pos, bool) {
	if i, found := s.find(pair.Key); found {
		old := s.pairs[i].Pos
		s.pairs[i] = pair
		return old, true
	}
	s.pairs = append(s.pairs, pair)
	return diag.Pos{}, false
}

func (s *pairSet) find(key string) (int, bool) {
	const indexFrom = 32
	if len(s.pairs) < indexFrom {
		for i := range s.pairs {
			if s.pairs[i].Key == key {
				return i, true
			}
		}
		return 0, false
	}
	if s.index == nil {
		s.index = make(map[string]int, cap(s.pairs))
	}
	for i := len(s.index); i < len(s.pairs); i++ {
		s.index[s.pairs[i].Key] = i
	}
	i, found := s.index[key]
	return i, found
}
