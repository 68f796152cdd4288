package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// FeedbackEvent is the type of the ledger's events that hold [Feedback], and of their subjects.
const FeedbackEvent = "feedback"

// maxFeedback bounds the reports of one session tree.
const maxFeedback = 10

// Report is an agent's own account of how its access fitted the goal. It is untrusted.
type Report struct {
	Outcome  string    `json:"outcome"`
	Missing  rules.Set `json:"missing_tools,omitempty"`
	Unneeded rules.Set `json:"unneeded_tools,omitempty"`
	Comment  string    `json:"comment,omitzero"`
}

// Feedback is a report, with where it came from.
type Feedback struct {
	Session string `json:"session"`
	Team    string `json:"team"`
	Recipe  string `json:"recipe,omitzero"`
	Report
}

type receipt struct {
	Recorded bool `json:"recorded"`
}

func (t tools) feedback(ctx context.Context, session *rules.Session, report Report) (receipt, error) {
	switch {
	case !slices.Contains([]string{"completed", "partial", "failed"}, report.Outcome):
		return receipt{}, errors.New(`"outcome" is completed, partial or failed`)
	case len(report.Comment) > grants.MaxNoteBytes:
		return receipt{}, fmt.Errorf("the comment is over %d bytes; shorten it", grants.MaxNoteBytes)
	}
	report.Missing, report.Unneeded, report.Comment = rules.NewSet(report.Missing...), rules.NewSet(report.Unneeded...), secrets.Redact(report.Comment)
	err := t.grants.View(ctx, session.ID, func(scene *grants.Scene) error {
		for _, id := range slices.Concat(report.Missing, report.Unneeded) {
			if _, known := scene.Policy.Tools[id]; !known {
				return fmt.Errorf("%.100q is not the id of a tool in the catalogue; mention it in the comment instead", id)
			}
		}
		return scene.Active()
	})
	if err != nil {
		return receipt{}, err
	}
	subject := FeedbackEvent + ":" + rules.RootOf(session.ID)
	err = t.grants.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		earlier, err := tx.Events(subject)
		if err != nil {
			return err
		}
		if len(earlier) >= maxFeedback {
			return rules.Refusef("a session may give feedback %d times", maxFeedback)
		}
		return tx.Record(subject, FeedbackEvent, Feedback{session.ID, session.Team, session.Recipe, report})
	})
	return receipt{Recorded: err == nil}, err
}
