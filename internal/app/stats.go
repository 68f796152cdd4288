package app

import (
	"cmp"
	"context"
	"time"

	"github.com/scopememory/scopememory/internal/learning"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// Stats says how well recipes served their sessions.
var Stats = define("stats", (*App).stats)

// StatsRequest picks sessions. Its zero value picks all within learning.DefaultWindow.
type StatsRequest struct {
	Teams  []string
	Recipe string
	Since  rules.Duration
}

// stats reads every record of the sessions that it picks.
func (a *App) stats(ctx context.Context, _ *Call, r StatsRequest) (recipes.Stats, error) {
	main, err := a.mainWithTeams(ctx, r.Teams)
	if err != nil {
		return recipes.Stats{}, err
	}
	now, tally := rules.TimeOf(time.Now()), recipes.NewTally(main.Policy)
	filter := proofs.SessionFilter{Teams: r.Teams, Recipe: r.Recipe, Since: now.Add(-cmp.Or(r.Since, learning.DefaultWindow))}
	err = learning.Runs(ctx, a.Store, filter, now, tally.Add)
	return tally.Stats(), err
}
