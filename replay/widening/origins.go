package widening

import (
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// ExampleOrigins says where a call's targets came from.
type ExampleOrigins struct {
	// From starts with the origin of the call's resources. Any others are those of addresses or links in its arguments.
	From        []rules.Provenance `json:"from"`
	AskedInGoal bool               `json:"asked_in_goal"`
	// asks is set if some step reads AskedInGoal.
	asks bool
}

// provenances has the most telling origin first.
var provenances = []rules.Provenance{rules.FromText, rules.Unseen, rules.FromField, rules.FromGoal}

var originWords = map[rules.Provenance]string{
	rules.FromGoal: "the goal", rules.FromField: "a field", rules.FromText: "free text", rules.Unseen: "nowhere that was seen",
}

// of returns the origins of a call on some folded ids. Without origins, nobody looked.
func (o *ExampleOrigins) of(ids []string) *rules.CallOrigins {
	if o == nil {
		return nil
	}
	origins := &rules.CallOrigins{AskedInGoal: o.AskedInGoal}
	for i, origin := range o.From {
		if i > 0 || len(ids) == 0 {
			origins.Targets = append(origins.Targets, rules.TargetOrigin{Argument: "text", Origin: origin})
			continue
		}
		for _, id := range ids {
			origins.Targets = append(origins.Targets, rules.TargetOrigin{Resource: id, Origin: origin})
		}
	}
	return origins
}

func (o *ExampleOrigins) describe() string {
	var parts, places []string
	for _, origin := range o.From {
		places = append(places, originWords[origin])
	}
	if len(places) > 0 {
		parts = append(parts, either(len(places) == 1, "its target", "its targets")+" came from "+strings.Join(places, " and "))
	}
	if o.asks {
		parts = append(parts, either(o.AskedInGoal, "the goal asks for it", "the goal does not ask for it"))
	}
	return either(len(parts) == 0, "", " when "+strings.Join(parts, " and "))
}

// everyOrigins returns all that some steps can tell apart, the simplest first.
func everyOrigins(steps []toolStep) (all []*ExampleOrigins) {
	mixes := [][]rules.Provenance{nil}
	if slices.ContainsFunc(steps, func(step toolStep) bool { return len(step.From) > 0 }) {
		for _, origin := range provenances {
			for _, mix := range mixes {
				mixes = append(mixes, append(slices.Clip(mix), origin))
			}
		}
		// Only a call without resources can have no target, so that mix must not stand for another.
		mixes = mixes[1:]
		slices.SortStableFunc(mixes, func(a, b []rules.Provenance) int { return len(a) - len(b) })
		mixes = append(mixes, nil)
	}
	asks := slices.ContainsFunc(steps, func(step toolStep) bool { return step.AskedInGoal })
	for _, mix := range mixes {
		for _, asked := range either(asks, []bool{true, false}, []bool{false}) {
			all = append(all, &ExampleOrigins{From: mix, AskedInGoal: asked, asks: asks})
		}
	}
	return append(all, nil)
}

// splitByOrigins divides each class of arguments by the steps that its origins can meet.
func splitByOrigins(classes *argumentClasses, steps []toolStep) *argumentClasses {
	steps = slices.DeleteFunc(steps, func(step toolStep) bool { return !step.ReadsOrigins() })
	if len(steps) == 0 {
		return classes
	}
	split := &argumentClasses{partial: classes.partial}
	for _, origins := range everyOrigins(steps) {
		met := ""
		for i := range steps {
			met += either(steps[i].AdmitsOrigins(origins.of(nil), nil), "\x01", "\x00")
		}
		for _, class := range classes.all {
			split.add(argumentClass{values: class.values, origins: origins, fits: class.fits + met})
		}
	}
	return split
}

func sourcesOf(from rules.Set) string {
	places := make([]string, len(from))
	for i, origin := range from {
		places[i] = originWords[rules.Provenance(origin)]
	}
	return strings.Join(places, " or ")
}

// originConditions says what a step asks of a call's origins.
func originConditions(step *rules.Step) (conditions []string) {
	if len(step.From) > 0 {
		conditions = append(conditions, "its targets came from "+sourcesOf(step.From))
	}
	if step.AskedInGoal {
		conditions = append(conditions, "the goal asks for it")
	}
	return conditions
}

// admitsMoreOrigins reports whether a step's `from` admits an origin that another's does not.
func admitsMoreOrigins(step, other *rules.Step) bool {
	return len(other.From) > 0 && (len(step.From) == 0 || !other.From.HasAll(step.From))
}
