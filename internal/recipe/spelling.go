package recipe

import (
	"math"
	"reflect"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// The types here have more than one spelling. Spellings lists, for a JSON
// Schema, the types whose form each may take.

// UnmarshalNode reads a type's name or a map.
func (e *Engine) UnmarshalNode(n *yamldoc.Node) diag.List {
	if n.Kind != yamldoc.Map {
		n = &yamldoc.Node{Kind: yamldoc.Map, Pos: n.Pos, Pairs: []yamldoc.Pair{{Key: "type", Pos: n.Pos, Value: n}}}
	}
	return yamldoc.Decode(n, &e.EngineSettings)
}

// Spellings lists the forms of an engine.
func (Engine) Spellings() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[EngineSettings]()}
}

// UnmarshalNode reads a number or "colocate".
func (c *NodeCount) UnmarshalNode(n *yamldoc.Node) diag.List {
	count, isInt := n.Int()
	if colocate := n.Text == "colocate"; colocate || isInt && count >= 0 {
		*c = NodeCount{Count: count, Colocate: colocate}
		return nil
	}
	return diag.List{yamldoc.Invalid(n.Pos, "", "nodes must be a count or colocate, found %s", n.Describe())}
}

// Spellings lists the forms of a count of nodes.
func (NodeCount) Spellings() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[int](), reflect.TypeFor[string]()}
}

// UnmarshalNode reads a list, a number or numbers joined by "x".
func (c *Concurrencies) UnmarshalNode(n *yamldoc.Node) diag.List {
	words := strings.Split(n.Text, "x")
	if n.Kind == yamldoc.List {
		words = nil
		for _, item := range n.Items {
			words = append(words, item.Text)
		}
	}
	for _, word := range words {
		value, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || value < 1 {
			return diag.List{yamldoc.Invalid(n.Pos, "write [4, 8] or 4x8", "concurrencies must be positive integers, found %.60q", word)}
		}
		*c = append(*c, value)
	}
	return nil
}

// Spellings lists the forms of concurrencies.
func (Concurrencies) Spellings() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[yamldoc.Scalar](), reflect.TypeFor[[]yamldoc.Scalar]()}
}

// UnmarshalNode reads a positive number or "inf", quoted or not.
func (r *Rate) UnmarshalNode(n *yamldoc.Node) diag.List {
	value, ok := n.Float()
	if !ok {
		value, _ = strconv.ParseFloat(n.Text, 64)
	}
	if math.IsNaN(value) || value <= 0 {
		return diag.List{yamldoc.Invalid(n.Pos, "", "a rate must be a positive number or inf, found %s", n.Describe())}
	}
	if !math.IsInf(value, 1) {
		*r = Rate(value)
	}
	return nil
}

// Spellings lists the forms of a rate.
func (Rate) Spellings() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[float64](), reflect.TypeFor[string]()}
}
