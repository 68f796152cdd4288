package widening

import (
	"slices"

	"github.com/scopememory/scopememory/replay/widening/internal/clauses"
	"github.com/scopememory/scopememory/rules"
)

// callFilter selects the calls whose decisions one change can touch. An empty field limits nothing.
type callFilter struct {
	user, team, agent, recipe string
	// These limit the tools.
	tool, server, scope, capability, kind string
	// One of the call's resources fits one of the patterns.
	patterns []string
	// goals limits the filter to sessions that are matched to a recipe by one of them, or, if reworded, by a part of one.
	goals    []string
	reworded bool
	// grant is a new or wider grant of the session root.
	grant *rules.Grant
	root  string

	// loosens is set if the built-in rules may let such a call get further.
	loosens bool
	// facts are those that change for such a call. Custom rules may loosen on any of them.
	facts []clauses.Fact
	// ruleFile is a file whose rules changed.
	ruleFile string
	// respelt is set if names that differ in letter case may be read differently now.
	respelt bool
	// budgets is set if the steps for the tool changed.
	budgets bool
	// unprovable says why a search that finds nothing would prove nothing.
	unprovable string
	// onlyWrites leaves out the tools that did not write.
	onlyWrites bool
	// sources are earlier calls that a session now remembers differently. With unlabels, they no longer make it private.
	sources  []source
	unlabels bool
	// limit is one that may stop fewer of the calls.
	limit *limitChange
	// firstTeam is where an example would be most telling.
	firstTeam string
}

// fits reports whether a value is the wanted one, if any is wanted.
func fits(wanted, value string) bool { return wanted == "" || wanted == value }

func factMoved(gained bool, predicate string, values ...string) []clauses.Fact {
	return []clauses.Fact{{Predicate: predicate, Gained: gained, Values: values}}
}

func factsReplaced(predicate string, values ...string) []clauses.Fact {
	return slices.Concat(factMoved(false, predicate, values...), factMoved(true, predicate, values...))
}
