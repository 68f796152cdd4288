package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// containers are the things that people own and grant access to, as arguments name them.
var containers = []string{
	"account", "board", "bucket", "calendar", "channel", "cluster", "collection", "database", "dataset", "drive",
	"mailbox", "namespace", "org", "organization", "project", "queue", "repo", "repository", "space", "table", "team", "workspace",
}

var (
	pathWords = []string{"path", "file", "filename", "filepath", "dir", "directory", "folder"}
	pathEnds  = []string{"source", "src", "destination", "dest", "target"}
	// labels only say how a thing is named: "channel_id" is a channel.
	labels = []string{"id", "name", "key", "slug"}
)

// holdsNames reports whether an argument's schema allows free text or an integer, or a list of them.
func holdsNames(raw jsontext.Value) bool {
	var schema struct {
		Type  jsontext.Value `json:"type"` // one name, or a list of them
		Enum  jsontext.Value `json:"enum"`
		Items jsontext.Value `json:"items"`
	}
	if json.Unmarshal(raw, &schema) != nil || schema.Enum != nil {
		return false
	}
	allows := func(name string) bool { return strings.Contains(string(schema.Type), name) }
	return allows("string") || allows("integer") || allows("array") && holdsNames(schema.Items)
}

// DraftWithResources is [Draft] with templates guessed from the names of the
// tool's arguments. The guess is for a reviewer: it knows nothing of what the tool does.
func DraftWithResources(server string, definition Definition) rules.Tool {
	tool := Draft(server, definition)
	tool.Resources = likelyResources(server, definition.Name, definition.InputSchema)
	return tool
}

func likelyResources(server, tool string, inputSchema rules.JSON) rules.Set {
	var schema struct {
		Required   []string                  `json:"required"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	_ = json.Unmarshal([]byte(inputSchema), &schema) // what cannot be read gives no guess
	slots := map[string]string{}
	for name, property := range schema.Properties {
		slot := "{" + name + "?}"
		if slices.Contains(schema.Required, name) {
			slot = "{" + name + "}"
		}
		if holdsNames(property) && !strings.ContainsAny(name, " .{}?") {
			slots[name] = slot
		}
	}
	// A repository holds whatever else such a call names, its paths included.
	if slots["owner"] != "" && slots["repo"] != "" {
		return rules.Set{"repo:" + slots["owner"] + "/" + slots["repo"]}
	}
	var templates []string
	for name, slot := range slots {
		if kind := kindOf(server, tool, name); kind != "" {
			templates = append(templates, kind+":"+slot)
		}
	}
	return rules.NewSet(slices.DeleteFunc(templates, func(template string) bool {
		_, err := rules.ParseTemplate(template)
		return err != nil
	})...)
}

// kindOf returns the kind of resource that an argument likely names, or "".
func kindOf(server, tool, argument string) string {
	words := wordsOf(argument)
	if len(words) > 1 && slices.Contains(labels, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return ""
	}
	aboutFiles := slices.ContainsFunc(wordsOf(tool), func(word string) bool { return slices.Contains(pathWords, word) })
	switch noun := words[len(words)-1]; {
	case slices.Contains(pathWords, noun), aboutFiles && slices.Contains(pathEnds, noun):
		return "file"
	case noun == "url":
		return "url"
	case noun == "recipient", len(words) == 1 && slices.Contains([]string{"to", "cc", "bcc"}, noun):
		return "recipient"
	case slices.Contains(containers, noun):
		return strings.ToLower(server) + "_" + noun
	}
	return ""
}

// wordsOf splits snake_case, kebab-case and camelCase into singular words.
func wordsOf(name string) []string {
	words := regexp.MustCompile(`[A-Z]+s?\b|[A-Z]*[a-z0-9]+|[A-Z]+`).FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.ToLower(word), "s")
	}
	return words
}
