package recipes

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// namer gives workflows names that are readable and free.
type namer struct {
	policy    *rules.Policy
	taken     map[string]bool
	workflows int
	spread    map[string]int // how many workflows use each stem
}

func newNamer(p *rules.Policy, workflows []*workflow) *namer {
	n := &namer{policy: p, taken: map[string]bool{}, workflows: len(workflows), spread: map[string]int{}}
	for _, w := range workflows {
		for stem := range w.wording() {
			n.spread[stem]++
		}
	}
	return n
}

// wording returns, for each stem that most of the examples use, the share that do.
func (w *workflow) wording() map[string]float64 {
	counts, shares := map[string]int{}, map[string]float64{}
	for _, example := range w.examples {
		for _, t := range example.vector {
			counts[t.stem]++
			if 2*counts[t.stem] > len(w.examples) {
				shares[t.stem] = float64(counts[t.stem]) / float64(len(w.examples))
			}
		}
	}
	return shares
}

// name joins the words that mark the workflow's goals, in the order of its first
// example. Words that its tools also use come first, as they say what is done.
func (n *namer) name(w *workflow, steps []draft) string {
	const nameWords = 4
	var tools vector
	for _, step := range steps {
		tools = append(tools, vectorOf(toolPhrase(step.Tool))...)
	}
	shares := w.wording()
	var texts []string
	var scores []float64
	for _, word := range words(w.examples[0].goal) {
		if !suitsName(word, w.examples[0].goal) {
			continue
		}
		score := shares[word.stem] * math.Log(1+float64(n.workflows)/float64(max(n.spread[word.stem], 1)))
		if tools.has(word.stem) || tools.has(actions()[word.stem]) {
			score *= 3
		}
		texts, scores = append(texts, word.text), append(scores, score)
		delete(shares, word.stem)
	}
	var parts []string
	for _, position := range slices.Sorted(slices.Values(best(scores, 0, nameWords))) {
		parts = append(parts, texts[position])
	}
	if len(parts) < 2 {
		parts = n.mainAction(steps)
	}
	stem := strings.Join(parts[:min(len(parts), nameWords)], "-")
	return n.free(wording.Clip(stem, rules.MaxNameBytes-8))
}

// suitsName rules out values, proper nouns, and words that only join or qualify others.
func suitsName(w word, goal string) bool {
	const longest, weak = 16, " after all before both called during first hadn hasn haven if last less more next no not past since than when "
	first, size := utf8.DecodeRuneInString(w.text)
	isProper := unicode.IsLower(first) && strings.Contains(goal, " "+string(unicode.ToUpper(first))+w.text[size:]) &&
		!strings.Contains(goal, w.text)
	return !w.isValue && !isProper && len(w.text) <= longest && !strings.Contains(weak, " "+w.text+" ") &&
		!strings.ContainsFunc(w.text, func(r rune) bool { return !unicode.IsLetter(r) })
}

// mainAction returns the words of the workflow's last writing tool, or else of its first tool.
func (n *namer) mainAction(steps []draft) []string {
	tool := steps[0].Tool
	for _, step := range steps {
		if n.policy.Tools[step.Tool].Access != rules.Read {
			tool = step.Tool
		}
	}
	return strings.Fields(cmp.Or(toolPhrase(tool[strings.LastIndexByte(tool, '.'):]), "workflow"))
}

func (n *namer) free(stem string) string {
	for name, i := stem, 2; ; name, i = stem+"-"+strconv.Itoa(i), i+1 {
		if _, exists := n.policy.Recipes[name]; !exists && !n.taken[name] {
			n.taken[name] = true
			return name
		}
	}
}

// describeSteps says in one sentence what a recipe does.
func describeSteps(steps []draft) string {
	var phrases []string
	for _, step := range steps {
		if phrase := toolPhrase(step.Tool); !slices.Contains(phrases, phrase) {
			phrases = append(phrases, phrase)
		}
	}
	return "Learned from past sessions: " + strings.Join(phrases, ", then ") + "."
}

// DescribeStep words a step with its limits.
func DescribeStep(step *rules.Step) string {
	return fmt.Sprintf("%s: %s, %s in %s", DescribeAccess(step), step.Approval, wording.Count(step.Calls, "call"), step.TTL)
}

// DescribeAccess words a step's tool, its first few resources and its limits on arguments.
func DescribeAccess(step *rules.Step) string {
	text := step.Tool
	if step.Access != "" {
		text += " (" + string(step.Access) + " only)"
	}
	if len(step.Resources) > 0 {
		text += " on " + listSome(step.Resources)
	}
	if step.Arguments != "" {
		text += " within " + string(step.Arguments)
	}
	if step.NamedInGoal {
		text += ", if the goal names it"
	}
	return text
}

func describeRuns(runs []*Run) string {
	if users := countUsers(runs); users > 0 {
		return wording.Count(len(runs), "session") + " of " + wording.Count(users, "user")
	}
	return wording.Count(len(runs), "session")
}

// listSome names the first few items. They may be an agent's text, so any that is not plain is quoted.
func listSome(items []string) string {
	const shown = 3
	var names []string
	for _, item := range items[:min(len(items), shown)] {
		if quoted := fmt.Sprintf("%.120q", item); quoted != `"`+item+`"` || strings.Contains(item, " ") {
			item = quoted
		}
		names = append(names, item)
	}
	return wording.AndMore(names, len(items))
}
