package schema

import (
	"reflect"

	"infersweep/internal/yamldoc"
)

// underscored is a number such as 2_063_837, which the YAML 1.2 of editors takes for text.
const underscored = `^[0-9]+(_[0-9]+)+$`

// describer turns a type that yamldoc decodes into a schema.
type describer struct {
	partial bool // of a variant: nothing is required, and null deletes
	zip     bool // of a zip group: any value may be a list of such values
}

// of describes the type of the field f.
func (d describer) of(t reflect.Type, f yamldoc.Field) *Schema {
	if t == reflect.TypeFor[*yamldoc.Node]() {
		return &Schema{}
	}
	if t.Kind() == reflect.Pointer {
		return d.of(t.Elem(), f)
	}
	switch value := reflect.Zero(t).Interface().(type) {
	case interface{ Spellings() []reflect.Type }:
		s := &Schema{}
		for _, spelling := range value.Spellings() {
			s.AnyOf = append(s.AnyOf, d.of(spelling, f))
		}
		return s
	case interface{ ValueType() reflect.Type }:
		return d.mapOf(value.ValueType())
	case yamldoc.Scalar:
		return &Schema{Type: []string{"string", "number", "boolean"}}
	}
	return d.ofKind(t, f)
}

func (d describer) ofKind(t reflect.Type, f yamldoc.Field) *Schema {
	least := 0
	if f.NonEmpty {
		least = 1
	}
	switch t.Kind() {
	case reflect.Struct:
		return d.structure(t)
	case reflect.Map:
		return d.mapOf(t.Elem())
	case reflect.Slice:
		each := yamldoc.Field{Min: f.Min, Max: f.Max, Enum: f.Enum}
		return &Schema{Type: []string{"array"}, MinItems: least, Items: describer{}.of(t.Elem(), each)}
	case reflect.Bool:
		return &Schema{Type: []string{"boolean"}}
	case reflect.Int, reflect.Int64:
		return &Schema{Type: []string{"integer", "string"}, Pattern: underscored, Minimum: f.Min, Maximum: f.Max}
	case reflect.Float64:
		return &Schema{Type: []string{"number"}, Minimum: f.Min, Maximum: f.Max}
	default:
		s := &Schema{Type: []string{"string"}, MinLength: least}
		for _, word := range f.Enum {
			s.Enum = append(s.Enum, word)
		}
		return s
	}
}

func (d describer) mapOf(t reflect.Type) *Schema {
	return &Schema{Type: []string{"object"}, Others: d.value(t, yamldoc.Field{NotNull: true})}
}

func (d describer) structure(t reflect.Type) *Schema {
	fields, open := yamldoc.Fields(t)
	s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}}
	if !open {
		s.Others = false
	}
	for _, f := range fields {
		s.Properties[f.Key] = d.value(f.Type, f)
		if f.Required && !d.partial {
			s.Required = append(s.Required, f.Key)
		}
	}
	return s
}

// value describes what stands after a key.
func (d describer) value(t reflect.Type, f yamldoc.Field) *Schema {
	s := d.of(t, f)
	if s.Default = f.Default.Value(); d.partial || !f.NotNull {
		allowNull(s)
	}
	if !d.zip {
		return s
	}
	axis := &Schema{Type: []string{"array"}}
	if s.Properties == nil { // whole sections are seldom zipped, and would repeat at every depth
		axis.Items = describer{partial: true}.value(t, f)
	}
	return &Schema{AnyOf: []*Schema{s, axis}}
}

func allowNull(s *Schema) {
	if s.AnyOf != nil {
		s.AnyOf = append(s.AnyOf, &Schema{Type: []string{"null"}})
	}
	if s.Type != nil {
		s.Type = append(s.Type, "null")
	}
	if s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
}
