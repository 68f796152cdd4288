package learning

import (
	"context"
	"errors"
	"fmt"

	"github.com/scopememory/scopememory/rules"
)

// maxScheduled is how many of the learner's branches may await review before a schedule stops adding to them.
const maxScheduled = 20

// LearnAll learns from the ledger for every team, as a schedule does, and returns
// the branches that it opened. They are the daemon's own, so any reviewer may approve them.
func (l *Learner) LearnAll(ctx context.Context, now rules.Time) (opened []string, err error) {
	main, err := l.Gate.Main.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	for _, team := range rules.Names(main.Policy.Teams) {
		result, teamErr := l.Learn(ctx, Job{Team: team, maxOpen: maxScheduled}, l.Gate.Keys.Daemon(), now)
		if teamErr != nil {
			err = errors.Join(err, fmt.Errorf("team %s: %w", team, teamErr))
		}
		for _, p := range result.Proposals {
			if p.Status == Proposed {
				opened = append(opened, p.Branch)
			}
		}
	}
	return opened, err
}
