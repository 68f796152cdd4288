package rules

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// Export returns the policy as files. The same policy always gives the same bytes.
func Export(p *Policy) (Files, error) {
	files := Files{}
	for name, text := range p.Rules {
		files[name] = []byte(text)
	}
	parts := map[string]*Policy{
		"org.yaml":       {Governance: p.Governance, Teams: p.Teams, Users: p.Users, Agents: p.Agents, Credentials: p.Credentials},
		"resources.yaml": {Kinds: p.Kinds, Resources: p.Resources},
		"tools.yaml":     {Tools: p.Tools},
		"recipes.yaml":   {Recipes: p.Recipes},
		"tests.yaml":     {Tests: p.Tests},
	}
	for name, part := range parts {
		var text bytes.Buffer
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(part); err != nil {
			return nil, fmt.Errorf("writing %s: %w", name, err)
		}
		if text.String() != "{}\n" {
			files[name] = text.Bytes()
		}
	}
	return files, nil
}

// oneLine makes a struct take a single line, which reads and diffs best for small entries.
func oneLine(value any) (any, error) {
	var node yaml.Node
	err := node.Encode(value)
	node.Style = yaml.FlowStyle
	return &node, err
}

// MarshalYAML writes the step on one line.
func (s Step) MarshalYAML() (any, error) {
	type plain Step
	return oneLine(plain(s))
}

// MarshalYAML writes the step on one line.
func (s TestStep) MarshalYAML() (any, error) {
	type plain TestStep
	return oneLine(plain(s))
}

// MarshalYAML writes the entry on one line. There can be 100,000, so it builds the node itself.
func (r Resource) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	add := func(key string, value any, tag string) {
		if !reflect.ValueOf(value).IsZero() {
			node.Content = append(node.Content, scalar(key, "!!str"), scalar(fmt.Sprint(value), tag))
		}
	}
	add("team", r.Team, "!!str")
	add("restricted", r.Restricted, "!!bool")
	add("external", r.External, "!!bool")
	return node, nil
}

func scalar(text, tag string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text, Tag: tag}
	if tag == "!!str" && (text == mergeKey || bytes.ContainsAny([]byte(text), "\n\t")) {
		node.Style = yaml.DoubleQuotedStyle // the one style that keeps any white space
	}
	return node
}

// MarshalYAML writes the value as YAML, with every digit of its numbers.
func (j JSON) MarshalYAML() (any, error) {
	return nodeFromJSON(jsontext.NewDecoder(bytes.NewBufferString(string(j))))
}

func nodeFromJSON(decoder *jsontext.Decoder) (*yaml.Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch token.Kind() {
	case '"':
		return scalar(token.String(), "!!str"), nil
	case '[':
		node.Kind = yaml.SequenceNode
	case '{':
	default:
		return scalar(token.String(), ""), nil
	}
	flat := node.Kind == yaml.SequenceNode
	for kind := decoder.PeekKind(); kind != '}' && kind != ']'; kind = decoder.PeekKind() {
		child, err := nodeFromJSON(decoder)
		if err != nil {
			return nil, err
		}
		node.Content, flat = append(node.Content, child), flat && child.Kind == yaml.ScalarNode
	}
	if flat {
		node.Style = yaml.FlowStyle
	}
	_, err = decoder.ReadToken()
	return node, err
}
