package rules

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"go.yaml.in/yaml/v3"
)

// scanned is a file as text and, if it is YAML, as the documents before any problem.
type scanned struct {
	name      string
	text      []byte
	documents []*yaml.Node
	problem   *Problem
}

// scanAll returns the files in order of their names. Scanning is most of the work of
// a large policy, so a second core starts on it from the other end.
func scanAll(files Files) (all []func() *scanned) {
	for _, name := range Names(files) {
		all = append(all, sync.OnceValue(func() *scanned { return scan(name, files[name]) }))
	}
	go func(all []func() *scanned) {
		for _, load := range slices.Backward(all) {
			load()
		}
	}(all)
	return all
}

func scan(name string, saved []byte) *scanned {
	text, err := io.ReadAll(DecodeText(bytes.NewReader(saved)))
	file := &scanned{name: name, text: text}
	if err != nil {
		file.problem = &Problem{File: name, Line: 1, Message: "save the file as UTF-8: " + err.Error()}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); file.problem == nil && !isRuleFile(name); {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			file.problem = syntaxProblem(name, text, err)
		} else {
			file.documents = append(file.documents, document)
		}
	}
	return file
}

func syntaxProblem(file string, text []byte, err error) *Problem {
	line := 1
	if place := yamlPlace.FindStringSubmatch(err.Error()); place != nil && place[1] != "" {
		line, _ = strconv.Atoi(place[1])
	}
	return &Problem{
		File:    file,
		Line:    line,
		Message: fmt.Sprintf("not valid YAML: %s; %s", yamlPlace.ReplaceAllString(err.Error(), ""), likelyFix(text)),
	}
}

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
