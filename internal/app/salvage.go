package app

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

const (
	recoverySubject = "recovery"
	recoveryEvent   = "journal_recovered"
	salvageCommand  = "smctl salvage"
)

// Recovery is the record of a damaged journal, and of what was withdrawn because of it.
type Recovery struct {
	dolt.JournalDamage
	At rules.Time `json:"at"`
	// Folder, inside the repository's data folder, holds the damaged files.
	Folder        string `json:"folder"`
	EndedSessions int    `json:"ended_sessions"`
	RevokedKeys   int    `json:"revoked_keys"`
}

// Salvage makes a repository with a damaged journal usable again. Nobody knows what the lost records spent
// or revoked, so it withdraws all that they might have: sessions, API keys, the token key and sign-ins.
// It returns nil, and changes nothing, if the journal is not damaged.
func Salvage(ctx context.Context, repo string) (*Recovery, error) {
	a, err := openWith(ctx, HomeOf(repo), opening{salvage: true})
	if err != nil {
		return nil, err
	}
	var recovery *Recovery
	if damage := a.Store.Salvaged(); damage != nil {
		recovery, err = a.withdrawEverything(ctx, damage)
	}
	return recovery, errors.Join(err, a.Close())
}

func (a *App) withdrawEverything(ctx context.Context, damage *dolt.JournalDamage) (*Recovery, error) {
	if a.Keys == nil {
		return nil, review.ErrClone
	}
	now := time.Now()
	recovery := &Recovery{JournalDamage: *damage, At: rules.TimeOf(now), Folder: "damaged-journal-" + now.UTC().Format("20060102-150405.000")}
	var err error
	if recovery.EndedSessions, err = a.endLiveSessions(ctx); err != nil {
		return nil, err
	}
	if recovery.RevokedKeys, err = a.revokeEveryKey(ctx, salvageCommand); err != nil {
		return nil, err
	}
	generation := a.Tokens.Rotation().Generation + 1
	rotation := identity.Rotation{Generation: generation, Oldest: generation, By: salvageCommand}
	if err := a.Ledger.Record(ctx, tokenSubject+":signing", rotationEvent, rotation); err != nil {
		return nil, err
	}
	if err := a.Ledger.Record(ctx, recoverySubject+":journal", recoveryEvent, recovery); err != nil {
		return nil, err
	}
	if err := a.Checkpoint(ctx); err != nil {
		return nil, err
	}
	return recovery, a.Store.FinishSalvage(recovery.Folder)
}

// dropLostPin forgets a checkpoint whose records were lost with the journal. It would keep the ledger from being written.
func (a *App) dropLostPin() error {
	if a.Store.Salvaged() == nil || a.pins.Checkpoint == "" {
		return nil
	}
	pinned, err := proofs.OpenCheckpoint(a.pins.Checkpoint, a.Keys.Public())
	if err != nil || pinned.Seq <= a.Ledger.Head().Seq {
		return err
	}
	return a.pin(func(p *pins) { p.Checkpoint = "" })
}

// recoveries returns every recovery in the ledger, oldest first.
func (a *App) recoveries(ctx context.Context) ([]Recovery, error) {
	records, err := a.Store.Events(ctx, recoverySubject)
	if err != nil {
		return nil, err
	}
	var all []Recovery
	for _, record := range records {
		var recovery Recovery
		if err := record.Event.Decode(&recovery); err != nil {
			return nil, err
		}
		all = append(all, recovery)
	}
	return all, nil
}

// sealPurpose changes with each recovery, since a lost record may have spent a link or ended a sign-in.
func (a *App) sealPurpose(purpose string) string {
	if last := a.lastRecovery.Load(); last > 0 {
		return purpose + " after record " + strconv.FormatUint(last, 10)
	}
	return purpose
}
