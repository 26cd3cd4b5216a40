package yamldoc

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"infersweep/internal/diag"
)

// Decode fills what into points at from n, and returns every fault. Nothing is
// converted: "8" is no integer and 1.0 is no text. What is faulty stays unset.
//
// It fills structs (see Field for their tags), pointers, slices, maps with
// string or int keys, Ordered, strings, Scalar, booleans, ints, floats and any
// Unmarshaler. A *Node takes whatever is written, null included.
func Decode(n *Node, into any) diag.List {
	if n == nil {
		n = &Node{}
	}
	var d decoder
	d.value(n, reflect.ValueOf(into).Elem(), &Field{})
	return d.findings
}

type decoder struct {
	findings diag.List
}

var nodeType = reflect.TypeFor[*Node]()

// fault reports a bad value of the field f.
func (d *decoder) fault(n *Node, f *Field, want, hint string) {
	subject := "want"
	if f.Key != "" {
		subject = f.Key + " must be"
	}
	d.findings = append(d.findings, Invalid(n.Pos, hint, "%s %s, found %s", subject, want, n.Describe()))
}

func (d *decoder) is(kind Kind, n *Node, f *Field, want string) bool {
	if n.Kind == kind {
		return true
	}
	hint := ""
	switch {
	case kind == String && n.Kind > Null && n.Kind < String:
		hint = "put quotes around it"
	case n.Kind == String && KindOf(n.Text) == kind:
		hint = "remove the quotes"
	case kind == String && n.Kind == Map:
		hint = `put quotes around text that holds ": "`
	case kind == List && n.Kind > Null && n.Kind < List:
		hint = fmt.Sprintf("write [%.60s]", n.Text)
	}
	d.fault(n, f, want, hint)
	return false
}

func (d *decoder) value(n *Node, v reflect.Value, f *Field) {
	if v.Type() == nodeType {
		v.Set(reflect.ValueOf(n))
		return
	}
	switch target := v.Addr().Interface().(type) {
	case Unmarshaler:
		d.findings = append(d.findings, target.UnmarshalNode(n)...)
	case interface{ decodePairs(*decoder, []Pair) }:
		if d.is(Map, n, f, "a map") {
			target.decodePairs(d, n.Pairs)
		}
	case *Scalar:
		if n.Kind == Null || n.Kind > String {
			d.fault(n, f, "a single value", "")
		}
		*target = Scalar(n.Text)
	default:
		d.byKind(n, v, f)
	}
}

func (d *decoder) byKind(n *Node, v reflect.Value, f *Field) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), f)
	case reflect.Struct:
		if d.is(Map, n, f, "a map") {
			d.structure(n, v)
		}
	case reflect.Map:
		if d.is(Map, n, f, "a map") {
			d.mapping(n, v)
		}
	case reflect.Slice:
		if d.is(List, n, f, "a list") {
			d.list(n, v, f)
		}
	case reflect.String:
		d.text(n, v, f)
	case reflect.Bool:
		if d.is(Bool, n, f, "true or false") {
			value, _ := n.Bool()
			v.SetBool(value)
		}
	case reflect.Int, reflect.Int64, reflect.Float64:
		d.number(n, v, f)
	default:
		panic("yamldoc: cannot decode into " + v.Type().String())
	}
}

func (d *decoder) text(n *Node, v reflect.Value, f *Field) {
	if f.Enum != nil && (n.Kind != String || !slices.Contains(f.Enum, n.Text)) {
		hint := ""
		if diag.Nearest(n.Text, f.Enum) != "" {
			hint = diag.Suggest(n.Text, f.Enum)
		}
		d.fault(n, f, "one of "+strings.Join(f.Enum, ", "), hint)
	} else if d.is(String, n, f, "text") {
		v.SetString(n.Text)
	}
}

func (d *decoder) number(n *Node, v reflect.Value, f *Field) {
	if v.CanInt() && !d.is(Int, n, f, "an integer") || n.Kind != Int && !d.is(Float, n, f, "a number") {
		return
	}
	value, fits := n.Float()
	switch {
	case !fits:
		d.fault(n, f, "a number of at most 18 digits", "")
	case f.Min != nil && value < float64(*f.Min):
		d.fault(n, f, fmt.Sprintf("at least %d", *f.Min), "")
	case f.Max != nil && value > float64(*f.Max):
		d.fault(n, f, fmt.Sprintf("at most %d", *f.Max), "")
	case v.CanInt():
		whole, _ := n.Int()
		v.SetInt(int64(whole))
	default:
		v.SetFloat(value)
	}
}

func (d *decoder) list(n *Node, v reflect.Value, f *Field) {
	v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
	each := &Field{Key: "each item of " + cmp.Or(f.Key, "the list"), Min: f.Min, Max: f.Max, Enum: f.Enum}
	for i, item := range n.Items {
		d.value(item, v.Index(i), each)
	}
}

func (d *decoder) mapping(n *Node, v reflect.Value) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Pairs)))
	for _, pair := range n.Pairs {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if key.Kind() == reflect.String {
			key.SetString(pair.Key)
		} else {
			d.value(&Node{Kind: KindOf(pair.Key), Pos: pair.Pos, Text: pair.Key}, key, &Field{Key: "the key"})
		}
		d.value(pair.Value, value, &Field{Key: pair.Key})
		v.SetMapIndex(key, value)
	}
}

func (d *decoder) structure(n *Node, v reflect.Value) {
	l := layoutOf(v.Type())
	for _, index := range l.sources {
		v.FieldByIndex(index).Field(0).Set(reflect.ValueOf(n))
	}
	var unknown []Pair
	for _, pair := range n.Pairs {
		if i, known := l.byKey[pair.Key]; known {
			d.field(pair, v.FieldByIndex(l.fields[i].Index), &l.fields[i])
		} else {
			unknown = append(unknown, pair)
		}
	}
	var misspelt []string
	if l.rest == nil {
		misspelt = d.unknownKeys(unknown, l.keys)
	} else if unknown != nil {
		slips := slices.DeleteFunc(slices.Clone(unknown), func(pair Pair) bool {
			meant := diag.Nearest(pair.Key, l.keys)
			return n.Get(meant) != nil || !diag.IsSlip(pair.Key, meant)
		})
		misspelt = d.unknownKeys(slips, l.keys)
		d.value(&Node{Kind: Map, Pos: n.Pos, Pairs: unknown}, v.FieldByIndex(l.rest), &Field{})
	}
	for i := range l.fields {
		f := &l.fields[i]
		if f.Default != nil && n.Get(f.Key).IsNull() {
			d.value(f.Default, v.FieldByIndex(f.Index), f)
		}
		if f.Required && n.Get(f.Key) == nil && !slices.Contains(misspelt, f.Key) {
			d.findings = append(d.findings, Invalid(n.Pos, "", "the required field %q is missing", f.Key))
		}
	}
}

// unknownKeys reports keys that no field takes, and returns the keys that were
// probably meant, so that one slip does not also count as a missing field.
func (d *decoder) unknownKeys(pairs []Pair, valid []string) (meant []string) {
	for _, pair := range pairs {
		d.findings = append(d.findings, Invalid(pair.Pos, diag.Suggest(pair.Key, valid), "unknown field %.60q", pair.Key))
		meant = append(meant, diag.Nearest(pair.Key, valid))
	}
	return meant
}

func (d *decoder) field(pair Pair, v reflect.Value, f *Field) {
	n := pair.Value
	switch {
	case n.Kind == Null && f.NotNull:
		d.findings = append(d.findings, Invalid(pair.Pos, "", "%s has no value", f.Key))
	case n.Kind == Null && v.Type() != nodeType:
	case f.NonEmpty && n.Kind >= String && len(n.Text)+len(n.Items)+len(n.Pairs) == 0:
		d.findings = append(d.findings, Invalid(pair.Pos, "", "%s is empty", f.Key))
	default:
		d.value(n, v, f)
	}
}
