package console

import (
	"slices"
	"strings"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

// resourceMarks are the reasons that tell how a resource's owner has marked it, with the facts that they rest on.
var resourceMarks = []struct {
	reason, predicate string
	isOn              func(rules.Target) bool
}{
	{reason: "restricted_resource", predicate: "resource_restricted", isOn: func(t rules.Target) bool { return t.Restricted }},
	{reason: "external_resource", predicate: "resource_external", isOn: func(t rules.Target) bool { return t.External }},
}

// verdict hides other teams' resources, and the reasons that only their marks gave.
func (w viewer) verdict(verdict rules.Verdict) rules.Verdict {
	if !slices.ContainsFunc(verdict.Resources, w.hidesResource) {
		return verdict
	}
	policy := w.policies[len(w.policies)-1]
	for _, mark := range resourceMarks {
		showsMark := func(id string) bool { return !w.hidesResource(id) && mark.isOn(policy.Locate(id)) }
		if !slices.ContainsFunc(verdict.Resources, showsMark) {
			verdict.Reasons = kept(verdict.Reasons, func(reason string) bool { return reason != mark.reason })
		}
	}
	verdict.Resources = w.names(verdict.Resources)
	return verdict
}

func (w viewer) record(whole *proofs.Record) *proofs.Record {
	record := *whole
	if d := record.Decision; d != nil {
		record.Decision = &proofs.Decision{Session: d.Session, Call: rules.Call{Tool: d.Call.Tool}, Verdict: w.verdict(d.Verdict)}
	}
	if record.Answer != nil {
		record.Answer = w.answer(record.Answer)
	}
	if record.Change != nil {
		record.Change = new(*record.Change)
		record.Change.By = w.name(record.Change.By)
	}
	return &record
}

func (w viewer) answer(a *proofs.Answer) *proofs.Answer {
	return &proofs.Answer{Request: a.Request, Status: a.Status, By: w.names(a.By), Reason: w.text(a.Reason)}
}

func (view proofView) visibleTo(w viewer) (PageData, error) {
	if !w.seesTeam(view.Session.Team) {
		return nil, errHidden
	}
	view.Proof = w.alsoUnder(view.policy).proof(view.Proof)
	return view, nil
}

func (view whatIfView) visibleTo(w viewer) (_ PageData, err error) {
	view.Branches = w.proposalRows(view.Branches)
	view.Sides, err = w.sides(view.Sides)
	if isRefusal(view.problem) {
		view.problem = rules.Refusef("%s", w.refusal(view.problem))
	}
	return view, err
}

func (view compareView) visibleTo(w viewer) (_ PageData, err error) {
	for _, s := range view.Sides {
		w = w.alsoUnder(s.policy)
	}
	if view.Move != nil {
		view.Move = new(w.move(*view.Move))
	}
	view.Sides, err = w.sides(view.Sides)
	return view, err
}

// sides hides a resource on both sides, also where only one of the policies gives it to another team.
func (w viewer) sides(sides []side) ([]side, error) {
	for _, s := range sides {
		if !w.seesTeam(s.Session.Team) {
			return nil, errHidden
		}
		w = w.alsoUnder(s.policy)
	}
	return mapped(sides, func(s side) side {
		s.Proof = w.alsoUnder(s.policy).proof(s.Proof)
		return s
	}), nil
}

func (w viewer) proof(whole *proofs.Proof) *proofs.Proof {
	p := *whole
	p.Verdict, p.Call = w.verdict(p.Verdict), rules.Call{Tool: p.Call.Tool}
	if origins := whole.Call.Origins; origins != nil {
		p.Call.Origins = &rules.CallOrigins{Targets: w.origins(origins.Targets), AskedInGoal: origins.AskedInGoal}
	}
	filter := w.factFilter(whole, p.Reasons)
	p.Facts = mapped(kept(p.Facts, filter.shows), filter.text)
	p.Derivations = filter.derivations(p.Derivations)

	spellings := slices.Clone(whole.Resources)
	p.ContextPath = mapped(p.ContextPath, func(node string) string {
		kind, name, _ := strings.Cut(node, ":")
		if kind != "resource" && kind != "team" {
			return node
		}
		spellings = append(spellings, name)
		return kind + ":" + w.name(name)
	})
	for _, reason := range whole.Reasons {
		if !p.Reasons.Has(reason) {
			meaning := proofs.Meaning(reason)
			p.Summary = strings.NewReplacer(", and "+meaning, "", meaning+", and ", "").Replace(p.Summary)
		}
	}
	p.Summary, p.RuleError = w.text(filter.arguments.Replace(p.Summary), spellings...), filter.text(p.RuleError)
	return &p
}

func (w viewer) origins(targets []rules.TargetOrigin) []rules.TargetOrigin {
	return kept(targets, func(target rules.TargetOrigin) bool {
		return target.Resource == "" || !w.hidesResource(target.Resource)
	})
}

// factFilter hides other teams' entries in the facts of one proof.
type factFilter struct {
	viewer viewer
	// dropped holds parts of the facts that are left out.
	dropped []string
	// arguments replaces the call's arguments, if it names a hidden resource: they spell its name in their own way.
	arguments *strings.Replacer
}

func (w viewer) factFilter(p *proofs.Proof, shownReasons rules.Set) factFilter {
	quote := func(text string) string { return datalog.String(text).String() }
	filter, hidden := factFilter{viewer: w}, kept(p.Resources, w.hidesResource)
	for _, mark := range resourceMarks {
		for _, id := range hidden {
			filter.dropped = append(filter.dropped, mark.predicate+"("+quote(id)+")")
		}
		if p.Reasons.Has(mark.reason) && !shownReasons.Has(mark.reason) {
			filter.dropped = append(filter.dropped, "("+quote(mark.reason)+")")
		}
	}
	var replacements []string
	if len(hidden) > 0 {
		for _, argument := range p.Call.Arguments {
			for _, value := range argument.Values {
				replacements = append(replacements, quote(value.Text), quote(hiddenName))
			}
		}
	}
	filter.arguments = strings.NewReplacer(replacements...)
	return filter
}

func (f factFilter) shows(fact string) bool {
	return !slices.ContainsFunc(f.dropped, func(part string) bool { return strings.Contains(fact, part) })
}

// text looks only between quotes, since the rest of a fact is the rules' own words.
func (f factFilter) text(fact string) string {
	return wordOrQuote.ReplaceAllStringFunc(f.arguments.Replace(fact), func(word string) string {
		if word[0] != '"' {
			return word
		}
		return f.viewer.word(word)
	})
}

func (f factFilter) derivations(lines []datalog.Derivation) []datalog.Derivation {
	lines = kept(lines, func(line datalog.Derivation) bool { return f.shows(line.Fact) })
	return mapped(lines, func(line datalog.Derivation) datalog.Derivation {
		line.Fact, line.Premises = f.text(line.Fact), f.derivations(line.Premises)
		return line
	})
}
