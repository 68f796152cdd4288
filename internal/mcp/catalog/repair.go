package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// The subjects of the commits that hold drafts. History is read by them.
const (
	// DraftSubject is followed by the names of servers.
	DraftSubject  = "Draft the tools of "
	RepairSubject = "Repair the tools that an earlier release drafted"
)

// IsDraft reports whether a commit's message is that of a draft or a repair by today's drafter.
func IsDraft(message string) bool {
	return strings.HasPrefix(message, DraftSubject) || strings.HasPrefix(message, RepairSubject)
}

// earlierSubjects are those of the commits in which the first release's drafters wrote tools. Today's differ.
var earlierSubjects = regexp.MustCompile(`^(Import \d+ tools of|Sync the tools of|Accept the new definitions of tools of) `)

// IsEarlierDraft reports whether a commit's message is that of a draft by the first release.
func IsEarlierDraft(message string) bool { return earlierSubjects.MatchString(message) }

// Repair returns a policy in which the entries that the first release drafted are as safe as today's
// drafts, and a note for each change. Drafted holds those entries as that release first wrote them.
// A risk that people have changed since stays, and so does each template that they wrote or removed.
func Repair(current *rules.Policy, drafted map[string]rules.Tool) (*rules.Policy, []Note) {
	d := newDrafter(current.Clone())
	namesRecipients := false
	for _, id := range rules.Names(drafted) {
		tool, known := d.policy.Tools[id]
		if !known || tool.Access == rules.Admin {
			continue
		}
		first := drafted[id]
		draft := d.draft(id, &tool)
		added := d.addTemplates(id, draft.templates, removedByHand(&first, &tool, draft.templates))
		if len(added) > 0 {
			d.note(id, "it needs the templates "+strings.Join(added, ", ")+d.stepsToRevisit(id))
		}
		switch {
		case tool.Risk != first.Risk || tool.Access != first.Access:
		case tool.Risk == rules.Medium:
			d.raiseRisk(id, "medium risk was also given to writes whose server never said that they destroy nothing")
		case draft.incomplete:
			d.raiseRisk(id, "a target may go unchecked")
		}
		namesRecipients = namesRecipients || slices.ContainsFunc(tool.Resources, isRecipientTemplate)
	}
	if namesRecipients {
		d.giveForm(recipientKind)
	}
	return d.policy, d.notes
}

// removedByHand returns the wanted templates for arguments that an entry's first draft read, and that it reads no longer.
func removedByHand(first, now *rules.Tool, wanted rules.Set) rules.Set {
	return slices.DeleteFunc(slices.Clone(wanted), func(text string) bool {
		template, _ := rules.ParseTemplate(text) // it was drafted
		allRemoved := len(first.Resources) > 0 && len(now.Resources) == 0
		return !allRemoved && (!readAll(first.Resources, &template) || readAll(now.Resources, &template))
	})
}

// stepsToRevisit names the recipes whose steps for a tool list no resource, and so stop covering calls once it has templates.
func (d *drafter) stepsToRevisit(id string) string {
	recipes := slices.DeleteFunc(rules.Names(d.policy.Recipes), func(name string) bool {
		return !slices.ContainsFunc(
			d.policy.Recipes[name].Steps,
			func(step rules.Step) bool { return step.Tool == id && len(step.Resources) == 0 },
		)
	})
	if len(recipes) == 0 {
		return ""
	}
	return "; its steps in " + strings.Join(recipes, ", ") + " must then list their resources"
}
