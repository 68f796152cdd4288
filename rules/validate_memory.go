package rules

import (
	"fmt"
	"time"

	"github.com/scopememory/scopememory/rules/datalog"
)

// Bounds on the keys that need a memory of the session.
const (
	MaxLimits    = 1000
	MaxApprovals = 10
)

func (v *validator) checkLimits() {
	if _, err := v.Governance.Zone(); err != nil {
		v.fail(at{"governance", "timezone"}, "%v", err)
	}
	if len(v.Limits) > MaxLimits {
		v.fail(at{"limits"}, "a policy has at most %d limits; let some share a glob of tools", MaxLimits)
		return
	}
	each(v, "limits", v.Limits, v.checkLimit)
}

func (v *validator) checkLimit(path at, limit Limit) {
	v.checkChoice(path.in("per"), string(limit.Per), limit.Per)
	v.checkChoice(path.in("then"), string(limit.Then), limit.Then)
	if limit.Window < Duration(time.Second) || limit.Window > MaxWindow {
		v.fail(path.in("window"), "give a window between 1s and 31d, like 24h")
	}
	if limit.Maximum() == nil {
		v.fail(path.in("max"), "give a max that is a number of zero or more, in plain digits")
	}
	if limit.Sum != "" && !argumentPath.MatchString(limit.Sum) {
		v.fail(path.in("sum"), "%q is not an argument; write name or outer.inner", limit.Sum)
	}
	if len(limit.Tools) == 0 {
		v.fail(path.in("tools"), "name the tools that it limits, like [crm.issue_credit] or [\"crm.*\"]")
	}
	for _, pattern := range limit.Tools {
		step := &Step{Tool: pattern}
		if !step.NamesManyTools() {
			checkKnown(v, "tool", pattern, v.Tools, path, "tools", pattern)
		} else if checkChoice(Value{Text: pattern}) != nil || len(v.ToolsOf(step)) == 0 {
			v.fail(path.in("tools", pattern), "%.200q names no tool; write a glob like crm.*", pattern)
		}
	}
}

func (v *validator) checkOrigins(path at, step *Step) {
	for _, origin := range step.From {
		v.checkChoice(path.in("from", origin), origin, Unseen)
	}
	if step.ReadsOrigins() && step.Approval != Auto {
		v.fail(path.in("approval"), "`from` and `asked_in_goal` say when nobody need be asked, so the step must have `approval: auto`")
	}
}

// checkSums makes sure that every tool of a limit takes the argument that it adds up. Otherwise no call to that tool could pass.
func (v *validator) checkSums(e *Engine) {
	for _, name := range Names(v.Limits) {
		limit := v.Limits[name]
		if limit.Sum == "" {
			continue
		}
		for _, tool := range v.LimitedTools(&limit) {
			if _, taken := e.takes(Set{tool}, limit.Sum); !taken {
				v.fail(at{"limits", name, "sum"}, "%s has no argument %q to add up; correct it, or leave that tool out", tool, limit.Sum)
			}
		}
	}
}

// checkBuiltinRules refuses a key that the policy's own built-in rules would ignore.
func (v *validator) checkBuiltinRules(e *Engine) {
	need := func(isSet bool, fact datalog.Predicate, path ...string) {
		if isSet && !e.program.Reads(fact) {
			v.fail(at(path), "`%s` needs newer built-in rules; propose them with `smctl apply --upgrade-rules`", keyOf(path))
		}
	}
	for _, name := range Names(v.Limits) {
		need(true, factLimitReached, "limits", name)
	}
	for _, id := range Names(v.Tools) {
		tool := v.Tools[id]
		need(tool.Untrusted, factSessionLabel, "tools", id, "untrusted")
		need(tool.OpenWorld, factOpenWorld, "tools", id, "open_world")
		need(tool.Approvals > 1, factApprovalsWaiver, "tools", id, "approvals")
		if tool.Approvals < 0 || tool.Approvals > MaxApprovals {
			v.fail(at{"tools", id, "approvals"}, "approvals must be between 1 and %d", MaxApprovals)
		}
	}
	if e.program.Reads(factPrivate) && e.program.Reads(factPublic) {
		return // which spares a look at every resource
	}
	for _, entry := range Names(v.Resources) {
		need(v.Resources[entry].Private, factPrivate, "resources", entry, "private")
		need(v.Resources[entry].Public, factPublic, "resources", entry, "public")
	}
}

// keyOf returns the last key of a path, or for an entry its section.
func keyOf(path []string) string {
	if len(path) == 2 {
		return path[0]
	}
	return fmt.Sprint(path[len(path)-1])
}
