// Package clauses reasons about a policy's custom rules without running them:
// which of them bear on a tool, which changes could loosen them, and whether a
// few calls can stand for all. Where it cannot tell, it answers that access may widen.
package clauses

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

// The predicates through which custom rules act.
const (
	deny       = "deny"
	needsHuman = "needs_human"
)

// The facts that custom rules may read, by what they are about. The first column names it.
var (
	UserFacts     = rules.Set{"session_user", "user_active", "member", "user_capability"}
	AgentFacts    = rules.Set{"session_agent", "agent_active", "agent_trust"}
	resourceFacts = rules.Set{
		"call_resource",
		"resource_kind",
		"resource_team",
		"resource_restricted",
		"resource_external",
		"resource_private",
		"resource_public",
	}
	otherFacts = rules.Set{
		"session_team", "session_recipe", "call_tool", "tool_server", "tool_scope", "tool_access", "tool_risk",
		"tool_capability", "credential_needed", "resource_count", "argument", "tool_open_world",
	}
	// historyFacts depend on what the session has seen and done, or on the time.
	historyFacts = rules.NewSet("session_label", "called", "called_on", "resource_origin", "call_hour", "call_weekday")
)

// format1Rules is the SHA-256 of the built-in rules that a policy of format 1 has until it is upgraded.
const format1Rules = "14dc7fefddfa4841fd1b94c3094156bdbcc4b0ad16381115f94b8dd32052bb0c"

// Program is the rules of one policy.
type Program struct {
	// Standard is set if the rules amount to the stock ones, with further denials and
	// reasons to ask a person. Nothing is known about rules that do not.
	Standard bool
	// Earlier is set if the built-in rules are those of format 1. The stock ones only add denials and reasons to ask to them.
	Earlier bool
	custom  []*datalog.Rule
}

// Of reads an engine's rules.
func Of(engine *rules.Engine) *Program {
	p, all := &Program{Standard: true}, engine.Rules()
	edited := engine.Policy.Rules[rules.BuiltinFile] != rules.BuiltinRules
	if edited && fmt.Sprintf("%x", sha256.Sum256([]byte(engine.Policy.Rules[rules.BuiltinFile]))) == format1Rules {
		p.Earlier, edited = true, false
	}
	for i := range all {
		if !all[i].Trusted || edited && !hasText(rules.Stock().Rules(), all[i].Text) {
			p.custom = append(p.custom, &all[i])
		}
	}
	if edited {
		p.Standard = p.extendsStock(all)
	}
	return p
}

// WithoutCustomRules returns an engine that decides the tables of the program's policy by the built-in rules alone.
func (p *Program) WithoutCustomRules(engine *rules.Engine) *rules.Engine {
	if !p.Earlier {
		return engine.WithRulesOf(rules.Stock())
	}
	builtin, err := rules.Compile(&rules.Policy{Rules: map[string]string{rules.BuiltinFile: engine.Policy.Rules[rules.BuiltinFile]}}, nil)
	if err != nil {
		panic(err) // the text is a known one
	}
	return engine.WithRulesOf(builtin)
}

func hasText(all []datalog.Rule, text string) bool {
	return slices.ContainsFunc(all, func(rule datalog.Rule) bool { return rule.Text == text })
}

func (p *Program) extendsStock(all []datalog.Rule) bool {
	stock := rules.Stock().Rules()
	readable := slices.Concat(UserFacts, AgentFacts, resourceFacts, otherFacts, historyFacts)
	for _, rule := range p.custom {
		if head := rule.Head.Predicate; !restricts(head) {
			if slices.ContainsFunc(stock, func(r datalog.Rule) bool { return r.Head.Predicate == head }) {
				return false
			}
			readable = append(readable, head)
		}
	}
	for _, rule := range p.custom {
		if slices.ContainsFunc(rule.Body, func(premise datalog.Pattern) bool { return !readable.Has(premise.Predicate) }) {
			return false
		}
	}
	for i := range stock {
		if !hasText(all, stock[i].Text) && !coveredBy(&stock[i], p.custom) {
			return false
		}
	}
	return true
}

func restricts(predicate string) bool { return predicate == deny || predicate == needsHuman }

func isBuiltin(literal datalog.Literal) bool {
	return literal.Predicate == "=" || strings.HasPrefix(literal.Predicate, ":")
}

// influence is how more facts of a predicate move decisions.
type influence uint8

const (
	tightens influence = 1 << iota
	loosens
)

func (s influence) negatedIf(negated bool) influence {
	if negated && s != tightens|loosens {
		return s ^ (tightens | loosens)
	}
	return s
}

// View is the custom rules that bear on the calls of one tool.
type View struct {
	// Clauses can fire or fail on such a call.
	Clauses    []*datalog.Rule
	live       []*datalog.Rule // with those that nothing uses
	influences map[string]influence
}

// For returns the rules that bear on a tool that records some arguments.
func (p *Program) For(tool string, recorded rules.Set) *View {
	v := &View{influences: map[string]influence{deny: tightens, needsHuman: tightens}}
	for _, rule := range p.custom {
		if !rulesOut(rule, tool, recorded) {
			v.live = append(v.live, rule)
		}
	}
	for grew := true; grew; {
		grew = false
		for _, rule := range v.live {
			of := v.influenceOf(rule)
			for _, premise := range rule.Body {
				if known := v.influences[premise.Predicate]; of != 0 && known|of.negatedIf(premise.Negated) != known {
					v.influences[premise.Predicate], grew = known|of.negatedIf(premise.Negated), true
				}
			}
		}
	}
	v.Clauses = slices.DeleteFunc(slices.Clone(v.live), func(rule *datalog.Rule) bool { return v.influenceOf(rule) == 0 })
	return v
}

// influenceOf returns how a rule moves decisions when its premises hold more often.
func (v *View) influenceOf(rule *datalog.Rule) influence {
	if slices.ContainsFunc(rule.Literals, policydiff.MayFail) {
		return v.influences[rule.Head.Predicate] | tightens
	}
	return v.influences[rule.Head.Predicate]
}

// rulesOut reports whether a rule stops, on every call of a tool, before it can fire or fail.
func rulesOut(rule *datalog.Rule, tool string, recorded rules.Set) bool {
	for _, premise := range rule.Literals[1:] {
		differs := func(column int, values ...string) bool {
			term := premise.Terms[column]
			return !premise.Negated && term.IsConstant() && !slices.Contains(values, term.Constant.Text)
		}
		switch name := premise.Predicate; {
		case policydiff.MayFail(premise):
			return false
		case name == "call_tool" && differs(0, tool),
			name == "tool_server" && differs(1, rules.ServerOf(tool)),
			name == "argument" && (differs(0, recorded...) || len(recorded) == 0 && !premise.Negated):
			return true
		}
	}
	return false
}

// Reads reports whether the rules read any of the predicates.
func (v *View) Reads(predicates ...string) bool {
	return slices.ContainsFunc(predicates, func(predicate string) bool { return v.influences[predicate] != 0 })
}

// Constants returns the values that the rules name in their premises, or state as facts.
func (v *View) Constants() []datalog.Value {
	var values []datalog.Value
	for _, rule := range v.Clauses {
		for _, literal := range rule.Literals {
			eachTerm(literal.Terms, func(term datalog.Term) {
				if term.IsConstant() && !restricts(literal.Predicate) {
					values = append(values, term.Constant)
				}
			})
		}
	}
	return values
}

func eachTerm(terms []datalog.Term, visit func(datalog.Term)) {
	for _, term := range terms {
		visit(term)
		eachTerm(term.Args, visit)
	}
}

func mentions(literal datalog.Literal, variable string) (found bool) {
	eachTerm(literal.Terms, func(term datalog.Term) { found = found || variable != "" && term.Variable == variable })
	return found
}
