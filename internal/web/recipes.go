package web

import (
	"context"
	"slices"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

const (
	recipesPerPage = 20
	revisionsShown = 30
)

var recipesPage, recipePage = page("recipes.html"), page("recipe.html")

type namedRecipe struct {
	Name string
	rules.Recipe
}

// Lapsed reports whether the recipe has stopped granting.
func (r namedRecipe) Lapsed() bool { return r.Expired(now()) }

// Automatic counts the steps that need no person.
func (r namedRecipe) Automatic() (count int) {
	for _, step := range r.Steps {
		if step.Approval == rules.Auto {
			count++
		}
	}
	return count
}

func (v *Visit) recipes() error {
	teams, err := v.chosenTeams()
	if err != nil {
		return err
	}
	words, all := searchWords(v.Field("q")), v.Main.Policy.Recipes
	names, sorted := v.console.recipeNames.Get(v.Main.Engine)
	if !sorted {
		names = rules.Names(all)
		v.console.recipeNames.Add(v.Main.Engine, names)
	}
	if teams != nil || len(words) > 0 {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			recipe := all[name]
			return teams != nil && !slices.Contains(teams, recipe.Team) || !holdsAll(words, recipeText(name, &recipe)...)
		})
	}
	view := struct {
		Rows        []namedRecipe
		Total, Next int
	}{Total: len(names)}
	if names, view.Next, err = pageOf(v, names, recipesPerPage); err != nil {
		return err
	}
	for _, name := range names {
		view.Rows = append(view.Rows, namedRecipe{name, all[name]})
	}
	return v.Render(recipesPage, "Recipes", view)
}

func recipeText(name string, recipe *rules.Recipe) []string {
	texts := append([]string{name, recipe.Description}, recipe.Goals...)
	for _, step := range recipe.Steps {
		texts = append(append(texts, step.Tool), step.Resources...)
	}
	return texts
}

type historyKey struct {
	recipe string
	main   *rules.Engine
}

// recipeHistory holds the latest commits that changed a recipe, newest first.
type recipeHistory struct {
	Revisions []revision
	Omitted   int
}

type revision struct {
	review.Entry
	Added, Removed []rules.Step
}

// Blame returns the commit that gave a step its present form, or nil if that is older than those shown.
func (h recipeHistory) Blame(step rules.Step) *revision {
	if i := slices.IndexFunc(h.Revisions, func(r revision) bool { return hasStep(r.Added, step) }); i >= 0 {
		return &h.Revisions[i]
	}
	return nil
}

func hasStep(steps []rules.Step, step rules.Step) bool {
	return slices.ContainsFunc(steps, func(other rules.Step) bool { return rules.SameStep(other, step) })
}

func stepsNotIn(others, steps []rules.Step) []rules.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step rules.Step) bool { return hasStep(others, step) })
}

func (v *Visit) recipe() error {
	name := v.Request.PathValue("name")
	recipe, found := v.Main.Policy.Recipes[name]
	if !found || !v.seesTeam(recipe.Team) {
		return errHidden
	}
	history, err := v.console.histories.get(v, historyKey{name, v.Main.Engine}, nil, func(ctx context.Context) (recipeHistory, error) {
		return historyOf(ctx, v.app, name)
	})
	if err != nil {
		return err
	}
	return v.Render(recipePage, "Recipe "+name, struct {
		namedRecipe
		History finding[recipeHistory]
	}{namedRecipe{name, recipe}, history})
}

func historyOf(ctx context.Context, a *app.App, name string) (recipeHistory, error) {
	commits, err := a.Gate.Blame(ctx, "recipes/"+name)
	versions := make([][]rules.Step, revisionsShown+1)
	for i := range min(len(commits), len(versions)) {
		snapshot, err := a.Store.Snapshot(ctx, commits[i].Commit)
		if err != nil {
			return recipeHistory{}, err
		}
		versions[i] = snapshot.Policy.Recipes[name].Steps
	}
	history := recipeHistory{Omitted: max(len(commits)-revisionsShown, 0)}
	for i := range min(len(commits), revisionsShown) {
		history.Revisions = append(history.Revisions, revision{commits[i].Entry, stepsNotIn(versions[i+1], versions[i]), stepsNotIn(versions[i], versions[i+1])})
	}
	return history, err
}
