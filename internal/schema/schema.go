// Package schema derives JSON Schemas, for editors, from the types that the
// catalog's files are decoded into. Rules that span fields are left to `check`.
package schema

import (
	"reflect"

	"infersweep/internal/catalog"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Schema is the part of JSON Schema, draft 7, that the types need. The zero value allows anything.
type Schema struct {
	Dialect string `json:"$schema,omitempty"`
	Title   string `json:"title,omitempty"`
	Ref     string `json:"$ref,omitempty"`

	Type      []string `json:"type,omitempty"`
	Enum      []any    `json:"enum,omitempty"`
	Default   any      `json:"default,omitempty"`
	Minimum   *int     `json:"minimum,omitempty"`
	Maximum   *int     `json:"maximum,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`
	MinLength int      `json:"minLength,omitempty"`
	MinItems  int      `json:"minItems,omitempty"`
	Items     *Schema  `json:"items,omitempty"`

	Required   []string           `json:"required,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	ByPattern  map[string]*Schema `json:"patternProperties,omitempty"`
	Others     any                `json:"additionalProperties,omitempty"` // a *Schema, or false

	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	If          *Schema            `json:"if,omitempty"`
	Then        *Schema            `json:"then,omitempty"`
	Else        *Schema            `json:"else,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

func titled(title string, s *Schema) *Schema {
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", title
	return s
}

// Masters describes a master file.
func Masters() *Schema {
	return titled("infersweep master file", describer{}.of(reflect.TypeFor[map[string]catalog.Config](), yamldoc.Field{}))
}

// Runners describes the runners file.
func Runners() *Schema {
	return titled("infersweep runners file", describer{}.of(reflect.TypeFor[catalog.Runners](), yamldoc.Field{}))
}

// Recipe describes a recipe of either schema, flat or a bundle.
func Recipe() *Schema {
	ref := func(name string) *Schema { return &Schema{Ref: "#/definitions/" + name} }
	has := func(key string, value *Schema) *Schema {
		return &Schema{Required: []string{key}, Properties: map[string]*Schema{key: value}}
	}
	bundle := func(version string) *Schema {
		return &Schema{
			Properties: map[string]*Schema{"base": ref("part" + version)},
			ByPattern:  map[string]*Schema{"^override_": ref("part" + version), "^zip_override_": ref("zip" + version)},
		}
	}
	two := has("schema", &Schema{Enum: []any{2}})
	s := &Schema{
		Type: []string{"object"}, If: has("base", &Schema{}),
		Then:        &Schema{If: &Schema{AnyOf: []*Schema{two, has("base", two)}}, Then: bundle("2"), Else: bundle("1")},
		Else:        &Schema{If: two, Then: ref("flat2"), Else: ref("flat1")},
		Definitions: map[string]*Schema{},
	}
	for version, t := range map[string]reflect.Type{"1": reflect.TypeFor[recipe.Schema1](), "2": reflect.TypeFor[recipe.Recipe]()} {
		for form, d := range map[string]describer{"flat": {}, "part": {partial: true}, "zip": {partial: true, zip: true}} {
			s.Definitions[form+version] = d.of(t, yamldoc.Field{})
		}
	}
	return titled("infersweep recipe", s)
}
