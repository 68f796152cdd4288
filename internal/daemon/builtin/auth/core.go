// Package auth joins the gateway to the grants service: it is the gateway's
// [gateway.Core], and its auth.* tools. Those tools ask, wait and explain. None
// of them can cause a grant.
package auth

import (
	"context"
	"errors"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/mcp/gateway"
	"github.com/scopememory/scopememory/rules"
)

// Core decides the gateway's calls with the grants service.
type Core struct{ Grants *grants.Service }

// Snapshot returns main.
func (c Core) Snapshot(ctx context.Context) (*rules.Snapshot, error) {
	return c.Grants.Gate.Main.Snapshot(ctx)
}

// View shows read a session's tree.
func (c Core) View(ctx context.Context, session string, read func(*rules.Snapshot, *rules.Tree, rules.Time)) error {
	return c.Grants.View(ctx, session, func(current *grants.SessionState) error {
		read(current.Snapshot, current.State.Tree, current.Now)
		return nil
	})
}

// Peek decides without recording.
func (c Core) Peek(ctx context.Context, session string, call gateway.Call) (*gateway.Decision, error) {
	return decisionOf(c.Grants.Peek(ctx, session, attemptOf(call)))
}

// Authorize decides, records and spends.
func (c Core) Authorize(ctx context.Context, session string, call gateway.Call) (*gateway.Decision, error) {
	return decisionOf(c.Grants.Authorize(ctx, session, attemptOf(call)))
}

// Preflight asks for the recipe's human steps.
func (c Core) Preflight(ctx context.Context, session string) error {
	_, err := c.Grants.Preflight(ctx, session)
	return err
}

func attemptOf(call gateway.Call) grants.Attempt {
	return grants.Attempt{Tool: call.Tool, Arguments: call.Arguments, ToolChanged: call.ToolChanged}
}

func decisionOf(result grants.Result, err error) (*gateway.Decision, error) {
	switch {
	case errors.Is(err, grants.ErrFlood):
		return nil, rules.Refusef("%w", grants.ErrFlood)
	case errors.Is(err, dolt.ErrDiskFull):
		return nil, rules.Refusef("the daemon's disk is full, so nothing can be recorded and nothing may run; tell the user")
	case err != nil:
		return nil, err
	}
	decision := &gateway.Decision{
		Outcome: result.Outcome, Reasons: result.Reasons, Proof: result.Proof,
		Resources: result.Resources, Use: result.Use, Snapshot: result.Snapshot,
	}
	if !result.Outcome.Runs() {
		decision.Summary = result.Summary()
	}
	if result.Request != nil {
		decision.Request = result.Request.ID
	}
	return decision, nil
}
