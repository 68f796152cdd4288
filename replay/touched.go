package replay

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// recordsPerIndexedTree is about how many records a scan reads in the time that one tree takes to read by subject.
const recordsPerIndexedTree = 200

// touchedTrees lists, from the index of sessions, the trees that the change can touch.
// It reports false where a scan is quicker, or is needed to count a selection's calls.
func (w *whatIf) touchedTrees(ctx context.Context, through uint64) (subjects []string, listed bool, err error) {
	if o := &w.options; o.Coverage || o.Filter != (Filter{}) || o.Shard != (Shard{}) || w.touchesEveryCall() || len(w.touchedTools) > 0 {
		return nil, false, nil
	}
	var filter proofs.SessionFilter
	if len(w.users) == 0 {
		filter.Teams = rules.NewSet(slices.Concat(rules.Names(w.teams), rules.Names(w.recipeTeams), rules.Names(w.credentialTeams))...)
		if len(filter.Teams) == 0 {
			return nil, true, nil
		}
	}
	err = w.history.Sessions(ctx, filter, func(row proofs.SessionRow) error {
		was, is := w.bind(&rules.Session{
			User: row.User, Team: row.Team, Agents: []string{row.Agent}, Goal: row.Goal, Recipe: row.Recipe, RecipeNamed: row.RecipeNamed, Started: row.Started,
		})
		if row.Seq <= through && w.touches(&was, &is) {
			subjects = append(subjects, row.ID)
		}
		if len(subjects) > max(treesPerRead, int(through/recordsPerIndexedTree)) {
			return errStopped
		}
		return nil
	})
	if errors.Is(err, errStopped) {
		return nil, false, nil
	}
	return subjects, err == nil, err
}

// readTrees replays some trees, each lane reading its share by subject.
func (w *whatIf) readTrees(ctx context.Context, lanes []*lane[twin], subjects []string) error {
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	done, share := 0, len(subjects)/len(lanes)+1
	for i, l := range lanes {
		group.Go(func() error {
			for chunk := range slices.Chunk(subjects[min(i*share, len(subjects)):min((i+1)*share, len(subjects))], treesPerRead) {
				for _, subject := range chunk {
					l.late[subject] = 1
				}
				if err := l.catchUp(ctx); err != nil {
					return err
				}
				clear(l.finished)
				mu.Lock()
				done += len(chunk)
				w.options.Progress(done, len(subjects))
				mu.Unlock()
			}
			return nil
		})
	}
	return group.Wait()
}
