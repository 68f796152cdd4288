package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a policy's folder.
const (
	MaxPolicyBytes = 64 << 20
	MaxPolicyFiles = 10_000
)

// Files is a policy in its text form: the contents of each file, by slash-separated path.
type Files map[string][]byte

// IsPolicyFile reports whether a path is one that a policy's folder counts.
// Hidden files and folders, such as .github, are not.
func IsPolicyFile(name string) bool {
	hidden := strings.HasPrefix(name, ".") || strings.Contains(name, "/.")
	return !hidden && slices.Contains([]string{".yaml", ".yml", ".mg"}, strings.ToLower(path.Ext(name)))
}

// ReadFiles reads the policy files in a folder, at any depth.
func ReadFiles(folder fs.FS) (Files, error) {
	files, size := Files{}, int64(0)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || entry.IsDir():
			return nil
		}
		info, err := fs.Stat(folder, name)
		switch {
		case err == nil && info.IsDir():
			return fmt.Errorf("%s is a link to a folder, which is not followed; put the files there instead", name)
		case !IsPolicyFile(name):
			return nil
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not an ordinary file; remove it", name)
		}
		if size += info.Size(); size > MaxPolicyBytes || len(files) >= MaxPolicyFiles {
			return fmt.Errorf("at %s the policy passes %d MiB or %d files; is this the right folder?", name, MaxPolicyBytes>>20, MaxPolicyFiles)
		}
		files[name], err = fs.ReadFile(folder, name)
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the folder holds no *.yaml, *.yml or *.mg file")
	}
	return files, err
}

// DecodeText reads a file's bytes as text, by its byte order mark or else as UTF-8.
func DecodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Source is a policy read from files, which remembers where each entry was written.
type Source struct {
	Policy  *Policy
	entries map[[2]string]entry // by top-level key and name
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
	source := &Source{Policy: (&Policy{}).Clone(), entries: map[[2]string]entry{}}
	source.Policy.Rules[BuiltinFile] = builtin
	var problems Problems
	var aliased expansion
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text, err := io.ReadAll(DecodeText(bytes.NewReader(files[name])))
		switch {
		case err != nil:
			problems.add(Problem{File: name, Line: 1, Message: "save the file as UTF-8: " + err.Error()})
		case strings.EqualFold(path.Ext(name), ".mg"):
			source.Policy.Rules[name] = lineEnds.Replace(string(text))
		default:
			source.readYAML(&yamlDecoder{file: name, problems: &problems, aliased: &aliased}, text)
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

// likelyFix looks for the causes of a syntax error that are hard to see, and that the library does not name.
func likelyFix(text []byte) string {
	for _, cause := range [][2]string{
		{"```", "remove the Markdown fence"}, {"\n\t", "indent with spaces, not tabs"}, {"\u00a0", "replace the no-break space with a plain one"},
	} {
		if at := bytes.Index(text, []byte(cause[0])); at >= 0 {
			return fmt.Sprintf("%s on line %d", cause[1], 1+bytes.Count(text[:at+1], []byte("\n")))
		}
	}
	return "save it as UTF-8, line up its indentation, and quote values that hold { or *"
}

var yamlPlace = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func (s *Source) readYAML(d *yamlDecoder, text []byte) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			line := 1
			if place := yamlPlace.FindStringSubmatch(err.Error()); place != nil && place[1] != "" {
				line, _ = strconv.Atoi(place[1])
			}
			d.fail(&yaml.Node{Line: line}, "not valid YAML: %s; %s", yamlPlace.ReplaceAllString(err.Error(), ""), likelyFix(text))
			return
		}
		if at, err := d.aliased.check(&document); err != nil {
			d.fail(at, "%v", err)
			return
		}
		for _, section := range d.pairs(document.Content[0], "a policy file") {
			if field, known := d.field(reflect.ValueOf(s.Policy).Elem(), section.key, "a policy file"); known {
				s.readSection(d, section, field)
			}
		}
	}
}

func (s *Source) readSection(d *yamlDecoder, section yamlPair, field reflect.Value) {
	title := section.key.Value
	if field.Kind() != reflect.Map {
		if s.claim(d, title, "", section) {
			d.decode(section.value, field, title)
		}
		return
	}
	for _, pair := range d.pairs(section.value, title) {
		if s.claim(d, title, pair.key.Value, pair) {
			value := reflect.New(field.Type().Elem()).Elem()
			d.decode(pair.value, value, title+"."+pair.key.Value)
			field.SetMapIndex(reflect.ValueOf(pair.key.Value), value)
		}
	}
}

// claim notes where an entry is written, unless it is written already.
func (s *Source) claim(d *yamlDecoder, section, name string, pair yamlPair) bool {
	if first, repeated := s.entries[[2]string{section, name}]; repeated {
		d.fail(pair.key, "%s is repeated (first at %s:%d); keep one", strings.TrimSuffix(section+"."+name, "."), first.file, first.key.Line)
		return false
	}
	s.entries[[2]string{section, name}] = entry{d.file, pair.key, pair.value}
	return true
}

// Place returns the file and line of a path such as "recipes", "triage", "steps", "0",
// or of as much of it as was written. The file is empty if nothing was.
func (s *Source) Place(path ...string) (file string, line int) {
	path = append(slices.Clone(path), "", "")
	found, rest := s.entries[[2]string{path[0], path[1]}], path[2:]
	if found.key == nil {
		found, rest = s.entries[[2]string{path[0], ""}], path[1:]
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
