package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on remotes.
var (
	Push = define("push", (*App).push)
	Pull = define("pull", (*App).pull)
)

// remoteFile remembers the last remote that worked.
const remoteFile = "remote.json"

// TransferRequest is a push or a pull. An empty Remote means the last one. The rest is for a push.
type TransferRequest struct {
	Remote        dolt.Remote
	Branches      []string
	Force, Ledger bool
}

// Transferred is what a push, a pull or a clone did.
type Transferred struct {
	Remote dolt.Remote   `json:"remote"`
	First  string        `json:"first"`
	Moves  []review.Move `json:"moves"`
	// Ledger is set if the ledger travelled too.
	Ledger bool `json:"ledger"`
}

func (a *App) push(ctx context.Context, _ *Call, r TransferRequest) (Transferred, error) {
	if r.Ledger && a.Keys == nil {
		return Transferred{}, review.ErrClone
	}
	return a.transfer(ctx, r.Remote, func(t *dolt.Transfer, result *Transferred) error {
		result.Ledger = r.Ledger
		return a.send(ctx, t, r.Ledger, func(e *review.Exchange) (err error) {
			result.Moves, err = e.Push(ctx, r.Branches, r.Force)
			return err
		})
	})
}

// send pushes the policy and then, if asked, the ledger as it stood before, so that the remote has every commit that it cites.
func (a *App) send(ctx context.Context, t *dolt.Transfer, ledger bool, policy func(*review.Exchange) error) error {
	if ledger {
		if err := errors.Join(a.Checkpoint(ctx), a.Store.CommitLedger(ctx)); err != nil {
			return err
		}
	}
	if err := a.Gate.Exchange(ctx, t, policy); err != nil || !ledger {
		return err
	}
	return t.PushLedger()
}

func (a *App) pull(ctx context.Context, _ *Call, r TransferRequest) (Transferred, error) {
	return a.transfer(ctx, r.Remote, func(t *dolt.Transfer, result *Transferred) error {
		err := a.Gate.Exchange(ctx, t, func(e *review.Exchange) (err error) {
			result.Moves, err = e.Pull(ctx)
			return err
		})
		if err != nil || a.Keys != nil { // the repository with the key writes its own ledger
			return err
		}
		result.Ledger, err = t.PullLedger()
		return err
	})
}

func (a *App) transfer(ctx context.Context, remote dolt.Remote, job func(*dolt.Transfer, *Transferred) error) (result Transferred, err error) {
	if remote == "" {
		if err := a.Home.read(remoteFile, &remote); errors.Is(err, fs.ErrNotExist) {
			return result, errors.New("name a remote: a folder, or a git repository's address")
		} else if err != nil {
			return result, err
		}
	}
	result = Transferred{Remote: remote, First: a.Config.First}
	a.Store.ForgetRemotes(ctx)
	if err := a.Store.Transfer(ctx, remote, func(t *dolt.Transfer) error { return job(t, &result) }); err != nil {
		return result, err
	}
	return result, a.Home.write(remoteFile, remote)
}

// Clone makes a repository without the private key from a remote whose main
// verifies back to a first commit. If that is empty, the remote's own is trusted.
// If anything fails, nothing is left.
func Clone(ctx context.Context, repo string, remote dolt.Remote, first string) (result Transferred, err error) {
	err = Establish(repo, func(draft Home) error {
		store, err := dolt.Open(ctx, dolt.Location{Dir: string(draft)})
		if err != nil {
			return err
		}
		var found string
		err = store.Transfer(ctx, remote, func(t *dolt.Transfer) (err error) {
			found, err = t.Clone()
			return err
		})
		if err = errors.Join(err, store.Close()); err != nil {
			return err
		}
		if first != "" && found != first {
			return rules.Refusef("the remote holds another repository: its first commit is %s, not %.40s", found, first)
		}
		if err := draft.write(configFile, Config{Format: homeFormat, First: found}); err != nil {
			return err
		}
		a, err := openHome(ctx, draft, false)
		if err != nil {
			return fmt.Errorf("the remote holds no repository that can be read: %w", err)
		}
		result, err = a.pull(ctx, nil, TransferRequest{Remote: remote})
		return errors.Join(err, a.Close())
	})
	return result, err
}
