package widening

import (
	"cmp"
	"slices"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// A label works in two places. Where something can leave, a call is compared in a private session too. Where the
// session gains a label, the calls that gain are later ones, to other tools: those are what the filters here select.

// toolLabels describes the changes to what a tool can carry in or out, and to how many must approve it.
func (e *entryDiff) toolLabels(was, is rules.Tool) {
	if was.OpenWorld != is.OpenWorld {
		e.say(widensIf(was.OpenWorld), e.name, "is", nowOrNoLonger(is.OpenWorld), "open-world, so its calls", nowOrNoLonger(is.OpenWorld), "wait after a private read").
			affects(callFilter{tool: e.name, loosens: was.OpenWorld, facts: factMoved(is.OpenWorld, "tool_open_world", e.name)})
	}
	if was.Untrusted != is.Untrusted {
		e.say(widensIf(was.Untrusted), "the results of", e.name, nowOrNoLonger(is.Untrusted), "label a session untrusted").
			affects(callFilter{facts: factMoved(is.Untrusted, "session_label", rules.UntrustedLabel), sources: []source{{tool: e.name}}})
	}
	if earlier, needed := max(was.Approvals, 1), max(is.Approvals, 1); earlier != needed {
		e.say(widensIf(needed < earlier), "a grant for", e.name, "now needs", wording.Count(needed, "approver")+",", upOrDown(needed > earlier), wording.Count(earlier, "approver")).
			affects(callFilter{tool: e.name, loosens: needed < earlier})
	}
}

// labelsOfTool lists those of a new tool.
func labelsOfTool(tool *rules.Tool) (text string) {
	text += either(tool.Untrusted, ", untrusted", "") + either(tool.OpenWorld, ", open-world", "")
	return text + either(tool.Approvals > 1, ", with "+wording.Count(tool.Approvals, "approver"), "")
}

func (d *differ) diffTimezone() {
	was, is := cmp.Or(d.was.Governance.Timezone, "UTC"), cmp.Or(d.is.Governance.Timezone, "UTC")
	if was != is {
		e := &entryDiff{differ: d, section: "governance", name: "timezone"}
		e.say(UnknownEffect, "rules now read the time in", is, "in place of", was).
			affects(callFilter{facts: slices.Concat(factsReplaced("call_hour"), factsReplaced("call_weekday"))}).otherwise = Neutral
	}
}

// labelIndex holds the entries that are private or public, in order.
type labelIndex struct {
	private, public rules.Set // under the old policy
	privateKinds    map[string]bool
}

func (d *differ) labelled() *labelIndex {
	if d.labels != nil {
		return d.labels
	}
	var private, public []string
	kinds := map[string]bool{}
	for entry, r := range d.was.Resources {
		if r.Private || r.Restricted {
			private, kinds[rules.KindOf(entry)] = append(private, entry), true
		}
		if r.Public || r.External {
			public = append(public, entry)
		}
	}
	d.labels = &labelIndex{private: rules.NewSet(private...), public: rules.NewSet(public...), privateKinds: kinds}
	return d.labels
}

// afterPrivateReads adds to a finding the calls that follow one on the entry's resources, if some of those change their privacy.
func (e *entryDiff) afterPrivateReads(f *finding) {
	entry := e.is.Resources[e.name]
	if !e.before.HasLabels() || !entry.Private && !entry.Restricted && !e.labelled().privateKinds[rules.KindOf(e.name)] {
		return
	}
	gained, lost, complete := e.privacyMoves()
	if len(gained) > 0 || !complete {
		f.affects(callFilter{facts: factMoved(true, "session_label", rules.PrivateLabel), sources: gained})
	}
	if f.Effect == Narrows || len(lost) == 0 && complete {
		return
	}
	if public := e.labelled().public; len(public) > 0 {
		f.affects(callFilter{patterns: public, onlyWrites: true, loosens: true, unlabels: true, sources: lost})
	}
	for _, id := range rules.Names(e.was.Tools) {
		if e.was.Tools[id].OpenWorld {
			f.affects(callFilter{tool: id, loosens: true, unlabels: true, sources: lost})
		}
	}
	f.affects(callFilter{facts: factMoved(false, "session_label", rules.PrivateLabel), sources: lost})
}

// privacyMoves returns a resource of each part of the entry that becomes private, and of each that no longer is.
func (e *entryDiff) privacyMoves() (gained, lost []source, complete bool) {
	add := func(was, is rules.Target, moved source) {
		switch {
		case was.Private && !is.Private:
			lost = append(lost, moved)
		case is.Private && !was.Private:
			gained = append(gained, moved)
		}
	}
	ids, complete := e.samplesOf(e.name)
	for _, id := range ids {
		add(e.before.Locate(id), e.after.Locate(id), source{id: id})
	}
	everything := rules.Everything(rules.KindOf(e.name))
	for _, tool := range e.toolsOfKind(rules.KindOf(e.name)) {
		if e.was.IsEverything(tool, everything) {
			add(e.before.LocateFor(tool, everything), e.after.LocateFor(tool, everything), source{tool: tool, id: everything})
		}
	}
	return gained, lost, complete
}

// toolsOfKind returns the tools of both policies that named resources of a kind, those that read first.
func (d *differ) toolsOfKind(kind string) []string {
	if d.kindTools == nil {
		d.kindTools = map[string][]string{}
		for _, access := range []rules.Access{rules.Read, rules.Write} {
			for _, id := range rules.Names(d.was.Tools) {
				_, exists := d.is.Tools[id]
				for _, template := range either(exists && d.was.Tools[id].Access == access, d.was.Tools[id].Resources, nil) {
					d.kindTools[rules.KindOf(template)] = slices.Compact(append(d.kindTools[rules.KindOf(template)], id))
				}
			}
		}
	}
	return d.kindTools[kind]
}

// mayLeave reports whether the rule on flows guards a call on some resources.
func mayLeave(e *rules.Engine, id string, ids []string) bool {
	tool := e.Policy.Tools[id]
	isPublic := func(resource string) bool { return e.LocateFor(id, resource).Public }
	return e.HasLabels() && (tool.OpenWorld || tool.Access == rules.Write && slices.ContainsFunc(ids, isPublic))
}

// ownLabels leaves out those that only follow from being restricted or external.
func ownLabels(target *rules.Target) rules.Resource {
	return rules.Resource{
		Restricted: target.Restricted, External: target.External,
		Private: target.Private && !target.Restricted, Public: target.Public && !target.External,
	}
}

// flagsOf lists an entry's flags, each after a separator.
func flagsOf(r rules.Resource, separator string) string {
	return either(r.Restricted, separator+"restricted", "") + either(r.External, separator+"external", "") +
		either(r.Private, separator+"private", "") + either(r.Public, separator+"public", "")
}
