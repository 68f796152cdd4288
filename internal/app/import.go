package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/internal/traces"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// Import decides recorded sessions into history.
var Import = defineSigned("import", (*App).importSessions)

// importBatch is how many sessions share a transaction. Live calls wait for one batch at most.
const importBatch = 100

// ImportRequest names recorded sessions, and whose they are to be.
type ImportRequest struct {
	Files               []File
	Server, Team, Agent string
	// User defaults to the holder of the key if they are in the team, and else to its first member.
	User string
}

// Imported counts what an import added.
type Imported struct {
	Sessions  int                   `json:"sessions"`
	Decisions int                   `json:"decisions"`
	Outcomes  map[rules.Outcome]int `json:"outcomes"`
	User      string                `json:"user"`
	// UnknownTools counts the calls to tools that main does not have.
	UnknownTools int `json:"unknown_tools"`
}

func (a *App) importSessions(ctx context.Context, call *Call, r ImportRequest) (Imported, error) {
	main, err := a.Main(ctx)
	if a.Keys == nil {
		err = review.ErrClone
	}
	if err != nil {
		return Imported{}, err
	}
	delegation := rules.Delegation{User: r.User, Team: r.Team, Agent: r.Agent, Goal: "import"}
	if delegation.User == "" {
		if delegation.User, err = importingUser(main.Policy, call.Actor, r.Team); err != nil {
			return Imported{}, err
		}
	}
	if err := delegation.Check(main.Policy, rules.TimeOf(time.Now())); err != nil {
		return Imported{}, err
	}
	result := Imported{User: delegation.User, Outcomes: map[rules.Outcome]int{}}
	// Everything is read first, so that a bad line leaves the ledger as it was.
	recordings, err := readRecordings(r, main.Policy, &result)
	if err != nil {
		return Imported{}, err
	}
	for batch := range slices.Chunk(recordings, importBatch) {
		outcomes, err := a.Grants.Import(ctx, delegation, batch)
		if err != nil {
			return Imported{}, fmt.Errorf("after the first %d sessions: %w", result.Sessions, err)
		}
		for outcome, count := range outcomes {
			result.Outcomes[outcome] += count
			result.Decisions += count
		}
		result.Sessions += len(batch)
		call.Progress(result.Sessions, len(recordings))
	}
	return result, nil
}

func importingUser(policy *rules.Policy, actor identity.Actor, team string) (string, error) {
	user, err := actor.Identify(policy)
	if err != nil && !errors.Is(err, identity.ErrNoKey) {
		return "", err
	}
	for _, candidate := range append([]string{user}, rules.Names(policy.Users)...) {
		if policy.Active(candidate) && policy.Users[candidate].Teams.Has(team) {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("team %q is unknown or has no active member; name another with --team", team)
}

func readRecordings(r ImportRequest, policy *rules.Policy, result *Imported) (recordings []grants.Recording, err error) {
	for _, file := range r.Files {
		err := traces.Read(file.Name, bytes.NewReader(file.Data), func(session traces.Session) error {
			recording := grants.Recording{Goal: session.Goal}
			for _, call := range session.Calls {
				tool := call.ToolID(r.Server)
				if _, known := policy.Tools[tool]; !known {
					result.UnknownTools++
				}
				recording.Calls = append(recording.Calls, grants.Attempt{Tool: tool, Arguments: call.Arguments})
			}
			recordings = append(recordings, recording)
			return session.CheckServer(r.Server)
		})
		if err != nil {
			return nil, err
		}
	}
	if len(recordings) == 0 {
		return nil, errors.New("the input holds no sessions; check that its export finished")
	}
	return recordings, nil
}
