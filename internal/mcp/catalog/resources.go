package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// maxTargets bounds the templates of one tool, each of which is weighed against all the others.
const maxTargets = 200

// resourceDraft is what the names in a tool's schema say about its resources.
// It is for a reviewer: it knows nothing of what the tool does.
type resourceDraft struct {
	templates rules.Set
	// notes say what could not be told.
	notes []string
	// incomplete is set if a call may name a target that no template sees.
	incomplete bool
}

// draftResources drafts the templates of one tool. A search that names no place
// is taken to reach everything of the most fitting among the server's kinds.
func draftResources(server, name string, tool *rules.Tool, serverKinds rules.Set) resourceDraft {
	if tool.InputSchema == "" {
		return resourceDraft{notes: []string{"it has no input schema, so no target is known, and a grant covers whatever a call names"}}
	}
	arguments, unread := readSchema(tool.InputSchema)
	t := newToolReader(server, name, tool.Access != rules.Read, arguments)
	draft := resourceDraft{notes: unread, incomplete: len(unread) > 0}
	targets := t.targets()
	if len(targets) > maxTargets {
		targets, draft.incomplete = targets[:maxTargets], true
		draft.notes = append(draft.notes, fmt.Sprintf("only its first %d targets have templates", maxTargets))
	}
	var templates []string
	for i := range targets {
		found := &targets[i]
		switch {
		case !isAddressable(found.path) || found.repo != nil && !isAddressable(found.repo.path):
			templates = append(templates, draft.unaddressable(found)...)
		case found.repo != nil:
			templates = append(templates, repositoryTemplates(found, targets)...)
		default:
			templates = append(templates, t.template(found, targets))
		}
	}
	templates = slices.Concat(templates, t.repeatedTemplates(targets), t.queryTemplates(targets, serverKinds), t.linkTemplates(targets))
	draft.templates = rules.NewSet(templates...)
	if t.writes {
		draft.noteOpenObjects(arguments)
	}
	draft.notes = append(draft.notes, t.unknownOutlets(targets)...)
	if t.writes && len(templates) == 0 {
		draft.notes = append(
			draft.notes,
			"it writes, and no argument was recognised as its target, so a grant covers whatever a call names",
		)
	}
	return draft
}

func (t *toolReader) template(found *target, all []target) string {
	kind, name := t.kindName(found, all), slot(found.path, t.mark(found, all))
	if folder := t.folderOf(found, all); folder != nil && kind == fileKind {
		name = slot(folder.path, t.mark(folder, all)) + "/" + name
	}
	return kind + ":" + name
}

func isAddressable(path []string) bool {
	return !slices.ContainsFunc(path, func(name string) bool {
		return name == anyKey || name == "" || strings.ContainsAny(name, " .{}?\t\r\n\f")
	})
}

// unaddressable deals with a target that a template cannot spell: the argument round it, if any, may name anything.
func (d *resourceDraft) unaddressable(found *target) (templates []string) {
	outer := found.path
	for !isAddressable(outer) {
		outer = outer[:len(outer)-1]
	}
	if len(outer) == 0 || len(outer) == len(found.path) {
		d.incomplete = true
		d.notes = append(d.notes, fmt.Sprintf("the argument %q looks like a target, but a template cannot hold its name", found.dotted()))
		return nil
	}
	d.notes = append(d.notes, fmt.Sprintf("a template cannot read %q, so a call that gives %s names %s",
		found.dotted(), strings.Join(outer, "."), rules.Everything(found.kind)))
	return []string{found.kind + ":" + slot(outer, rules.AnyIfPresent)}
}

func (d *resourceDraft) noteOpenObjects(arguments []*argument) {
	for _, a := range arguments {
		if a.isObject && !a.hasFields && a.repeats == nil {
			d.notes = append(
				d.notes,
				fmt.Sprintf("the schema does not say what %s holds, so a target inside it is not checked", a.dotted()),
			)
		}
	}
}

func slot(path []string, mark rules.Mark) string {
	return "{" + strings.Join(path, ".") + string(mark) + "}"
}

// repositoryTemplates drafts an owner and its repository. A server that is given only one of them may
// ignore it, so that is taken to reach everything, unless the call must name a first repository to fall back on.
func repositoryTemplates(found *target, all []target) []string {
	pair := func(owner, repo string) string { return repoKind + ":" + owner + "/" + repo }
	half := func(a *argument, ifOptional rules.Mark) string {
		if a.required && !a.sparse {
			return slot(a.path, "")
		}
		return slot(a.path, ifOptional)
	}
	at := slices.IndexFunc(all, func(o target) bool { return o.repo != nil && len(o.path) == 1 && o.required && o.repo.required })
	if at < 0 || found.required || found.repo.required || len(found.path) > 1 {
		return []string{pair(half(found.argument, rules.AllIfAbsent), half(found.repo, rules.AllIfAbsent))}
	}
	owner, repo := half(found.argument, rules.NoneIfAbsent), half(found.repo, rules.NoneIfAbsent)
	return []string{pair(owner, repo), pair(slot(all[at].path, ""), repo), pair(owner, slot(all[at].repo.path, ""))}
}

// mark says what a call reaches without a target. Unless it plainly reaches less, it is taken to reach everything.
func (t *toolReader) mark(found *target, all []target) rules.Mark {
	none := rules.NoneIfAbsent
	if found.sparse {
		none = rules.NoneIfOtherShape
	}
	isPeople := found.role == party || found.kind == recipientKind
	mayBeEmpty := isPeople && t.writes && (found.isList || found.noun == "cc" || found.noun == "bcc") && !mainRecipients.has(found.noun)
	switch {
	case found.required && !found.sparse && !mayBeEmpty && (len(found.path) == 1 || found.role != outlet):
		return ""
	case found.required, found.alternative, t.reachesLessWithout(found, all):
		return none
	}
	return rules.AllIfAbsent
}

func (t *toolReader) reachesLessWithout(found *target, all []target) bool {
	verb := verbOf(t.words)
	adds, changes := t.writes && addingVerbs.has(verb), t.writes && changingVerbs.has(verb)
	other := func(holds func(*target) bool) bool {
		return slices.ContainsFunc(all, func(o target) bool { return o.argument != found.argument && holds(&o) })
	}
	given := func(o *target) bool { return o.required || o.alternative }
	switch {
	case found.kind == recipientKind:
		return adds || changes || sendingWords.hasAny(t.words) || other(given)
	case found.role == outlet:
		return other(given)
	case found.noun == "attachment", found.role == party && adds:
		return true
	case found.role == thing && other(func(o *target) bool { return o.repo != nil && len(o.path) == 1 }):
		return true // the call stays in its repository
	case found.kind == fileKind && !isFolder(found) && !endWords.has(found.noun) && other(isFolder):
		return true // the call names the whole folder
	case adds:
		// Without a place of its own, a new thing goes to one that the server picks.
		holdsIt := func(o *target) bool {
			return o.role == place && o.kind != fileKind || o.role == thing && o.noun != subjectOf(t.words)
		}
		return other(func(o *target) bool { return given(o) && (found.role != place || holdsIt(o)) })
	case changes:
		return !slices.Contains(t.words, found.noun) && other(func(o *target) bool { return given(o) && slices.Contains(t.words, o.noun) })
	}
	// One thing may be named by its id or by its name. A call with neither names no resource, which only a step for everything covers.
	nouns, _ := t.nounsOf(found.argument)
	return len(all) > 1 && !other(func(o *target) bool {
		otherNouns, _ := t.nounsOf(o.argument)
		return o.kind != found.kind || !slices.Equal(otherNouns, nouns)
	})
}

// isFolder is true of the argument that says which folder a call works in.
func isFolder(found *target) bool {
	words := wordsOf(found.name())
	return found.kind == fileKind && len(found.path) == 1 && (folderWords.hasAny(words) || found.name() == "path")
}

// repeatedTemplates covers a schema that holds itself. No template reaches every depth, so a call that nests may name anything.
func (t *toolReader) repeatedTemplates(targets []target) (templates []string) {
	for _, a := range t.arguments {
		if a.repeats == nil || !isAddressable(a.path) {
			continue
		}
		for _, found := range targets {
			if outer := *a.repeats; len(found.path) > len(outer) && slices.Equal(found.path[:len(outer)], outer) {
				templates = append(templates, found.kind+":"+slot(a.path, rules.AnyIfPresent))
			}
		}
	}
	return templates
}

// queryTemplates covers a search, whose query may pick another place than the arguments do, or be all that picks one.
func (t *toolReader) queryTemplates(targets []target, serverKinds rules.Set) (templates []string) {
	isSearch := searchVerbs.hasAny(t.words)
	for _, a := range t.arguments {
		if !a.isText || !isAddressable(a.path) || !queryWords.has(last(wordsOf(a.name()))) {
			continue
		}
		for _, found := range targets {
			// A query in a database stays in it, and a pattern in its folder.
			if found.role == place && searchedPlaces.has(found.noun) && (isSearch || !found.required) {
				templates = append(templates, found.kind+":"+slot(a.path, rules.AnyIfPresent))
			}
		}
		hasPlace := slices.ContainsFunc(targets, func(found target) bool { return found.role == place || found.required })
		if kind := t.searchedKind(serverKinds); isSearch && !hasPlace && kind != "" {
			templates = append(templates, kind+":"+slot(nil, rules.AllIfAbsent))
		}
	}
	return templates
}

// linkTemplates covers the text of a message. Its reader may follow a link, and a chat service fetches one unasked.
func (t *toolReader) linkTemplates(targets []target) (templates []string) {
	hasReader := slices.ContainsFunc(
		targets,
		func(found target) bool { return found.kind == recipientKind || messagePlaces.has(found.noun) },
	)
	if !t.writes || !hasReader || !messagingWords.hasAny(t.words) {
		return nil
	}
	for _, a := range t.arguments {
		if a.isText && !a.isEnum && isAddressable(a.path) && messageTexts.has(last(wordsOf(a.name()))) {
			templates = append(templates, linkKind+":"+slot(a.path, rules.LinkedHosts))
		}
	}
	return templates
}

// searchedPlaces are those that query languages can pick, as "repo:acme/site" and "in:#hr" do.
var searchedPlaces = vocabularyOf("board channel drive group org organization owner project repo repository space team workspace")

// searchedKind returns the one of a server's kinds whose resources a search with no place looks through, or "".
func (t *toolReader) searchedKind(serverKinds rules.Set) string {
	subject := subjectOf(t.words)
	if accountWords.has(subject) || parties.has(subject) || subject == "org" || subject == "organization" {
		return "" // a directory, not what its people keep
	}
	candidates := []string{ownKind(t.server, subject), repoKind}
	if pathWords.has(subject) {
		candidates = []string{repoKind, fileKind, ownKind(t.server, "file")}
	}
	for _, noun := range []string{"repository", "repo", "channel", "space", "project", "page"} {
		candidates = append(candidates, ownKind(t.server, noun))
	}
	if subject == "repository" {
		candidates = slices.Insert(candidates, 0, repoKind)
	}
	if at := slices.IndexFunc(candidates, serverKinds.Has); at >= 0 {
		return candidates[at]
	}
	return ""
}
