package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// maxTeamBytes bounds the events of one team, all of which a daemon holds in memory.
const maxTeamBytes = 1 << 30

var (
	// ErrNotFound is also the answer for another team's items.
	ErrNotFound = errors.New("not found")
	// ErrInvalidQuery marks a search or a playbook that is not narrowed as it must be.
	ErrInvalidQuery = errors.New("invalid query")
)

func notFound(what, id string) error { return fmt.Errorf("%s %.64q: %w", what, id, ErrNotFound) }

// Repository is what memory needs of the repository that it lives in.
type Repository interface {
	// Main returns the policy in force.
	Main(ctx context.Context) (*rules.Snapshot, error)
	// Record stores the event that a function makes from the ledger's time. It may call that more than once.
	Record(ctx context.Context, subject, eventType string, data func(now rules.Time) any) error
	// Records returns the stored records of a subject, in order.
	Records(ctx context.Context, subject string) ([]*proofs.Record, error)
	// CatchUp returns once [Service.Observe] has seen all that other daemons have stored.
	CatchUp(ctx context.Context) error
	// RecipeOf returns the recipe of one of a team's sessions, or "".
	RecipeOf(ctx context.Context, team, session string) string
	// HoldsSecret reports whether a text holds a credential.
	HoldsSecret(text string) bool
}

// Service is the memory of all teams. It is safe for concurrent use.
type Service struct {
	repo Repository

	mu    sync.Mutex // guards the map and each backlog; the ledger's writer takes it, so it is held only briefly
	teams map[string]*follower
}

// follower keeps one team's memory in step with the ledger.
type follower struct {
	backlog []*proofs.Record

	mu     sync.RWMutex
	loaded bool
	fault  error
	team
}

// New reads nothing yet. Each new record of the ledger must go to [Service.Observe].
func New(repo Repository) *Service { return &Service{repo: repo, teams: map[string]*follower{}} }

// Observe only queues a record. It is indexed by the next caller who needs that team.
func (s *Service) Observe(record *proofs.Record) {
	if name, isMemory := strings.CutPrefix(record.Subject, subjectPrefix); isMemory {
		s.mu.Lock()
		defer s.mu.Unlock()
		if f := s.teams[name]; f != nil {
			f.backlog = append(f.backlog, record)
		}
	}
}

func (s *Service) follower(name string) *follower {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.teams[name] == nil {
		s.teams[name] = &follower{team: team{name: name, playbooks: map[string]*Playbook{}}}
	}
	return s.teams[name]
}

// Load indexes a team's memory ahead of its first caller.
func (s *Service) Load(ctx context.Context, team string) error {
	return s.advance(ctx, s.follower(team))
}

// advance loads a team if need be, and applies its backlog. The backlog starts
// before the load does, so no record falls between them.
func (s *Service) advance(ctx context.Context, f *follower) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var records []*proofs.Record
	if !f.loaded {
		// One caller who gives up should not make the next start again.
		if records, err = s.repo.Records(context.WithoutCancel(ctx), subjectPrefix+f.name); err != nil {
			return err
		}
		f.loaded = true
	}
	s.mu.Lock()
	records, f.backlog = append(records, f.backlog...), nil
	s.mu.Unlock()
	for i := 0; f.fault == nil && i < len(records); i++ {
		f.fault, records[i] = f.apply(records[i]), nil
	}
	return f.fault
}

// read shows a function a team's memory, with all that was stored before the call.
// What it returns must share nothing that later events change.
func read[Result any](ctx context.Context, s *Service, name string, look func(*team) (Result, error)) (none Result, err error) {
	if err := s.repo.CatchUp(ctx); err != nil {
		return none, err
	}
	f := s.follower(name)
	f.mu.RLock()
	s.mu.Lock()
	behind := !f.loaded || f.fault != nil || len(f.backlog) > 0
	s.mu.Unlock()
	if behind {
		f.mu.RUnlock()
		if err := s.advance(ctx, f); err != nil {
			return none, err
		}
		f.mu.RLock()
	}
	defer f.mu.RUnlock()
	return look(&f.team)
}

// record stores an event of the actor's team. A team that is full can still invalidate.
func (s *Service) record(ctx context.Context, actor Actor, build func(now rules.Time) event) error {
	_, err := read(ctx, s, actor.Team, func(t *team) (none struct{}, err error) {
		if t.bytes > maxTeamBytes && build(0).Ending == nil {
			err = rules.Refusef("the memory of team %s has reached its limit of %d MiB", t.name, maxTeamBytes>>20)
		}
		return none, err
	})
	if err != nil {
		return err
	}
	return s.repo.Record(ctx, subjectPrefix+actor.Team, eventType, func(now rules.Time) any {
		e := build(now)
		e.Version = formatVersion
		return e
	})
}

func (a Actor) stamp(id string, now rules.Time) Stamp {
	return Stamp{ID: id, Team: a.Team, Author: a.Author, RecordedAt: now}
}
