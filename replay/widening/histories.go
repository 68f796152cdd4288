package widening

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// source is a call that a session would remember. It may leave open either its tool or its resource.
type source struct{ tool, id string }

// maxSources bounds the earlier calls of each sort that are tried for one example.
const maxSources = 8

// histories yields an example in each state that might bring out a gain: with earlier calls, totals, origins and times.
func (s *search) histories(filter *callFilter, p *probe, plain Example) iter.Seq[Example] {
	return func(yield func(Example) bool) {
		uses := []*ExampleUse{nil}
		if filter.limit != nil {
			uses = filter.limit.uses()
		}
		for e := range s.pasts(filter, p, plain) {
			for _, e.Used = range uses {
				for _, e.Call.Origins = range p.originsToTry() {
					for _, e.At = range s.hoursToTry(p) {
						e.Clock = s.clock(p, e.At)
						if !yield(e) {
							return
						}
					}
				}
			}
		}
	}
}

// pasts yields an example with each thing that its session might have done first.
func (s *search) pasts(filter *callFilter, p *probe, plain Example) iter.Seq[Example] {
	return func(yield func(Example) bool) {
		stated := plain
		stated.PrivateReads = p.privateReads
		if filter.grant != nil { // it is for one count of private reads
			if !yield(stated) {
				return
			}
		} else if p.privateReads == 0 && !filter.unlabels && !yield(plain) {
			return
		}
		for _, earlier := range s.sourcesFor(filter, p) {
			e, ran := s.afterCall(p, plain, earlier)
			if ran && !yield(e) {
				return
			}
		}
		// A running session keeps its label, even if nothing that it can now call would give it.
		if filter.grant == nil && p.privateReads > 0 {
			yield(stated)
		}
	}
}

// sourcesFor returns the earlier calls that the change, the rule on flows or the custom rules are about. Each has a tool.
func (s *search) sourcesFor(filter *callFilter, p *probe) []source {
	sources := s.withTools(filter.sources)
	readsLabels := p.reads("session_label")
	if readsLabels || p.privateReads > 0 {
		sources = append(sources, s.privateSources()...)
	}
	var named []source
	for _, id := range either(readsLabels, once(&s.names.tools, s.is.Tools), nil) {
		if s.was.Tools[id].Untrusted {
			named = append(named, source{tool: id})
		}
	}
	if p.reads("called", "called_on") {
		for _, value := range slices.Concat(p.wasRules.Constants(), p.isRules.Constants()) {
			if _, isTool := s.is.Tools[value.Text]; isTool && !slices.Contains(named, source{tool: value.Text}) {
				named = append(named, source{tool: value.Text})
			}
		}
	}
	return append(sources, named[:min(len(named), maxSources)]...)
}

func (c *checker) withTools(open []source) (sources []source) {
	for _, one := range open {
		tools := either(one.tool == "", c.toolsOfKind(rules.KindOf(one.id)), []string{one.tool})
		for _, tool := range tools {
			if len(sources) < maxSources {
				sources = append(sources, source{tool: tool, id: one.id})
			}
		}
	}
	return sources
}

// privateSources returns a few calls that label a session private under the old policy.
func (c *checker) privateSources() []source {
	if c.private == nil {
		var open []source
		entries := c.labelled().private
		for _, entry := range entries[:min(len(entries), maxSources)] {
			ids, _ := c.samplesOf(entry) // they are only for examples
			if at := slices.IndexFunc(ids, func(id string) bool { return c.before.Locate(id).Private }); at >= 0 {
				open = append(open, source{id: ids[at]})
			}
		}
		c.private = append([]source{}, c.withTools(open)...)
	}
	return c.private
}

// afterCall returns an example whose session first makes a call, with an approval if it needs one.
// Without a resource of its own, that call names the probe's where it can.
func (s *search) afterCall(p *probe, e Example, earlier source) (later Example, ran bool) {
	tool := s.toolView(earlier.tool)
	first := probe{callGroup: &callGroup{binding: p.binding, toolView: tool, audience: p.audience}, user: p.user}
	first.ids = either(earlier.id == "", p.ids, []string{earlier.id})
	call := s.callsFor(&callFilter{}, &first)[0]
	e.Session.Scopes = rules.NewSet(slices.Concat(e.Session.Scopes, leastConsent(&tool.Tool))...)
	s.effort -= realCallEffort
	decided := s.startRun(&e, s.before).decide(call)
	e.Earlier = []ExampleStep{{Call: call, Times: 1, Remembered: true}}
	if earlier.id != "" && tool.Access == rules.Read && decided.Resources.Has(earlier.id) {
		e.Earlier[0].Reads = s.spelling(earlier.id)
	}
	if decided.Outcome == rules.Escalate {
		e.Earlier = append([]ExampleStep{{Call: call, Times: 1}, {Approve: true}}, e.Earlier...)
	}
	return e, decided.Outcome.Rank() > rules.Refused
}

func (t *toolView) reads(predicates ...string) bool {
	return t.wasRules.Reads(predicates...) || t.isRules.Reads(predicates...)
}

func (p *probe) originsToTry() []*ExampleOrigins {
	if !p.reads("resource_origin") {
		return []*ExampleOrigins{p.origins}
	}
	all := either(p.origins == nil, nil, []*ExampleOrigins{p.origins})
	for _, origin := range provenances {
		origins := *cmp.Or(p.origins, &ExampleOrigins{})
		origins.From = []rules.Provenance{origin}
		all = append(all, &origins)
	}
	return all
}

// hoursToTry returns each hour of the day or the week that the rules can tell apart.
func (s *search) hoursToTry(p *probe) []rules.Time {
	const hoursADay, hoursAWeek, hoursAHalfYear = 24, 7 * 24, 26 * 7 * 24
	times := []rules.Time{p.at}
	if !p.reads("call_hour", "call_weekday") {
		return times
	}
	start := p.at - p.at%rules.Time(time.Hour.Milliseconds())
	// Two zones may differ only in summer.
	for _, skipped := range either(s.was.Governance.Timezone == s.is.Governance.Timezone, []int{0}, []int{0, hoursAHalfYear}) {
		for hour := range either(p.reads("call_weekday"), hoursAWeek, hoursADay) {
			times = append(times, start.Add(rules.Duration(time.Duration(skipped+hour+1)*time.Hour)))
		}
	}
	return times
}

// clock tells a time in the old policy's zone, if the rules read it.
func (s *search) clock(p *probe, at rules.Time) string {
	if !p.reads("call_hour", "call_weekday") {
		return ""
	}
	if s.zone == nil {
		s.zone, _ = s.was.Governance.Zone() // the policy has compiled
	}
	return at.Std().In(s.zone).Format("Monday at 15:04") + " in " + s.zone.String()
}
