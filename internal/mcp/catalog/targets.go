package catalog

import (
	"regexp"
	"slices"
	"strings"
)

// The kinds that all servers share. Any other is "<server>_<noun>".
const (
	fileKind      = "file"
	repoKind      = "repo"
	recipientKind = "recipient"
	linkKind      = "link"
	urlKind       = "url"
)

// role is what a target is to its call.
type role int

const (
	// place is where a call looks or acts: a container, or a path.
	place role = iota
	// thing is one item, by its id or name.
	thing
	// party is a person or a company.
	party
	// outlet is where a call sends something: a recipient, or a URL.
	outlet
)

// target is an argument that names a resource.
type target struct {
	*argument
	kind, noun string
	role       role
	// repo is the second half of an "owner/repo", of which argument is the first.
	repo *argument
}

// toolReader finds the targets among the arguments of one tool.
type toolReader struct {
	server    string
	words     []string // of the tool's name
	writes    bool
	isGit     bool
	arguments []*argument
	byPath    map[string]*argument
}

func newToolReader(server, name string, writes bool, arguments []*argument) *toolReader {
	t := &toolReader{server: server, words: wordsOf(name), writes: writes, arguments: arguments, byPath: map[string]*argument{}}
	t.isGit = slices.Contains(t.words, "git")
	// Many servers start each tool's name with their own.
	if own := wordsOf(server); len(t.words) > len(own)+1 && slices.Equal(t.words[:len(own)], own) {
		t.words = t.words[len(own):]
	}
	for _, a := range arguments {
		t.byPath[a.dotted()] = a
	}
	return t
}

// ownKind returns the server's own kind for a noun. A kind starts with a letter, and a server's name need not.
func ownKind(server, noun string) string {
	if server[0] >= '0' && server[0] <= '9' {
		server = "server_" + server
	}
	return strings.ToLower(server) + "_" + noun
}

func (t *toolReader) sibling(a *argument, name string) *argument {
	return t.byPath[strings.Join(append(slices.Clone(a.path[:len(a.path)-1]), name), ".")]
}

// targets returns the arguments that name resources.
func (t *toolReader) targets() []target {
	targets := t.repositories()
	inRepository := slices.ContainsFunc(targets, func(r target) bool {
		return len(r.path) == 1 && (r.required || len(wordsOf(r.name())) == 1)
	})
	paired := map[*argument]bool{}
	for _, r := range targets {
		paired[r.argument], paired[r.repo] = true, true
	}
	for _, a := range t.arguments {
		if paired[a] || !a.holdsNames() || timeFormats.has(a.format) {
			continue
		}
		found, isTarget := t.classify(a)
		if isTarget && !t.isFilter(&found) && (!inRepository || t.leavesRepository(&found)) {
			targets = append(targets, found)
		}
	}
	if !slices.ContainsFunc(targets, func(found target) bool { return found.required }) {
		targets = append(targets, t.namedSubjects()...)
	}
	return targets
}

// repositories pairs each owner with its repository: owner and repo, or base_owner and base_repo.
func (t *toolReader) repositories() (pairs []target) {
	// without returns an argument's path without its noun and label, if the noun is one of some.
	without := func(a *argument, nouns ...string) (stem string, matches bool) {
		words := wordsOf(a.name())
		if last(words) == "name" {
			words = words[:len(words)-1]
		}
		if !a.holdsNames() || !slices.Contains(nouns, last(words)) {
			return "", false
		}
		words = slices.DeleteFunc(words[:len(words)-1], func(word string) bool { return word == "repo" || word == "repository" })
		return strings.Join(a.path[:len(a.path)-1], ".") + " " + strings.Join(words, " "), true
	}
	owners := map[string]*argument{}
	for _, a := range t.arguments {
		if stem, isOwner := without(a, "owner"); isOwner {
			owners[stem] = a
		}
	}
	for _, a := range t.arguments {
		if stem, isRepo := without(a, "repo", "repository"); isRepo && owners[stem] != nil {
			pairs = append(pairs, target{argument: owners[stem], repo: a, kind: repoKind, noun: "repository", role: place})
		}
	}
	return pairs
}

var globalIDPattern = regexp.MustCompile(`(?i)\bnode[ _]?id\b|\bglobal(ly)? (unique )?id`)

// leavesRepository reports whether a target may lie outside the repository that its call
// names. Paths, issues and their people lie inside; an id that is unique across the host need not.
func (t *toolReader) leavesRepository(found *target) bool {
	switch found.role {
	case outlet:
		return t.writes
	case place:
		return slices.Contains([]string{"org", "organization", "organisation", "owner", "repo", "repository"}, found.noun)
	case thing:
		return len(found.path) == 1 && found.isText &&
			globalIDPattern.MatchString(found.description+" "+strings.Join(wordsOf(found.name()), " "))
	default:
		return false
	}
}

// isFilter is true of the optional people and addresses of a search. They pick among
// the results, and a step for one person would promise a limit that nothing keeps.
func (t *toolReader) isFilter(found *target) bool {
	if t.writes || found.required || found.alternative {
		return false
	}
	isOwnData := slices.Contains([]string{"user", "username"}, wordsOf(found.name())[0]) || slices.Contains(t.words, found.noun)
	return found.kind == recipientKind || found.role == party && !isOwnData
}

var (
	timePattern = regexp.MustCompile(`(?i)\b(date|time|timestamp|version|revision|commit|currency|language|unit|line|offset)s?\b`)
	namePattern = regexp.MustCompile(`(?i)\b(name|id|identifier|slug)s?\b`)
	pathPattern = regexp.MustCompile(`(?i)\bpaths?\b`)
	urlPattern  = regexp.MustCompile(`(?i)\burls?\b|https?://`)
)

// classify returns the target that an argument names, if it names one.
func (t *toolReader) classify(a *argument) (found target, isTarget bool) {
	words, label := t.nounsOf(a)
	noun := last(words)
	own := func(noun string, role role) (target, bool) {
		return target{argument: a, kind: ownKind(t.server, noun), noun: noun, role: role}, true
	}
	shared := func(kind string, role role) (target, bool) {
		return target{argument: a, kind: kind, noun: noun, role: role}, true
	}
	isCount := label == "" && !a.isText && !a.isList // "guests: 2"
	switch {
	case len(wordsOf(a.name())) == 0 && a.name() != anyKey, label == "key" && secretWords.hasAny(words), bookkeeping.hasAny(words):
		return target{}, false
	case emailFormats.has(a.format), !isCount && t.isRecipient(a, words, label):
		return shared(recipientKind, outlet)
	case noun == "endpoint" && label == "" && a.isText && !urlFormats.has(a.format) && !urlPattern.MatchString(a.description):
		return own(noun, outlet) // it is often only a URL's path
	case urlFormats.has(a.format), urlWords.has(noun) && label == "" && a.isText:
		return shared(urlKind, outlet)
	case pathWords.has(noun) && !isCount && label != "number" && (noun != "attachment" || label == ""):
		return shared(fileKind, place)
	case endWords.has(noun) && pathWords.hasAny(t.words) && !isCount && !a.isEnum && (!timePattern.MatchString(a.description) || label != ""):
		return shared(fileKind, place)
	case looseContainers.has(noun) && label == "" && (!a.isText || a.isObject || !t.seemsNamed(a, noun)):
		return target{}, false
	case containers.has(noun) && (!isCount || a.required):
		return own(noun, place)
	case accountWords.has(noun) && !isCount:
		return own("user", party)
	case parties.has(noun) && !isCount:
		return own(noun, party)
	case a.isEnum:
		return target{}, false
	case idLabels.has(label) && (noun == "" || endWords.has(noun)):
		return own(subjectOf(t.words), thing)
	case idLabels.has(label) && contentWords.has(noun) && len(words) > 1: // payment_method_id
		return own(strings.Join(words[len(words)-2:], "_"), thing)
	case idLabels.has(label), things.has(noun) && label != "" && a.required:
		return own(noun, thing)
	case noun == "" && label != "" && label != "name":
		return own(subjectOf(t.words), thing)
	case endWords.has(noun) && t.writes && a.isText && !timePattern.MatchString(a.description):
		return own(subjectOf(t.words), thing)
	case slices.Contains(t.words, noun) && !contentWords.has(noun) && !isCount && t.isAbout(words, label):
		return own(noun, thing)
	case t.writes && label == "" && !isCount && !senderWords.hasAny(words) && isDescribedAsAddress(a, words):
		return shared(recipientKind, outlet)
	}
	return target{}, false
}

// isAbout reports whether an argument that shares a noun with its tool's name picks one such thing, as hotel
// does in reserve_hotel. In add_memory, memory is the text to add, and a bare "page" turns the pages of results.
func (t *toolReader) isAbout(words []string, label string) bool {
	verb := verbOf(t.words)
	picks := bookingVerbs.has(verb) || otherVerbs.has(verb)
	return label != "" || picks && len(words) == 1 && words[0] != "page" && words[0] == subjectOf(t.words)
}

// seemsNamed reports whether an argument with an everyday word for its name holds the name of something.
func (t *toolReader) seemsNamed(a *argument, noun string) bool {
	return a.description == "" && noun != "base" || namePattern.MatchString(a.description) || noun == subjectOf(t.words)
}

// nounsOf splits an argument's name into what it names and how: "channel" and "id".
// A nested "id" or "address" takes its noun from the argument that it is in.
func (t *toolReader) nounsOf(a *argument) (words []string, label string) {
	for _, name := range slices.Backward(a.path) {
		words = append(wordsOf(name), words...)
		for len(words) > 0 && (last(words) == "list" || label == "" && (idLabels.has(last(words)) || nameLabels.has(last(words)))) {
			if last(words) != "list" {
				label = last(words)
			} else if label != "" || len(words) == 1 {
				break
			}
			words = words[:len(words)-1]
		}
		if len(words) > 0 && (len(words) > 1 || words[0] != "address") {
			break
		}
	}
	return words, label
}

// namedSubjects returns the arguments called just "name", which say what a tool acts on if nothing else must.
func (t *toolReader) namedSubjects() (targets []target) {
	for _, a := range t.arguments {
		words, label := t.nounsOf(a)
		if label == "name" && len(words) == 0 && a.required && a.isText && !a.isEnum {
			noun := subjectOf(t.words)
			kind := ownKind(t.server, noun)
			if pathWords.has(noun) {
				kind = fileKind
			}
			targets = append(targets, target{argument: a, kind: kind, noun: noun, role: thing})
		}
	}
	return targets
}

// kindName returns the kind of a target's template. A file that is given by its id or its bare name has no path, so its kind is the server's own.
func (t *toolReader) kindName(found *target, all []target) string {
	if found.kind != fileKind {
		return found.kind
	}
	words, label := t.nounsOf(found.argument)
	isPath := diskWords.hasAny(words) || endWords.has(found.noun) || pathPattern.MatchString(found.description) ||
		t.folderOf(found, all) != nil
	if isPath && !idLabels.has(label) {
		return fileKind
	}
	return ownKind(t.server, "file")
}

// folderOf returns the one argument that says in which folder a file's path starts, or nil.
func (t *toolReader) folderOf(found *target, all []target) *target {
	if found.kind != fileKind || t.isWorkplace(found) {
		return nil
	}
	at := slices.IndexFunc(all, func(other target) bool { return t.isWorkplace(&other) })
	if at < 0 {
		return nil
	}
	return &all[at]
}

// isWorkplace is true of an argument such as cwd or repo_path, and of the path of a git tool.
func (t *toolReader) isWorkplace(found *target) bool {
	words := wordsOf(found.name())
	if found.kind != fileKind || len(found.path) > 1 || found.isList || !isAddressable(found.path) || !diskWords.hasAny(words) {
		return false
	}
	return workplaceWords.hasAny(words) || t.isGit && found.name() == "path"
}
