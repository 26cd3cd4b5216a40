package deploy

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Below, a recipe's values are written out as words, JSON and YAML. None of
// these encodings touches "<", so a document can hold placeholders: each text
// of the recipe goes through Literal, and a node made by symbol does not.

// symbolic marks a node whose text is a Text already.
const symbolic yamldoc.Kind = math.MaxUint8

// symbolicNumber marks one that is written without quotes.
const symbolicNumber = symbolic - 1

func symbol(t Text) *yamldoc.Node { return &yamldoc.Node{Kind: symbolic, Text: string(t)} }

func symbolNumber(t Text) *yamldoc.Node { return &yamldoc.Node{Kind: symbolicNumber, Text: string(t)} }

func scalar(kind yamldoc.Kind, text string) *yamldoc.Node {
	return &yamldoc.Node{Kind: kind, Text: text}
}

func object(pairs recipe.Args) *yamldoc.Node { return &yamldoc.Node{Kind: yamldoc.Map, Pairs: pairs} }

// set returns a copy of args in which key has value, or is gone if value is nil.
func set(args recipe.Args, key string, value *yamldoc.Node) recipe.Args {
	var changed recipe.Args
	added := yamldoc.Pair{Key: key, Value: value}
	for _, pair := range args {
		if recipe.FlagName(pair.Key) == recipe.FlagName(key) {
			added.Pos = pair.Pos
		} else {
			changed = append(changed, pair)
		}
	}
	if value != nil {
		changed = append(changed, added)
	}
	return changed
}

// word is a value as one argument.
func word(n *yamldoc.Node) Text {
	switch n.Kind {
	case yamldoc.String, yamldoc.Date:
		return Literal(n.Text)
	case symbolic:
		return Text(n.Text)
	default:
		return toJSON(n)
	}
}

// shortFloat is the shortest form that still reads as a float, as Python prints it.
func shortFloat(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-4 || size >= 1e16) || math.IsNaN(value) {
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(value, 'e', -1, 64)), "+")
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// toJSON keeps the order of keys, and whether a number is a float.
func toJSON(n *yamldoc.Node) Text {
	var parts []Text
	switch n.Kind {
	case yamldoc.Map:
		for _, pair := range n.Pairs {
			parts = append(parts, quoteJSON(Literal(pair.Key))+":"+toJSON(pair.Value))
		}
		return "{" + join(parts, ",") + "}"
	case yamldoc.List:
		for _, item := range n.Items {
			parts = append(parts, toJSON(item))
		}
		return "[" + join(parts, ",") + "]"
	case yamldoc.Null:
		return "null"
	case yamldoc.Bool:
		value, _ := n.Bool()
		return Text(strconv.FormatBool(value))
	case yamldoc.Float:
		value, _ := n.Float()
		return Text(shortFloat(value))
	case yamldoc.Int, symbolicNumber:
		if value, ok := n.Int(); ok {
			return number(value)
		}
		return Text(n.Text)
	default:
		return quoteJSON(word(n))
	}
}

func quoteJSON(t Text) Text {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(t) // a string always encodes
	return Text(bytes.TrimSpace(out.Bytes()))
}

func join(parts []Text, separator string) Text {
	words := make([]string, len(parts))
	for i, part := range parts {
		words[i] = string(part)
	}
	return Text(strings.Join(words, separator))
}

// toYAML quotes all text, so that YAML 1.1 and 1.2 read it alike.
func toYAML(n *yamldoc.Node) (Text, error) {
	text, err := yaml.Dump(yamlNode(n), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	return Text(text), err
}

func yamlNode(n *yamldoc.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode}
	switch n.Kind {
	case yamldoc.Map:
		out.Kind = yaml.MappingNode
		for _, pair := range n.Pairs {
			out.Content = append(out.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: string(Literal(pair.Key))}, yamlNode(pair.Value))
		}
	case yamldoc.List:
		out.Kind, out.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, item := range n.Items {
			out.Content = append(out.Content, yamlNode(item))
		}
	case yamldoc.String, symbolic:
		out.Style, out.Value = yaml.DoubleQuotedStyle, string(word(n))
	case yamldoc.Float, yamldoc.Date:
		out.Value = n.Text
	default:
		out.Value = string(toJSON(n))
	}
	return out
}
