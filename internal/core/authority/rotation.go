package authority

import (
	"context"

	"github.com/scopememory/scopememory/proofs"
)

const (
	tokenSubject  = "token"
	rotationEvent = "token_rotation"
)

// RotateTokens brings in a new signing key. With revokeOld, earlier keys' tokens stop working at once.
func (a *Authority) RotateTokens(ctx context.Context, by string, revokeOld bool) (Rotation, error) {
	if err := a.Repo.Ledger.Sync(ctx); err != nil {
		return Rotation{}, err
	}
	previous := a.Tokens.Rotation()
	rotation := Rotation{Generation: previous.Generation + 1, Oldest: previous.Generation, By: by}
	if revokeOld {
		rotation.Oldest = rotation.Generation
	}
	return rotation, a.Repo.Ledger.Record(ctx, tokenSubject+":signing", rotationEvent, rotation)
}

func (a *Authority) applyRotation(record *proofs.Record) {
	var rotation Rotation
	if record.Kind() == rotationEvent && record.Event.Decode(&rotation) == nil {
		a.Tokens.Rotate(rotation)
	}
}
