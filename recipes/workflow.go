package recipes

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// How alike two goals must be to belong to one workflow. The more their calls
// differ, the closer their wording must be.
const (
	likeWithSameWrites  = 0.25 // the same tools write to the same places
	likeWithOtherPlaces = 0.6  // the same tools write elsewhere
	likeWithoutWrites   = 0.7  // one of them found nothing to write
)

// minOverlap is the share of their tools that the tasks of a workflow have in common.
const minOverlap = 0.5

// Limits that keep a recipe readable.
const (
	maxExamples     = 12
	maxExampleBytes = 1000
)

// task is the sessions that stated one goal.
type task struct {
	goal   string
	vector vector
	runs   []*Run
	users  int
	// What a third of the sessions or more did: all their tools, the tools that
	// write, and the writes whose resources the goal does not name.
	tools, writes, places rules.Set
}

// workflow is the tasks that one recipe should serve.
type workflow struct {
	tasks    []*task
	examples []*task
	writes   rules.Set
}

// exampleOf returns a goal as a recipe may hold it: one visible line, without a secret.
func exampleOf(goal string) string {
	goal = secrets.Redact(
		strings.Join(strings.FieldsFunc(goal, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }), " "),
	)
	return wording.Clip(goal, maxExampleBytes)
}

// tasksOf groups sessions by goal. The tasks that most people stated come first, so they become the examples.
func tasksOf(p *rules.Policy, runs []*Run) []*task {
	byGoal := map[string]*task{}
	var tasks []*task
	for _, run := range runs {
		goal := exampleOf(run.Goal)
		if byGoal[goal] == nil {
			byGoal[goal] = &task{goal: goal, vector: vectorOf(goal)}
			tasks = append(tasks, byGoal[goal])
		}
		byGoal[goal].runs = append(byGoal[goal].runs, run)
	}
	for _, t := range tasks {
		t.profile(p)
	}
	slices.SortFunc(tasks, func(a, b *task) int {
		return cmp.Or(b.users-a.users, len(b.runs)-len(a.runs), cmp.Compare(a.goal, b.goal))
	})
	return tasks
}

func (t *task) profile(p *rules.Policy) {
	usual := func(calls uses, keys func(use) []string) (set rules.Set) {
		groups := calls.by(keys)
		for _, key := range rules.Names(groups) {
			if 3*len(groups[key].sessions()) >= len(t.runs) {
				set = append(set, key)
			}
		}
		return set
	}
	calls := usesOf(t.runs)
	writes := calls.where(func(u use) bool { return p.Tools[u.Tool].Access != rules.Read })
	t.users, t.tools, t.writes = countUsers(t.runs), usual(calls, toolOf), usual(writes, toolOf)
	t.places = usual(writes, func(u use) (places []string) {
		for _, id := range u.Resources {
			if !p.GoalNames(u.run.Goal, id) {
				places = append(places, u.Tool+" "+id)
			}
		}
		return places
	})
}

// cluster puts each task in the workflow of the closest example that it fits, or in a new one.
func cluster(tasks []*task) []*workflow {
	type seat struct {
		example  *task
		workflow *workflow
	}
	var (
		workflows []*workflow
		seats     []seat
		seated    index
	)
	for _, t := range tasks {
		var home *workflow
		closest := 0.0
		for position, similarity := range seated.similarities(t.vector) {
			if s := seats[position]; similarity > closest && s.workflow.fits(t, s.example, similarity) {
				home, closest = s.workflow, similarity
			}
		}
		if home == nil {
			home = &workflow{}
			workflows = append(workflows, home)
		}
		home.tasks = append(home.tasks, t)
		if len(home.writes) == 0 {
			home.writes = t.writes
		}
		if len(home.examples) < maxExamples {
			home.examples, seats = append(home.examples, t), append(seats, seat{t, home})
			seated.add(t.vector)
		}
	}
	return workflows
}

// fits never joins tasks that write with different tools: each would get the other's access.
func (w *workflow) fits(t, example *task, similarity float64) bool {
	switch {
	case similarity < likeWithSameWrites || overlap(t.tools, w.tasks[0].tools) < minOverlap:
		return false
	case !slices.Equal(t.writes, w.writes):
		return (len(t.writes) == 0 || len(w.writes) == 0) && similarity >= likeWithoutWrites
	case !slices.Equal(t.places, example.places):
		return similarity >= likeWithOtherPlaces
	}
	return true
}

// overlap is the share of two sets' items that both hold.
func overlap(a, b rules.Set) float64 {
	shared := 0
	for _, item := range a {
		if b.Has(item) {
			shared++
		}
	}
	return float64(shared) / float64(max(len(a)+len(b)-shared, 1))
}

func (w *workflow) runs() (runs []*Run) {
	for _, t := range w.tasks {
		runs = append(runs, t.runs...)
	}
	return runs
}

func (w *workflow) goals() rules.Set {
	goals := make([]string, len(w.examples))
	for i, t := range w.examples {
		goals[i] = t.goal
	}
	return rules.NewSet(goals...)
}
