package yamldoc

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// Field is one key that a struct accepts, read from a tag such as
//
//	`yaml:"tp,required,min=1"`
//
// The name may be followed by:
//
//	required    the key must be there, with a value
//	notnull     null is an error; otherwise null is the same as absent
//	nonempty    no empty text, list or map
//	min=N       the least number, also for the items of a list
//	max=N       the greatest, likewise
//	enum=a|b    the allowed texts, also for the items of a list
//	default=V   the value when the key is absent
//
// With no name, `yaml:",inline"` lifts the keys of a nested struct, and
// `yaml:",rest"` on an Ordered or a map gathers the keys that no field takes
// (a mere slip of an absent field's name is still refused),
// which are otherwise errors. Fields without a yaml tag are left alone.
type Field struct {
	reflect.StructField // Index leads from the outermost struct

	Key      string
	Required bool
	NotNull  bool
	NonEmpty bool
	Min, Max *int
	Enum     []string
	Default  *Node
}

// Fields lists the keys of a struct type, and says whether it accepts others.
func Fields(t reflect.Type) (fields []Field, open bool) {
	l := layoutOf(t)
	return l.fields, l.rest != nil
}

type layout struct {
	fields  []Field
	keys    []string
	byKey   map[string]int
	rest    []int
	sources [][]int
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	l := &layout{byKey: map[string]int{}}
	l.add(t, nil)
	layouts.Store(t, l)
	return l
}

func (l *layout) add(t reflect.Type, path []int) {
	for field := range t.Fields() {
		field.Index = append(path[:len(path):len(path)], field.Index...)
		switch tag := field.Tag.Get("yaml"); {
		case field.Type == reflect.TypeFor[Source]():
			l.sources = append(l.sources, field.Index)
		case tag == "" || tag == "-":
		case tag == ",inline":
			l.add(field.Type, field.Index)
		case tag == ",rest":
			l.rest = field.Index
		default:
			parsed := parseTag(field, tag)
			l.byKey[parsed.Key] = len(l.fields)
			l.fields, l.keys = append(l.fields, parsed), append(l.keys, parsed.Key)
		}
	}
}

func parseTag(field reflect.StructField, tag string) Field {
	options := strings.Split(tag, ",")
	f := Field{StructField: field, Key: options[0]}
	for _, option := range options[1:] {
		name, value, _ := strings.Cut(option, "=")
		bound, notNumber := strconv.Atoi(value)
		switch {
		case name == "required":
			f.Required, f.NotNull = true, true
		case name == "notnull":
			f.NotNull = true
		case name == "nonempty":
			f.NonEmpty = true
		case name == "min" && notNumber == nil:
			f.Min = &bound
		case name == "max" && notNumber == nil:
			f.Max = &bound
		case name == "enum":
			f.Enum = strings.Split(value, "|")
		case name == "default":
			f.Default = &Node{Kind: KindOf(value), Text: value}
			if field.Type.Kind() == reflect.String {
				f.Default.Kind = String
			}
		default:
			panic(fmt.Sprintf("yamldoc: field %s has the bad tag option %q", field.Name, option))
		}
	}
	return f
}
