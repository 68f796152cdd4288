package learning

import (
	"context"
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// maxPrompts bounds the prompts that one daemon takes from a session and its descendants.
const maxPrompts = 1000

// Prompts takes the prompts that hosts report. The ledger, which is for ever, gets only the fact that
// one came. The text goes to the forecast, if there is one, and stays in this process's memory.
type Prompts struct {
	grants *grants.Service
	counts *lru.Cache[string, *atomic.Int32] // by root session
	// heard is nil unless a forecast listens.
	heard chan prompt
}

type prompt struct{ session, text string }

// promptMark is all that the ledger keeps of a prompt.
type promptMark struct {
	Session string `json:"session"`
}

// NewPrompts returns the taker of one daemon's prompts.
func NewPrompts(service *grants.Service) (*Prompts, error) {
	counts, err := lru.New[string, *atomic.Int32](maxSessions)
	return &Prompts{grants: service, counts: counts}, err
}

// Report starts a new task in a session.
func (p *Prompts) Report(ctx context.Context, session, text string) error {
	if strings.TrimSpace(text) == "" || len(text) > client.MaxPromptBytes {
		return rules.Invalidf(`"text" holds 1 to %d bytes; send the start of a longer prompt`, client.MaxPromptBytes)
	}
	if err := p.grants.View(ctx, session, (*grants.SessionState).Active); err != nil {
		return err
	}
	root, fresh := rules.RootOf(session), new(atomic.Int32)
	count, known, _ := p.counts.PeekOrAdd(root, fresh)
	if !known {
		count = fresh
	}
	if count.Add(1) > maxPrompts {
		return rules.Refusef("a session may report %d prompts", maxPrompts)
	}
	if err := p.grants.Ledger.Record(ctx, root, recipes.PromptEvent, promptMark{Session: session}); err != nil {
		return err
	}
	select {
	case p.heard <- prompt{session: session, text: secrets.Redact(text)}:
	default: // no decision depends on a forecast
	}
	return nil
}
