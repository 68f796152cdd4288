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

// listedTrees lists, from the index of sessions, the trees that a replay needs: a team's, or those that the
// change can touch. It reports false where a scan is quicker, or is needed to count calls.
func (w *whatIf) listedTrees(ctx context.Context, through uint64) (trees []proofs.SessionRow, listed bool, err error) {
	var filter proofs.SessionFilter
	o, needed := &w.options, w.touchesRoot
	switch {
	case w.shared != nil:
		return nil, false, nil
	case o.Filter.Team != "":
		filter.Teams, needed = []string{o.Filter.Team}, func(row *proofs.SessionRow) bool { return o.Shard.holds([]byte(row.ID)) }
	case o.Coverage || o.Filter != (Filter{}) || o.Shard != (Shard{}) || w.touchesEveryCall() || len(w.touchedTools) > 0:
		return nil, false, nil
	case len(w.users) == 0:
		filter.Teams = rules.NewSet(slices.Concat(
			rules.Names(w.teams), rules.Names(w.recipeTeams), rules.Names(w.credentialTeams), rules.Names(w.observingTeams))...)
		if len(filter.Teams) == 0 {
			return nil, true, nil
		}
	}
	err = w.history.Sessions(ctx, filter, func(row proofs.SessionRow) error {
		if row.Seq <= through && needed(&row) {
			trees = append(trees, row)
		}
		if len(trees) > max(treesPerRead, int(through/recordsPerIndexedTree)) {
			return errStopped
		}
		return nil
	})
	if errors.Is(err, errStopped) {
		return nil, false, nil
	}
	return trees, err == nil, err
}

func (w *whatIf) touchesRoot(row *proofs.SessionRow) bool {
	was, is := w.bind(&rules.Session{
		User:        row.User,
		Team:        row.Team,
		Agents:      []string{row.Agent},
		Goal:        row.Goal,
		Recipe:      row.Recipe,
		RecipeNamed: row.RecipeNamed,
		Started:     row.Started,
	})
	return w.touches(&was, &is)
}

// readTrees replays some trees, each lane reading its share by subject.
func (w *whatIf) readTrees(ctx context.Context, lanes []*lane[treePair], trees []proofs.SessionRow) error {
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	done, share := 0, len(trees)/len(lanes)+1
	for i, l := range lanes {
		group.Go(func() error {
			for chunk := range slices.Chunk(trees[min(i*share, len(trees)):min((i+1)*share, len(trees))], treesPerRead) {
				for _, tree := range chunk {
					l.late[tree.ID] = tree.Seq
				}
				if err := l.catchUp(ctx); err != nil {
					return err
				}
				clear(l.finished)
				mu.Lock()
				done += len(chunk)
				w.options.Progress(done, len(trees))
				mu.Unlock()
			}
			return nil
		})
	}
	return group.Wait()
}
