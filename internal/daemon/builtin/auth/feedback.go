package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/internal/advice/learning"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// maxFeedback bounds the reports of one session tree.
const maxFeedback = 10

type receipt struct {
	Recorded bool `json:"recorded"`
}

func (t tools) feedback(ctx context.Context, session *rules.Session, report learning.Report) (receipt, error) {
	switch {
	case !slices.Contains([]string{"completed", "partial", "failed"}, report.Outcome):
		return receipt{}, errors.New(`"outcome" is completed, partial or failed`)
	case len(report.Comment) > grants.MaxNoteBytes:
		return receipt{}, fmt.Errorf("the comment is over %d bytes; shorten it", grants.MaxNoteBytes)
	}
	report.Missing = rules.NewSet(report.Missing...)
	report.Unneeded = rules.NewSet(report.Unneeded...)
	report.Comment = secrets.Redact(report.Comment)
	err := t.grants.View(ctx, session.ID, func(current *grants.SessionState) error {
		for _, id := range slices.Concat(report.Missing, report.Unneeded) {
			if _, known := current.Policy.Tools[id]; !known {
				return fmt.Errorf("%.100q is not the id of a tool in the catalogue; mention it in the comment instead", id)
			}
		}
		return current.Active()
	})
	if err != nil {
		return receipt{}, err
	}
	subject := learning.FeedbackEvent + ":" + rules.RootOf(session.ID)
	err = t.grants.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		earlier, err := tx.Events(subject)
		if err != nil {
			return err
		}
		if len(earlier) >= maxFeedback {
			return rules.Refusef("a session may give feedback %d times", maxFeedback)
		}
		return tx.Record(subject, learning.FeedbackEvent,
			learning.Feedback{Session: session.ID, Team: session.Team, Recipe: session.Recipe, Report: report})
	})
	return receipt{Recorded: err == nil}, err
}
