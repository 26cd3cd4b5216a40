// Package yamldoc is the one YAML reader. It reads YAML 1.1 as PyYAML does,
// because upstream's files are written for it, keeps the position of every key
// and value, and decodes strictly into tagged structs.
package yamldoc

import (
	"fmt"
	"slices"

	"infersweep/internal/diag"
)

// Kind is the type of a Node.
type Kind uint8

// The kinds of Node. A Date is a plain scalar such as 2026-08-22.
const (
	Null Kind = iota
	Bool
	Int
	Float
	Date
	String
	List
	Map
)

// Node is one value of a document, with aliases and merges resolved. An alias
// shares the node of its anchor, so copy a node before changing it.
//
// The methods accept a nil Node, which stands for an absent value.
type Node struct {
	Kind  Kind
	Pos   diag.Pos
	Text  string  // a scalar as written, less its quotes
	Items []*Node // of a List
	Pairs []Pair  // of a Map, in file order, each key once
}

// Pair is one key of a map.
type Pair struct {
	Key   string
	Pos   diag.Pos // of the key
	Value *Node
}

// Lookup finds a key of a map.
func (n *Node) Lookup(key string) (Pair, bool) {
	if n != nil {
		for i := range n.Pairs {
			if n.Pairs[i].Key == key {
				return n.Pairs[i], true
			}
		}
	}
	return Pair{}, false
}

// Get follows keys down through maps, and returns nil where one is absent.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		pair, _ := n.Lookup(key)
		n = pair.Value
	}
	return n
}

// Keys lists a map's keys in file order.
func (n *Node) Keys() []string {
	if n == nil {
		return nil
	}
	keys := make([]string, len(n.Pairs))
	for i, pair := range n.Pairs {
		keys[i] = pair.Key
	}
	return keys
}

// Without returns a copy of a map that lacks the given keys.
func (n *Node) Without(keys ...string) *Node {
	if n == nil {
		return nil
	}
	rest := *n
	rest.Pairs = slices.DeleteFunc(slices.Clone(n.Pairs), func(p Pair) bool { return slices.Contains(keys, p.Key) })
	return &rest
}

// IsNull reports whether the value is null or absent.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Null }

// Equal reports whether two nodes hold the same data. Spelling, position and
// the order of keys do not count.
func (n *Node) Equal(other *Node) bool {
	if n == nil || other == nil || n == other {
		return n == other
	}
	if n.Kind != other.Kind {
		return false
	}
	switch n.Kind {
	case List:
		return slices.EqualFunc(n.Items, other.Items, (*Node).Equal)
	case Map:
		return n.samePairs(other)
	default:
		return n.Text == other.Text || n.Value() == other.Value()
	}
}

func (n *Node) samePairs(other *Node) bool {
	if len(n.Pairs) != len(other.Pairs) {
		return false
	}
	for i, pair := range n.Pairs {
		twin := other.Pairs[i].Value
		if other.Pairs[i].Key != pair.Key {
			twin = other.Get(pair.Key)
		}
		if !pair.Value.Equal(twin) {
			return false
		}
	}
	return true
}

// Value returns plain Go data: nil, bool, int, float64, string, []any or
// map[string]any. A date, or an integer too large for an int, is its text.
func (n *Node) Value() any {
	if n.IsNull() {
		return nil
	}
	switch n.Kind {
	case Bool:
		value, _ := n.Bool()
		return value
	case Int:
		if value, ok := n.Int(); ok {
			return value
		}
	case Float:
		value, _ := n.Float()
		return value
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	case Map:
		pairs := make(map[string]any, len(n.Pairs))
		for _, pair := range n.Pairs {
			pairs[pair.Key] = pair.Value.Value()
		}
		return pairs
	}
	return n.Text
}

// Describe says what the value is, for a message: `the text "8"`, `a list`.
func (n *Node) Describe() string {
	if n.IsNull() {
		return "no value"
	}
	switch n.Kind {
	case Bool:
		return "the boolean " + n.Text
	case Int, Float:
		return fmt.Sprintf("the number %.60s", n.Text)
	case Date:
		return "the date " + n.Text
	case List:
		return "a list"
	case Map:
		return "a map"
	default:
		return fmt.Sprintf("the text %.60q", n.Text)
	}
}
