package yamldoc

import (
	"fmt"
	"reflect"

	"infersweep/internal/diag"
)

// Source is the map that a struct came from. Embed it, and Decode sets it, to
// give the struct positions.
type Source struct {
	Node *Node `json:"-"`
}

// Pos is where the map starts.
func (s Source) Pos() diag.Pos {
	if s.Node == nil {
		return diag.Pos{}
	}
	return s.Node.Pos
}

// At is the position of the last of the nested keys that is written, or else
// that of the map.
func (s Source) At(keys ...string) diag.Pos {
	pos, node := s.Pos(), s.Node
	for _, key := range keys {
		pair, found := node.Lookup(key)
		if !found {
			break
		}
		pos, node = pair.Pos, pair.Value
	}
	return pos
}

// Has reports whether the key is written with a value other than null.
func (s Source) Has(key string) bool { return !s.Node.Get(key).IsNull() }

// Unmarshaler is a type that decodes itself, such as one with two spellings.
type Unmarshaler interface {
	UnmarshalNode(n *Node) diag.List
}

// Scalar is text that may be written as any scalar: 8 and "8" are the same.
type Scalar string

// Ordered is a map that keeps the file's order and the position of each key.
type Ordered[T any] []Item[T]

// Item is one key of an Ordered.
type Item[T any] struct {
	Key   string
	Pos   diag.Pos
	Value T
}

// Get returns the value of a key.
func (o Ordered[T]) Get(key string) (value T, found bool) {
	for i := range o {
		if o[i].Key == key {
			return o[i].Value, true
		}
	}
	return value, false
}

// Keys lists the keys in order.
func (o Ordered[T]) Keys() []string {
	keys := make([]string, len(o))
	for i := range o {
		keys[i] = o[i].Key
	}
	return keys
}

// ValueType is the type of the values, for those who describe a type by reflection.
func (Ordered[T]) ValueType() reflect.Type { return reflect.TypeFor[T]() }

func (o *Ordered[T]) decodePairs(d *decoder, pairs []Pair) {
	*o = make(Ordered[T], len(pairs))
	for i, pair := range pairs {
		item := &(*o)[i]
		item.Key, item.Pos = pair.Key, pair.Pos
		d.value(pair.Value, reflect.ValueOf(&item.Value).Elem(), &Field{Key: pair.Key})
	}
}

// Invalid is an error of the rule "schema", for checks that tags cannot state.
func Invalid(pos diag.Pos, hint, format string, args ...any) diag.Finding {
	return diag.Finding{Pos: pos, Rule: RuleSchema, Severity: diag.Error, Message: fmt.Sprintf(format, args...), Hint: hint}
}
