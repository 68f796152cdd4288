// Package app opens a repository and holds the operations behind the CLI's
// commands. An [Operation] runs in this process or, while a daemon holds the
// repository, inside that daemon, with the same result.
package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/apikeys"
	"github.com/scopememory/scopememory/internal/broker"
	"github.com/scopememory/scopememory/internal/command"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/graph"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/internal/judge"
	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/internal/memory"
	"github.com/scopememory/scopememory/internal/retrieval"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// ErrBusy means that another process has the repository open.
var ErrBusy = errors.New("another smctl has the repository open")

// App is an open repository. It is safe for concurrent use.
type App struct {
	Home   Home
	Config Config
	Store  *dolt.Store
	Ledger *ledger.Writer
	Gate   *review.Gate
	Grants *grants.Service
	// Memory reads a team's records only when it is first asked for them.
	Memory *memory.Service
	// Keys, Tokens and APIKeys are nil in a clone.
	Keys    *identity.Keys
	Tokens  *identity.Tokens
	APIKeys *apikeys.Ring
	Broker  *broker.Broker
	// Upstreams and Commands are the operator's servers and programs. Outside a daemon there are none.
	Upstreams *upstream.Pool
	Commands  command.Set
	// Graph and Finder work in this process, unless a daemon gives them a server.
	Graph  *graph.Service
	Finder *retrieval.Finder
	// Judge is nil unless a daemon was given one.
	Judge *judge.Judge
	// URL is where agents reach the daemon. It is empty outside one.
	URL string
	// Log is silent outside a daemon.
	Log *slog.Logger

	lock   *flock.Flock
	mirror lazyMirror

	pinsMu sync.Mutex
	pins   pins
	// checkpointed is the ledger's last record when it was opened or last checkpointed.
	checkpointed uint64
	// ledgerFault is set if the ledger lacks what a checkpoint showed it to have.
	ledgerFault error
	// lastRecovery is the place of the last recovery from a damaged journal, or zero.
	lastRecovery atomic.Uint64
}

// Open opens the repository in a folder, or returns ErrBusy.
func Open(ctx context.Context, repo string) (*App, error) { return openHome(ctx, HomeOf(repo), false) }

// openHome opens a repository. With beside, one on a server opens although another process holds its lock.
func openHome(ctx context.Context, home Home, beside bool) (*App, error) {
	return openWith(ctx, home, opening{beside: beside})
}

// opening holds the unusual ways to open a repository.
type opening struct {
	beside  bool // although another process holds its lock
	salvage bool // although its journal is damaged
}

func openWith(ctx context.Context, home Home, how opening) (*App, error) {
	a := &App{Home: home, Broker: newBroker(), Log: slog.New(slog.DiscardHandler)}
	var err error
	if a.Config, err = a.Home.config(); err != nil {
		return nil, err
	}
	a.Upstreams = a.NewPool(nil)
	a.lock = flock.New(a.Home.Path(lockFile))
	if locked, err := a.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the repository: %w", err)
	} else if !locked && (!how.beside || a.Config.DSN == "") {
		return nil, ErrBusy
	}
	if err := a.open(ctx, how); err != nil {
		return nil, errors.Join(err, a.release())
	}
	return a, nil
}

func (a *App) open(ctx context.Context, how opening) (err error) {
	// A daemon that was killed left this behind, and its port may be anyone's by now.
	if a.lock.Locked() {
		if err := os.Remove(a.Home.Path(controlFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	a.pins.Main = a.Config.First
	if err := a.Home.read(pinsFile, &a.pins); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if a.Store, err = dolt.Open(ctx, dolt.Location{Dir: string(a.Home), DSN: a.Config.DSN, Salvage: how.salvage}); err != nil {
		return err
	}
	trust := review.Trust{First: a.Config.First}
	if trust.Key, err = a.Store.RepositoryKey(ctx, trust.First); err != nil {
		return err
	}
	if err := a.readKeys(trust); err != nil {
		return err
	}
	main, err := review.OpenMain(ctx, a.Store, trust, a.pins.Main, func(commit string) error {
		return a.pin(func(p *pins) { p.Main = commit })
	})
	if err != nil {
		return err
	}
	if a.Ledger, err = ledger.Open(ctx, a.Store); err != nil {
		return err
	}
	a.Gate = &review.Gate{Store: a.Store, Ledger: a.Ledger, Main: main, Keys: a.Keys}
	a.Grants = &grants.Service{Store: a.Store, Ledger: a.Ledger, Gate: a.Gate, Keys: a.Keys}
	a.Memory = memory.New(memoryRepository{a})
	a.Ledger.Listen(a.Memory.Observe)
	a.Graph, a.Finder = &graph.Service{Source: graphSource{a}}, &retrieval.Finder{Matcher: a.Grants.Matcher}
	a.checkpointed = a.Ledger.Head().Seq
	if a.Keys == nil {
		a.Ledger.Refuse(review.ErrClone)
		return nil
	}
	if err := a.markFormat(ctx); err != nil {
		return err
	}
	if err := a.dropLostPin(); err != nil {
		return err
	}
	if err := a.checkLedgerPin(ctx); err != nil {
		return err
	}
	return a.follow(ctx)
}

// markFormat upgrades a repository of format 1. Nothing that it holds has to be rewritten.
func (a *App) markFormat(ctx context.Context) error {
	if err := a.Home.markFormat(); err != nil {
		return err
	}
	a.Config.Format = homeFormat
	return a.Store.MarkFormat(ctx)
}

func (a *App) readKeys(trust review.Trust) error {
	var secret []byte
	err := a.Home.read(secretFile, &secret)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		a.Keys, err = identity.NewKeys(secret)
	}
	if err != nil {
		return err
	}
	if !a.Keys.Public().Equal(trust.Key) {
		return fmt.Errorf("%s is another repository's; put this one's back", a.Home.Path(secretFile))
	}
	a.Tokens = identity.NewTokens(a.Keys, trust.First)
	a.APIKeys = apikeys.NewRing(a.Keys.Derive("api keys"))
	return nil
}

// follow keeps what is held in memory in step with the ledger, whichever daemon writes it.
func (a *App) follow(ctx context.Context) error {
	if a.Store.Shared() {
		a.Ledger.Listen(func(record *proofs.Record) {
			if record.Kind() == review.MergedEvent || record.Answer != nil && record.Answer.Status == rules.RequestApproved {
				a.Gate.Main.Doubt()
			}
		})
	}
	if _, err := a.Ledger.Follow(ctx, apikeys.SubjectType, a.APIKeys.Apply); err != nil {
		return err
	}
	noteRecovery := func(record *proofs.Record) { a.lastRecovery.Store(record.Seq) }
	if _, err := a.Ledger.Follow(ctx, recoverySubject, noteRecovery); err != nil {
		return err
	}
	_, err := a.Ledger.Follow(ctx, tokenSubject, a.applyRotation)
	return err
}

func (a *App) pin(change func(*pins)) error {
	a.pinsMu.Lock()
	defer a.pinsMu.Unlock()
	change(&a.pins)
	return a.Home.write(pinsFile, a.pins)
}

// Main returns the policy in force.
func (a *App) Main(ctx context.Context) (*rules.Snapshot, error) { return a.Gate.Main.Snapshot(ctx) }

// Current is Main for whoever is about to admit a caller. It fails unless the API keys,
// token rotations and sign-outs that other daemons have recorded are known too.
func (a *App) Current(ctx context.Context) (*rules.Snapshot, error) {
	main, err := a.Main(ctx)
	if err != nil {
		return nil, err
	}
	return main, a.Ledger.Confirm(ctx)
}

// mainWithTeams is Main for a query about some teams. A misspelt team must not look like an idle one.
func (a *App) mainWithTeams(ctx context.Context, teams []string) (*rules.Snapshot, error) {
	main, err := a.Main(ctx)
	for i := 0; err == nil && i < len(teams); i++ {
		err = main.Policy.CheckTeam(teams[i])
	}
	return main, err
}

// At returns the policy at a branch or commit. For main, or "", that is the policy in force.
func (a *App) At(ctx context.Context, ref string) (*rules.Snapshot, error) {
	main, err := a.Gate.Main.Refresh(ctx)
	if err != nil || ref == "" || ref == dolt.Main {
		return main, err
	}
	commit, err := a.Store.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	snapshot, _, err := a.Store.Advance(ctx, main, commit)
	return snapshot, err
}

// Close signs a checkpoint and collects garbage, if either is due, and releases the repository.
func (a *App) Close() error {
	ctx := context.Background()
	err := a.Checkpoint(ctx)
	if _, collectErr := a.Store.Collect(ctx, CollectIdle); !errors.Is(collectErr, dolt.ErrDiskFull) { // reading still works on a full disk
		err = errors.Join(err, collectErr)
	}
	return errors.Join(err, a.release())
}

func (a *App) release() (err error) {
	if a.Ledger != nil {
		a.Ledger.Close()
	}
	if a.Store != nil {
		err = a.Store.Close()
	}
	return errors.Join(err, a.lock.Unlock())
}
