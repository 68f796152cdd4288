package rules

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Source is a policy read from files, which remembers where each entry was written.
type Source struct {
	Policy  *Policy
	entries map[string]map[string]entry // by top-level key and name
}

type entry struct {
	file       string
	key, value *yaml.Node
}

// Load parses and validates a policy. Faults are of type [Problems].
func Load(files Files, builtin string) (*Source, *Engine, error) {
	source, err := Parse(files, builtin)
	if err != nil {
		return nil, nil, err
	}
	engine, err := Validate(source.Policy, nil)
	if err != nil {
		return nil, nil, source.Locate(err)
	}
	return source, engine, nil
}

// Parse reads a policy, which has yet to pass [Validate]. If the files hold no
// built-in rules, it gets the given ones. Faults are of type [Problems].
func Parse(files Files, builtin string) (*Source, error) {
	source := &Source{Policy: (&Policy{}).Clone(), entries: map[string]map[string]entry{}}
	source.Policy.Rules[BuiltinFile] = builtin
	var problems Problems
	var aliased expansion
	for _, load := range scanAll(files) {
		file := load()
		if isRuleFile(file.name) {
			source.Policy.Rules[file.name] = lineEnds.Replace(string(file.text))
		}
		d := &yamlDecoder{file: file.name, problems: &problems, aliased: &aliased}
		if source.readDocuments(d, file.documents) && file.problem != nil {
			problems.add(*file.problem)
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return source, nil
}

// Locate returns the [Problems] in an error with their files and lines, in that order. Any other error comes back as it is.
func (s *Source) Locate(err error) error {
	var problems Problems
	if !errors.As(err, &problems) {
		return err
	}
	for i := range problems {
		if problem := &problems[i]; problem.File == "" {
			problem.File, problem.Line = s.Place(problem.Path...)
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return problems
}

// lineEnds matters to Mangle, whose comments end only at a line feed: a file with
// bare carriage returns would be one comment, and deny nothing.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// readDocuments reports false if it gave up on them.
func (s *Source) readDocuments(d *yamlDecoder, documents []*yaml.Node) bool {
	for _, document := range documents {
		if at, err := d.aliased.check(document); err != nil {
			d.fail(at, "%v", err)
			return false
		}
		for _, section := range d.pairs(document.Content[0], "a policy file") {
			if field, known := d.field(reflect.ValueOf(s.Policy).Elem(), section.key, "a policy file"); known {
				s.readSection(d, section, field)
			}
		}
	}
	return true
}

func (s *Source) readSection(d *yamlDecoder, section yamlPair, field reflect.Value) {
	title, size := section.key.Value, len(resolved(section.value).Content)/2
	if s.entries[title] == nil {
		s.entries[title] = make(map[string]entry, size)
	}
	if field.Kind() != reflect.Map {
		if s.claim(d, title, "", section) {
			d.decode(section.value, field, title)
		}
		return
	}
	if field.Len() == 0 {
		field.Set(reflect.MakeMapWithSize(field.Type(), size))
	}
	value := reflect.New(field.Type().Elem()).Elem()
	for _, pair := range d.pairs(section.value, title) {
		if s.claim(d, title, pair.key.Value, pair) {
			value.SetZero()
			d.decode(pair.value, value, title+"."+pair.key.Value)
			field.SetMapIndex(reflect.ValueOf(&pair.key.Value).Elem(), value)
		}
	}
}

// claim notes where an entry is written, unless it is written already.
func (s *Source) claim(d *yamlDecoder, section, name string, pair yamlPair) bool {
	if first, repeated := s.entries[section][name]; repeated {
		d.fail(pair.key, "%s is repeated (first at %s:%d); keep one", strings.TrimSuffix(section+"."+name, "."), first.file, first.key.Line)
		return false
	}
	s.entries[section][name] = entry{file: d.file, key: pair.key, value: pair.value}
	return true
}

// Place returns the file and line of a path such as "recipes", "triage", "steps", "0",
// or of as much of it as was written. The file is empty if nothing was.
func (s *Source) Place(path ...string) (file string, line int) {
	path = append(slices.Clone(path), "", "")
	found, rest := s.entries[path[0]][path[1]], path[2:]
	if found.key == nil {
		found, rest = s.entries[path[0]][""], path[1:]
	}
	if found.key == nil {
		return "", 0
	}
	line, node := found.key.Line, found.value
	for _, step := range rest {
		at, next := childNamed(resolved(node), step)
		if at == nil {
			break
		}
		line, node = at.Line, next
	}
	return found.file, line
}

// childNamed finds a mapping's key, or a list's item by its text or position.
func childNamed(node *yaml.Node, name string) (at, value *yaml.Node) {
	for i, child := range node.Content {
		switch {
		case node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == name:
			return child, node.Content[i+1]
		case node.Kind == yaml.SequenceNode && (child.Value == name && name != "" || child.Kind != yaml.ScalarNode && strconv.Itoa(i) == name):
			return child, child
		}
	}
	return nil, nil
}
