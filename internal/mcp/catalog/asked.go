package catalog

import (
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// askedCalls bounds the writes of one tool that a session makes on its goal's word.
const askedCalls = 50

// AskedOffer is access to one server that rests on where a call's targets came from.
type AskedOffer struct {
	Steps []rules.Step
	// Resources are the entries that the steps need.
	Resources map[string]rules.Resource
	// Reads and Writes name the tools of the steps. Lowered are the ids of those that must become medium-risk.
	Reads, Writes, Lowered []string
}

// OfferAsked returns standing steps for the tools of a server that work on neither files nor SQL, and that no starter
// step covers. A write runs if the goal asks for it, on targets from the goal or a field. A read runs, but one of
// a repository or of the open world only on such a target.
//
// Fresh are the definitions whose entries have just been drafted, so that nobody has yet chosen their risk.
func OfferAsked(policy *rules.Policy, server, team string, covered []rules.Step, fresh []Definition) AskedOffer {
	offer := AskedOffer{Resources: map[string]rules.Resource{}}
	known := recognise(policy, server)
	for _, id := range rules.Names(policy.Tools) {
		name, isOwn := strings.CutPrefix(id, server+".")
		if !isOwn || slices.ContainsFunc(covered, func(step rules.Step) bool { return step.Tool == id }) {
			continue
		}
		tool := policy.Tools[id]
		if known[name] != nil && known[name].Resources != nil && (tool.Access != rules.Read || !tool.OpenWorld) {
			continue // known.yaml says what may run of it
		}
		patterns, isOffered := askedPatterns(server, &tool)
		at := slices.IndexFunc(fresh, func(definition Definition) bool { return definition.Name == name })
		lowers := tool.Risk == rules.High && at >= 0 && isHighByDefault(server, &tool, &fresh[at])
		if !isOffered || tool.Access == rules.Admin || tool.Risk == rules.High && !lowers {
			continue
		}
		if lowers {
			offer.Lowered = append(offer.Lowered, id)
		}
		step := rules.Step{Tool: id, Resources: patterns, Approval: rules.Auto, TTL: rules.MaxSessionTTL, Calls: starterCalls}
		if tool.Access == rules.Write {
			step.AskedInGoal, step.Calls = true, askedCalls
			offer.Writes = append(offer.Writes, name)
		} else {
			offer.Reads = append(offer.Reads, name)
		}
		if tool.Access == rules.Write || tool.OpenWorld || patterns.Has(rules.Everything(repoKind)) {
			step.From = rules.NewSet(string(rules.FromGoal), string(rules.FromField))
		}
		for _, pattern := range patterns {
			offer.Resources[pattern] = rules.Resource{Team: team}
		}
		offer.Steps = append(offer.Steps, step)
	}
	return offer
}

// askedPatterns returns everything of each kind that a tool names, but for files. It reports false if the tool cannot do without those.
func askedPatterns(server string, tool *rules.Tool) (patterns rules.Set, isOffered bool) {
	var all []string
	for _, text := range tool.Resources {
		template, err := rules.ParseTemplate(text)
		switch kind := rules.KindOf(text); {
		case err != nil, kind == ownKind(server, "sql"), kind == fileKind && !template.MayNameNothing():
			return nil, false
		case kind != fileKind:
			all = append(all, rules.Everything(kind))
		}
	}
	return rules.NewSet(all...), len(all) > 0 || len(tool.Resources) == 0
}

// isHighByDefault reports whether a write is high-risk only because its server did not say if it destroys,
// while its name says that it adds or changes something, and all its targets can be seen.
func isHighByDefault(server string, tool *rules.Tool, definition *Definition) bool {
	hints, words := definition.Annotations, wordsOf(definition.Name)
	verb := verbOf(words)
	return tool.Access == rules.Write && hints.ReadOnly != nil && hints.Destructive == nil &&
		(addingVerbs.has(verb) || changingVerbs.has(verb)) && !guardedWords.hasAny(words) &&
		!draftResources(server, definition.Name, tool, nil).incomplete
}

// guardedWords in a tool's name keep it high-risk.
var guardedWords = vocabularyOf("credential delete key password permission remove role secret token")

// Apply lowers the offer's tools and adds its entries, in place. Entries that the policy has already stay as they are.
func (o *AskedOffer) Apply(policy *rules.Policy) {
	for _, id := range o.Lowered {
		tool := policy.Tools[id]
		tool.Risk = rules.Medium
		policy.Tools[id] = tool
	}
	for pattern, resource := range o.Resources {
		if _, isListed := policy.Resources[pattern]; !isListed {
			policy.Resources[pattern] = resource
		}
	}
}

// ListsTools is true of the sentence in which a starter names the tools that must ask. An offer outdates it.
func ListsTools(sentence string) bool { return strings.Contains(sentence, "must ask to use ") }
