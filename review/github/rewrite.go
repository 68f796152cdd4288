package github

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/scopememory/scopememory/rules"
)

// rewrite returns files that hold a policy and differ little from some others:
// people's layout and comments stay. Where they cannot, as when an edited entry
// is a YAML anchor, it returns the policy's standard export.
func rewrite(old *Text, policy *rules.Policy) (rules.Files, error) {
	if old.Source != nil {
		if files, err := splice(old, policy); err == nil {
			source, _, err := rules.Load(files, policy.Rules[rules.BuiltinFile])
			if err == nil && len(differing(source.Policy, policy)) == 0 {
				return files, nil
			}
		}
	}
	return rules.Export(policy)
}

// splice replaces each changed entry in the file that holds it.
func splice(old *Text, policy *rules.Policy) (rules.Files, error) {
	files, changed, only := maps.Clone(old.Files), differing(old.Source.Policy, policy), (&rules.Policy{}).Clone()
	for _, entry := range changed {
		entry.copy(only, policy)
	}
	exported, err := rules.Export(only)
	if err != nil {
		return nil, err
	}
	fresh, written := documents{files: exported}, documents{files: files}
	homes := map[string]string{} // the file in which an export puts each section
	for name := range exported {
		if _, isRules := only.Rules[name]; !isRules {
			for pair := range slices.Chunk(fresh.root(name).Content, 2) {
				homes[pair[0].Value] = name
			}
		}
	}
	for _, entry := range changed {
		if entry.Section == rulesSection {
			files[entry.Name] = exported[entry.Name]
			if !entry.in(policy).IsValid() {
				delete(files, entry.Name)
			}
			continue
		}
		file, _ := old.Source.Place(entry.Section, entry.Name)
		from, to, key := fresh.root(homes[entry.Section]), written.root(cmp.Or(file, homes[entry.Section])), entry.Section
		if entry.Name != "" {
			from, to, key = section(from, entry.Section), section(to, entry.Section), entry.Name
		}
		replace(to, key, pairOf(from, key))
	}
	return files, errors.Join(fresh.err, written.save())
}

// documents parses YAML files as they are needed.
type documents struct {
	files  rules.Files
	parsed map[string]*yaml.Node
	err    error
}

// root returns a file's top-level mapping, which is empty for a new file.
func (d *documents) root(name string) *yaml.Node {
	if d.parsed == nil {
		d.parsed = map[string]*yaml.Node{}
	}
	if d.parsed[name] == nil {
		var document yaml.Node
		d.err = errors.Join(d.err, yaml.Unmarshal(d.files[name], &document))
		if len(document.Content) == 0 {
			document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		}
		d.parsed[name] = &document
	}
	return d.parsed[name].Content[0]
}

func (d *documents) save() error {
	for name, document := range d.parsed {
		var text bytes.Buffer
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		d.err = errors.Join(d.err, encoder.Encode(document))
		d.files[name] = text.Bytes()
	}
	return d.err
}

// find returns where a key is in a mapping or, if it is absent, where it belongs.
func find(mapping *yaml.Node, key string) (at int, showPull bool) {
	at = len(mapping.Content)
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if name := mapping.Content[i].Value; name == key {
			return i, true
		} else if name > key && at == i+2 {
			at = i
		}
	}
	return at, false
}

func pairOf(mapping *yaml.Node, key string) []*yaml.Node {
	if at, showPull := find(mapping, key); showPull {
		return mapping.Content[at : at+2]
	}
	return nil
}

// section returns the mapping under a top-level key, and adds it if need be.
func section(root *yaml.Node, name string) *yaml.Node {
	if pair := pairOf(root, name); pair != nil && pair[1].Kind == yaml.MappingNode {
		return pair[1]
	}
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	replace(root, name, []*yaml.Node{{Kind: yaml.ScalarNode, Value: name}, mapping})
	return mapping
}

// replace sets a mapping's key to a key and value, or removes it if there are none.
func replace(mapping *yaml.Node, key string, pair []*yaml.Node) {
	at, showPull := find(mapping, key)
	switch {
	case !showPull:
		mapping.Content = slices.Insert(mapping.Content, at, pair...)
	case pair == nil:
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	default:
		mapping.Content[at+1] = patch(mapping.Content[at+1], pair[1])
	}
}

// patch returns a node with the fresh one's value, and the old one's comments and style wherever it can.
func patch(old, fresh *yaml.Node) *yaml.Node {
	if old.Kind != fresh.Kind || old.Kind == yaml.ScalarNode && (old.Value != fresh.Value || old.ShortTag() != fresh.ShortTag()) {
		fresh.HeadComment, fresh.LineComment, fresh.FootComment = old.HeadComment, old.LineComment, old.FootComment
		return fresh
	}
	switch old.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(slices.Clone(old.Content), 2) {
			replace(old, pair[0].Value, pairOf(fresh, pair[0].Value))
		}
		for pair := range slices.Chunk(fresh.Content, 2) {
			if pairOf(old, pair[0].Value) == nil {
				old.Content = append(old.Content, pair...)
			}
		}
	case yaml.SequenceNode:
		if len(old.Content) == len(fresh.Content) {
			for i, item := range old.Content {
				fresh.Content[i] = patch(item, fresh.Content[i])
			}
		}
		old.Content = fresh.Content
	}
	return old
}
