package golden

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"infersweep/internal/yamldoc"
)

// Draft is a curve's file that is being added to. Its comments and other values stay.
type Draft struct {
	document yaml.Node
	modes    *yaml.Node
}

// Edit begins with a file's text, which may be empty. A file has the curves of one model.
func Edit(text []byte, model string) (*Draft, error) {
	d := &Draft{}
	if err := yaml.Unmarshal(yamldoc.Text(text), &d.document); err != nil {
		return nil, err
	}
	if len(d.document.Content) == 0 {
		d.document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	root := d.document.Content[0]
	var models map[string]map[string]map[int]float64
	own := &yaml.Node{Kind: root.Kind}
	for pair := range slices.Chunk(root.Content, 2) {
		if !slices.Contains(noteKeys, pair[0].Value) {
			own.Content = append(own.Content, pair...)
		}
	}
	if root.Kind != yaml.MappingNode || own.Decode(&models) != nil {
		return nil, errors.New("it is not a file of golden curves")
	}
	for other := range models {
		if other != model {
			return nil, fmt.Errorf("it holds the curves of %q, not of %q", other, model)
		}
	}
	d.modes = child(root, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: model})
	return d, nil
}

// Set puts in one acceptance length, in place of any that was there.
func (d *Draft) Set(mode string, draftTokens int, length float64) {
	lengths := child(d.modes, &yaml.Node{Kind: yaml.ScalarNode, Value: mode})
	*child(lengths, &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(draftTokens)}) = yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprintf("%.2f", length)}
	pairs := slices.Collect(slices.Chunk(lengths.Content, 2))
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int {
		x, _ := strconv.Atoi(a[0].Value) // Edit has seen that they are numbers
		y, _ := strconv.Atoi(b[0].Value)
		return x - y
	})
	lengths.Content = slices.Concat(pairs...)
}

// child returns the value at a key of a node, which it makes a mapping with that key if need be.
func child(parent, key *yaml.Node) *yaml.Node {
	parent.Kind, parent.Tag, parent.Value = yaml.MappingNode, "", ""
	for pair := range slices.Chunk(parent.Content, 2) {
		if pair[0].Value == key.Value {
			return pair[1]
		}
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	parent.Content = append(parent.Content, key, value)
	return value
}

// Text returns the file as it now stands.
func (d *Draft) Text() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&d.document), encoder.Close())
	return text.Bytes(), err
}
