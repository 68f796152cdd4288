package recipes

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// maxLearnedChoices is the most values that a learned limit lists.
const maxLearnedChoices = 5

// forceWords name the switches, and the values of switches, that override a safeguard or destroy something.
var forceWords = rules.NewSet("force", "hard", "overwrite", "recursive")

// isForced reports whether a call turns a switch on or off against its default, or sets one to a word like "hard" or "delete".
func (l *learner) isForced(u use) bool {
	call := u.recorded()
	usual, _ := l.engine.HoldSwitches(&rules.Call{Tool: u.Tool, HasSwitches: true}) // if it fails, each switch counts as changed
	return slices.ContainsFunc(call.Arguments, func(argument rules.Argument) bool {
		if !l.engine.Switches(u.Tool).Has(argument.Name) {
			return false
		}
		alone := rules.Call{Tool: u.Tool, Arguments: []rules.Argument{argument}, HasSwitches: true}
		if held, err := l.engine.HoldSwitches(&alone); err == nil && held == usual {
			return false
		}
		return hasForceWord(argument.Name) || slices.ContainsFunc(argument.Values, func(value rules.Value) bool {
			return value.Kind == rules.BoolValue || hasForceWord(value.Text)
		})
	})
}

func hasForceWord(text string) bool {
	return slices.ContainsFunc(words(text), func(w word) bool { return forceWords.Has(w.text) || actions()[w.stem] == remove })
}

// withRecordedLimits adds, to the limits that hold some calls' switches, one for each argument under the tool's `record` whose values agree.
func (l *learner) withRecordedLimits(switches rules.JSON, calls uses) rules.JSON {
	limits := map[string]jsontext.Value{}
	if switches != "" && json.Unmarshal([]byte(switches), &limits) != nil {
		return switches
	}
	for _, name := range l.policy.Tools[calls[0].Tool].Record {
		if limit := l.limitOn(name, calls); limit != nil && limits[name] == nil {
			limits[name] = limit
		}
	}
	text, encodeErr := json.Marshal(limits)
	both, err := rules.CanonicalJSON(text)
	if len(limits) == 0 || encodeErr != nil || err != nil {
		return switches
	}
	return both
}

// limitOn returns the limit for an argument that each call gave one number or one text, or else nil.
func (l *learner) limitOn(name string, calls uses) jsontext.Value {
	kinds := map[rules.ValueKind]bool{}
	for _, u := range calls {
		values := u.recorded().Values(name)
		if len(values) != 1 {
			return nil
		}
		kinds[values[0].Kind] = true
	}
	byValue := calls.by(func(u use) []string { return []string{u.recorded().Values(name)[0].Text} })
	var limit jsontext.Value
	switch {
	case len(kinds) > 1:
	case kinds[rules.NumberValue]:
		limit = l.boundsOf(byValue)
	case kinds[rules.StringValue]:
		limit = l.textLimit(byValue)
	}
	return limit
}

// boundsOf allows from zero, or the lowest number that enough users reached, to the highest.
func (l *learner) boundsOf(byValue map[string]uses) jsontext.Value {
	number := func(text string) float64 {
		value, _ := strconv.ParseFloat(text, 64) // out of range gives an infinity, which sorts rightly
		return value
	}
	firstShared := func(texts []string) string {
		users := map[string]bool{}
		for _, text := range texts {
			for _, u := range byValue[text] {
				users[u.run.User] = true
			}
			if len(users) >= l.MinUsers {
				return text
			}
		}
		return "0"
	}
	texts := rules.Names(byValue)
	slices.SortStableFunc(texts, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	lowest := firstShared(texts)
	if number(lowest) > 0 {
		lowest = "0"
	}
	slices.Reverse(texts)
	return jsontext.Value(`{"min":` + lowest + `,"max":` + firstShared(texts) + `}`)
}

// textLimit lists the texts that sessions share, with "feature/*" for those that differ after a slash. It is nil if most are neither.
func (l *learner) textLimit(byValue map[string]uses) jsontext.Value {
	runs, total := map[string]map[*Run]bool{}, 0
	globOf := func(text string) string {
		if end := strings.LastIndexByte(text, '/'); end > 0 && !l.enoughForStanding(byValue[text].runs()) {
			return rules.QuoteGlob(text[:end]) + "/*"
		}
		return rules.QuoteGlob(text)
	}
	calls := map[string]int{}
	for text, same := range byValue {
		glob := globOf(text)
		if runs[glob] == nil {
			runs[glob] = map[*Run]bool{}
		}
		for _, run := range same.runs() {
			runs[glob][run] = true
		}
		calls[glob], total = calls[glob]+len(same), total+len(same)
	}
	var choices []string
	covered := 0
	for _, glob := range rules.Names(runs) {
		if l.enoughForStanding(slices.Collect(maps.Keys(runs[glob]))) {
			choices, covered = append(choices, glob), covered+calls[glob]
		}
	}
	limit, err := json.Marshal(choices)
	if err != nil || 2*covered <= total || len(choices) > maxLearnedChoices {
		return nil
	}
	return limit
}
