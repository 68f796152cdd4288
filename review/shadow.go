package review

import (
	"context"

	"github.com/scopememory/scopememory/replay"
)

// ShadowEvent holds a shadow's findings so far. Its subject names the branch's head, so they never outlive an edit.
const ShadowEvent = "shadow"

// ShadowSubject returns the subject under which the findings about a head are recorded.
func ShadowSubject(head string) string { return ShadowEvent + ":" + head }

// Shadows decides live calls under proposals. Only a daemon can.
type Shadows interface {
	// Start shadows a proposal that has a merged result, unless its head is shadowed already.
	Start(ctx context.Context, r *Review) error
	// Stop ends the shadow of a branch, if there is one, and records its findings.
	Stop(ctx context.Context, branch string) error
	// Findings returns those of a head that is shadowed now, or nil.
	Findings(ctx context.Context, head string) *replay.ShadowReport
}

// ShadowOf returns the latest findings about the head of a proposal, or nil if it was never shadowed.
func (g *Gate) ShadowOf(ctx context.Context, r *Review) (*replay.ShadowReport, error) {
	if r.Kind != KindProposal {
		return nil, nil
	}
	if g.Shadows != nil {
		if live := g.Shadows.Findings(ctx, r.Head); live != nil {
			return live, nil
		}
	}
	return g.RecordedShadow(ctx, r.Head)
}

// RecordedShadow returns the last findings about a head that are in the ledger, or nil.
func (g *Gate) RecordedShadow(ctx context.Context, head string) (*replay.ShadowReport, error) {
	record, err := g.Store.LastRecord(ctx, ShadowSubject(head))
	if err != nil || record == nil || record.Event == nil {
		return nil, err
	}
	findings := new(replay.ShadowReport)
	return findings, record.Event.Decode(findings)
}
