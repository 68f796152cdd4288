package origins

import (
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// Limits on what is recorded of the names inside arguments.
const (
	maxArguments     = 16
	maxArgumentBytes = 64
	otherArguments   = "arguments"
)

// goal is a session's signed goal, ready to be searched.
type goal struct {
	text  string
	names rules.Set // its addresses, accounts and links, and the hosts of those
	asks  *recipes.Asks
}

func newGoal(text string) *goal {
	var names []string
	for _, name := range findNames(plainSpelling(text)) {
		names = append(names, name.text)
		if name.host != "" {
			names = append(names, name.host)
		}
		if host, runsOn := withoutNextSentence(name); runsOn {
			names = append(names, host)
		}
	}
	return &goal{text: text, names: rules.NewSet(names...), asks: recipes.AsksOf(text)}
}

// withoutNextSentence returns the host in "see www.example.com.Then", where the space after a full stop was left out.
func withoutNextSentence(name foundName) (host string, runsOn bool) {
	end := strings.LastIndexByte(name.host, '.')
	if end < 0 || name.text != name.host || isTopLevel(name.host[end+1:]) {
		return "", false
	}
	host = name.host[:end]
	return host, strings.Contains(host, ".") && isTopLevel(host[strings.LastIndexByte(host, '.')+1:])
}

// size is a generous estimate.
func (g *goal) size() int {
	if g == nil {
		return 0
	}
	return 32 * len(g.text)
}

// Call is a call whose targets are to be traced.
type Call struct {
	// Goal is the signed goal of its session, and may be empty.
	Goal      string
	Tool      string
	Resources rules.Set // folded ids
	Arguments *Arguments
}

// Trace says where each target of a call came from, and whether the goal asks for the call's kind of action.
func (m *Memory) Trace(policy *rules.Policy, call Call) *rules.CallOrigins {
	if m.goal == nil || m.goal.text != call.Goal {
		m.goal = newGoal(call.Goal)
	}
	t := tracer{memory: m, policy: policy, goal: m.goal, resources: map[string]int{}}
	for _, id := range call.Resources {
		origin := rules.Unseen
		if !policy.IsEverything(call.Tool, id) {
			origin = t.ofResource(id)
		}
		t.resources[canonical(nameOf(id))] = len(t.targets)
		t.targets = append(t.targets, rules.TargetOrigin{Resource: id, Origin: origin})
	}
	for _, name := range call.Arguments.names {
		t.addFound(name.argument, name.foundName)
	}
	return &rules.CallOrigins{Targets: t.targets, AskedInGoal: m.goal.asks.For(call.Tool, len(call.Resources) > 0)}
}

// tracer gathers the targets of one call.
type tracer struct {
	memory  *Memory
	policy  *rules.Policy
	goal    *goal
	targets []rules.TargetOrigin
	// resources holds the position in targets of each resource, by its canonical name. They come first.
	resources map[string]int
	arguments int
}

// addFound adds a name inside an argument, unless it is one of the resources. Each argument is listed once for each origin.
func (t *tracer) addFound(argument string, name foundName) {
	if _, isResource := t.resources[name.text]; isResource {
		return
	}
	origin := t.ofFound(name)
	// The resource for a link in a message is its host. A whole link that was a field speaks for it.
	if at, isResource := t.resources[name.host]; isResource && name.host != "" && origin == rules.FromField {
		if host := &t.targets[at]; host.Origin != rules.FromGoal && rules.KindOf(host.Resource) == linkKind {
			host.Origin = origin
		}
	}
	target := rules.TargetOrigin{Argument: wording.Clip(secrets.Redact(argument), maxArgumentBytes), Origin: origin}
	if t.arguments >= maxArguments || target.Argument == "" {
		target.Argument = otherArguments
	}
	if !slices.Contains(t.targets[len(t.targets)-t.arguments:], target) {
		t.targets = append(t.targets, target)
		t.arguments++
	}
}

func (t *tracer) ofFound(name foundName) rules.Provenance {
	switch {
	case t.goal.names.Has(name.text):
		return rules.FromGoal
	case t.memory.hasField(identifier, name.text):
		return rules.FromField
	}
	return t.inText(name.text, name.written)
}

func (t *tracer) inText(name, written string) rules.Provenance {
	for _, spelling := range []string{name, "www." + name, written} {
		if t.memory.holdsWords(&t.memory.words, []byte(spelling)) {
			return rules.FromText
		}
	}
	return rules.Unseen
}

func (t *tracer) ofResource(id string) rules.Provenance {
	written := nameOf(id)
	name := canonical(written)
	namesFile := isFile(t.policy, id)
	isPlace := slices.ContainsFunc(findNames(strings.ToLower(written)), func(found foundName) bool { return found.text == name })
	switch {
	case !namesFile && (isPlace || isURL(t.policy, id)):
		return t.ofFound(foundName{text: name, written: written})
	case rules.GoalNames(t.goal.text, id), namesFile && t.goalNamesEndOf(written):
		return rules.FromGoal
	case t.memory.hasField(identifier, name), t.memory.hasField(givenName, name), namesFile && t.memory.hasField(fileName, name):
		return rules.FromField
	case namesFile: // text seldom holds the whole path
		return t.inText(name, written[strings.LastIndexByte(written, '/')+1:])
	}
	return t.inText(name, written)
}

// goalNamesEndOf reports whether the goal names a path as people do, from some folder on: "src/cart.go" or "README.md".
func (t *tracer) goalNamesEndOf(path string) bool {
	for {
		_, rest, found := strings.Cut(path, "/")
		if !found || !strings.ContainsAny(rest, "/.") {
			return false
		}
		if rules.GoalNames(t.goal.text, fileKind+":"+rest) {
			return true
		}
		path = rest
	}
}

// The kinds that the drafter gives to every server.
const (
	fileKind = "file"
	linkKind = "link"
	urlKind  = "url"
)

func nameOf(id string) string {
	_, name, _ := strings.Cut(id, ":")
	return name
}

func isFile(policy *rules.Policy, id string) bool {
	return rules.KindOf(id) == fileKind || policy.Kinds[rules.KindOf(id)].Form == "path"
}

func isURL(policy *rules.Policy, id string) bool {
	return rules.KindOf(id) == urlKind || policy.Kinds[rules.KindOf(id)].Form == "url"
}
