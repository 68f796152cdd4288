package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/mcp/catalog"
	"github.com/scopememory/scopememory/rules"
)

// offerAsked adds to a starter the steps that rest on origins, or, unless the terms allow them, says how to get them.
// Offered is the policy with only this server's tools.
func (d *projectDraft) offerAsked(terms *ProjectTerms, offered *rules.Policy, server *ProjectServer, planned *PlannedServer,
	starter *catalog.Starter,
) {
	if !catalog.KnowsLabels(offered) {
		return
	}
	offer := catalog.OfferAsked(offered, planned.ID, d.result.Team, starter.Steps, server.Definitions)
	if slices.ContainsFunc(offer.Steps, func(step rules.Step) bool { return step.AskedInGoal && server.EarlierSteps.Has(step.Key()) }) {
		// It was accepted before, so an old tool that is high-risk now was made so by a person.
		fresh := slices.DeleteFunc(slices.Clone(server.Definitions), func(tool catalog.Definition) bool {
			return !slices.Contains(planned.Added, planned.ID+"."+tool.Name)
		})
		offer = catalog.OfferAsked(offered, planned.ID, d.result.Team, starter.Steps, fresh)
	}
	if !terms.MayWriteAsked {
		if len(offer.Writes) > 0 {
			starter.Asks = append(starter.Asks, "With `--allow asked`, some of those run when a session's goal asks for them.")
		}
		return
	}
	if len(offer.Steps) == 0 {
		return
	}
	offer.Apply(d.policy)
	starter.Steps = append(starter.Steps, offer.Steps...)
	starter.Asks = slices.DeleteFunc(starter.Asks, catalog.ListsTools)
	say := func(format string, names []string) {
		if len(names) > 0 {
			starter.Runs = append(starter.Runs, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	say("These reads run, but a URL or a repository must come from the goal or a field of a result: %s.", offer.Reads)
	say("These writes run if the goal asks for them, and each target comes from the goal or a field of a result: %s.", offer.Writes)
	say("These become medium-risk, though their server does not say whether they destroy anything: %s.", offer.Lowered)
	starter.Asks = append(starter.Asks, "Any other call to it asks.")
}
