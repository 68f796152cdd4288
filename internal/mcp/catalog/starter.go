package catalog

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/protected"
)

// starterCalls is more than a day's work makes, and still ends a loop that has run away.
const starterCalls = 10_000

// The verbs of SQL that a starter recipe lets run. An ALTER that drops a column names "drop" too.
var (
	readingStatements = []string{"select"}
	editingStatements = []string{"alter", "begin", "commit", "create", "delete", "insert", "replace", "select", "update"}
)

// Project is what a starter recipe is made for.
type Project struct {
	// Folder is absolute.
	Folder string
	Team   string
	// MayEdit lets local edits run too, and not only reads.
	MayEdit bool
	// Repositories are the project's own on a code host, as "owner/name". They may be read.
	Repositories []string
	// ServerArgs are the server's command line. If it names a database outside the folder, that is only read.
	ServerArgs []string
}

// Starter is one server's part of a starter recipe.
type Starter struct {
	Steps []rules.Step
	// Resources are the entries that the steps need.
	Resources map[string]rules.Resource
	// Runs and Asks say in whole sentences what needs no approval, and what does.
	Runs, Asks []string
}

// StarterSteps returns the steps of a standing recipe for those of a server's tools that may run unasked in a project.
// It goes by the policy's entries, so a tool that is high-risk there gets no step.
func StarterSteps(policy *rules.Policy, server string, project Project) Starter {
	project.Folder = norm.NFC.String(protected.Resolve(project.Folder))
	s := starterDraft{Starter: Starter{Resources: map[string]rules.Resource{}}, policy: policy, server: server, project: project}
	known := recognise(policy, server)
	var source *knownServer
	var hinted, asking []string
	reads, edits := false, false
	for _, id := range rules.Names(policy.Tools) {
		name, isOwn := strings.CutPrefix(id, server+".")
		if !isOwn {
			continue
		}
		tool, before := known[name], len(s.Steps)
		switch {
		case policy.Tools[id].Risk == rules.High || policy.Tools[id].Access == rules.Admin:
		case tool != nil && tool.Resources != nil:
			source = tool.server
			reads = s.addKnown(id, tool, tool.Read, readingStatements) || reads
			edits = s.mayEdit() && s.addKnown(id, tool, tool.Edit, editingStatements) || edits
		case s.addRead(id):
			hinted = append(hinted, name)
		}
		if len(s.Steps) == before {
			asking = append(asking, name)
		}
	}
	if reads {
		s.say(&s.Runs, "the agent may %s", source.Reads)
	}
	if edits {
		s.say(&s.Runs, "the agent may %s", source.Edits)
	}
	if len(hinted) > 0 {
		s.say(&s.Runs, "the agent may read the project with %s", someOf(hinted))
	}
	if source != nil && source.Edits != "" && !edits {
		s.say(&s.Asks, "the agent must ask to %s", source.Edits)
	}
	if source != nil && source.Asks != "" {
		s.say(&s.Asks, "the agent must ask to %s", source.Asks)
	}
	if len(asking) > 0 {
		s.say(&s.Asks, "the agent must ask to use %s", someOf(asking))
	}
	return s.Starter
}

// StartInProject changes some new tools of a known server so that a call which leaves out its folder means the project.
// That holds for a server with a working folder, which a starter recipe lets the agent set to the project and to nothing else.
func StartInProject(policy *rules.Policy, server string, added []string) {
	known := recognise(policy, server)
	if !slices.ContainsFunc(rules.Names(known), func(name string) bool { return known[name].TopOnly }) ||
		policy.Kinds[fileKind].Form != rules.PathForm {
		return
	}
	for _, id := range added {
		if known[strings.TrimPrefix(id, server+".")] != nil {
			tool := policy.Tools[id]
			tool.Resources = startingHere(tool.Resources)
			policy.Tools[id] = tool
		}
	}
}

func startingHere(templates rules.Set) rules.Set {
	changed := slices.Clone(templates)
	for i, template := range changed {
		if rules.KindOf(template) == fileKind {
			changed[i] = strings.Replace(template, string(rules.AllIfAbsent), string(rules.HereIfAbsent), 1)
		}
	}
	return rules.NewSet(changed...)
}

// someOf lists a few names, and counts the rest.
func someOf(names []string) string {
	const most = 5
	if len(names) <= most+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more tools", strings.Join(names[:most], ", "), len(names)-most)
}

type starterDraft struct {
	Starter
	policy  *rules.Policy
	server  string
	project Project
}

func (s *starterDraft) say(sentences *[]string, format, what string) {
	*sentences = append(*sentences, "With "+s.server+", "+fmt.Sprintf(format, what)+".")
}

func (s *starterDraft) mayEdit() bool {
	return s.project.MayEdit && !slices.ContainsFunc(s.project.ServerArgs, func(arg string) bool {
		file := arg[strings.LastIndexByte(arg, '=')+1:]
		isInside := !strings.HasPrefix(file, "~") &&
			protected.IsWithin(protected.Resolve(protected.Absolute(s.project.Folder, file)), s.project.Folder)
		return slices.Contains([]string{".db", ".db3", ".sqlite", ".sqlite3"}, path.Ext(file)) && !isInside
	})
}

// addKnown adds a step for a known tool within some limits, if there are any, and reports whether it did.
func (s *starterDraft) addKnown(id string, known *knownTool, within limits, statements []string) bool {
	tool := s.policy.Tools[id]
	// Other templates than the known ones could leave a target unseen.
	templates := known.templates(s.server, tool.InputSchema)
	if within == nil || !slices.Equal(tool.Resources, templates) && !slices.Equal(tool.Resources, startingHere(templates)) {
		return false
	}
	names, _ := topArguments(tool.InputSchema)
	within = maps.Clone(within)
	for name, limit := range within {
		choices, _ := limit.([]any)
		mayBeAbsent := limit == false || slices.Contains(choices, any(false))
		if !names.Has(name) && !mayBeAbsent { // without its mode, nothing says what the tool does
			return false
		}
	}
	maps.DeleteFunc(within, func(name string, _ any) bool { return !names.Has(name) })
	var patterns []string
	for _, template := range tool.Resources {
		switch kind := rules.KindOf(template); kind {
		case fileKind:
			patterns = append(patterns, s.files(known.TopOnly))
		case ownKind(s.server, "sql"):
			for _, verb := range statements {
				patterns = append(patterns, s.owned(kind+":"+verb))
			}
		case ownKind(s.server, "table"):
			patterns = append(patterns, s.owned(rules.Everything(kind)))
		}
	}
	s.addStep(id, patterns, within)
	return true
}

// addRead adds a step for a read whose every target can be held to the project, and reports whether it did.
func (s *starterDraft) addRead(id string) bool {
	tool := s.policy.Tools[id]
	namesOnly := func(kind string) bool {
		isOther := func(template string) bool { return rules.KindOf(template) != kind }
		return tool.Access == rules.Read && len(tool.Resources) > 0 && !slices.ContainsFunc(tool.Resources, isOther) &&
			!slices.Contains(tool.Resources, kind+":"+slot(nil, rules.AllIfAbsent))
	}
	var patterns []string
	if namesOnly(fileKind) && s.policy.Kinds[fileKind].Form == rules.PathForm {
		patterns = []string{s.files(false)}
	}
	if namesOnly(repoKind) {
		for _, repository := range s.project.Repositories {
			patterns = append(patterns, s.owned(rules.QuoteGlob(repoKind+":"+repository)))
		}
	}
	if len(patterns) > 0 {
		s.addStep(id, patterns, nil)
	}
	return len(patterns) > 0
}

// files adds the project's entries, and returns the pattern for a step.
func (s *starterDraft) files(topOnly bool) string {
	top := rules.QuoteGlob(fileKind + ":" + s.project.Folder)
	inside := strings.TrimSuffix(top, "/") + "/**"
	s.Resources[inside+"/.git/**"] = rules.Resource{Team: s.project.Team, Restricted: true}
	s.owned(inside)
	if topOnly {
		return top
	}
	return inside
}

func (s *starterDraft) owned(pattern string) string {
	s.Resources[pattern] = rules.Resource{Team: s.project.Team}
	return pattern
}

func (s *starterDraft) addStep(id string, patterns []string, within limits) {
	step := rules.Step{Tool: id, Resources: rules.NewSet(patterns...), Approval: rules.Auto, TTL: rules.MaxSessionTTL, Calls: starterCalls}
	if len(within) > 0 {
		text, _ := json.Marshal(within) // they were YAML's strings, booleans and lists
		step.Arguments, _ = rules.CanonicalJSON(text)
	}
	s.Steps = append(s.Steps, step)
}
