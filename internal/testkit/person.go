package testkit

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/audit"
	"github.com/scopememory/scopememory/internal/ops/local"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// Keyring opens keys/<user>.
func (w *World) Keyring(user string) *identity.Keyring {
	return identity.NewKeyring(true, Must(identity.ReadKey(w.Path("keys", user), nil)))
}

// Client is a user's way to the repository, as smctl has it: through a daemon, if one runs.
func (w *World) Client(user string) *local.Client {
	return &local.Client{
		Repo:       w.Dir,
		Keyring:    func() (*identity.Keyring, error) { return w.Keyring(user), nil },
		PublicKeys: func() []ssh.PublicKey { return w.Keyring(user).Keys },
	}
}

// Person runs operations as a user, and fails the test unless each ends as expected.
// The common operations are methods, and [Do] runs any other.
type Person struct {
	world *World
	user  string
	// refusal is part of the expected refusal, and empty if success is expected.
	refusal string
}

// As returns a user whose operations must succeed.
func (w *World) As(user string) Person { return Person{world: w, user: user} }

// Refused returns a user whose operations must be refused, with a message that holds some text.
func (w *World) Refused(want, user string) Person { return Person{world: w, user: user, refusal: want} }

// Do runs an operation, and returns its result.
func Do[Request, Result any](p Person, operation ops.Operation[Request, Result], request Request) Document {
	p.world.T.Helper()
	result, err := operation.Do(p.context(), p.client(), request)
	return p.expect(result, err)
}

func (p Person) context() context.Context { return p.world.T.Context() }

func (p Person) client() *local.Client { return p.world.Client(p.user) }

func (p Person) expect(result any, err error) Document {
	t := p.world.T
	t.Helper()
	switch {
	case p.refusal == "" && err != nil:
		t.Fatalf("%s: %v", p.user, err)
	case p.refusal != "" && (!errors.Is(err, rules.ErrRefused) || !strings.Contains(err.Error(), p.refusal)):
		t.Fatalf("%s: got %v, want a refusal with %q", p.user, err, p.refusal)
	case err != nil:
		return nil
	}
	return Must(json.Marshal(result, json.Deterministic(true)))
}

// Answer approves a branch. A merge that was asked for and is blocked counts as a refusal.
func (p Person) Answer(request reviewing.ApproveRequest) Document {
	p.world.T.Helper()
	approved, err := reviewing.Approve.Do(p.context(), p.client(), request)
	if err == nil && approved.Blocked != "" {
		err = rules.Refusef("%s", approved.Blocked)
	}
	return p.expect(approved, err)
}

// Check runs all that the gate would. A check that fails counts as a refusal.
func (p Person) Check(branch string) Document {
	p.world.T.Helper()
	check, err := reviewing.Check.Do(p.context(), p.client(), branch)
	if err == nil && len(check.Failures()) > 0 {
		err = rules.Refusef("%s: %s", check.Failures(), Must(json.Marshal(check)))
	}
	return p.expect(check, err)
}

// Verify checks the ledger and main. A problem counts as a refusal.
func (p Person) Verify() Document {
	p.world.T.Helper()
	verified, err := audit.Verify.Do(p.context(), p.client(), audit.VerifyRequest{})
	if err == nil && !verified.OK {
		err = rules.Refusef("%s", Must(json.Marshal(verified.Problems)))
	}
	return p.expect(verified, err)
}

// Approve approves all of a branch.
func (p Person) Approve(branch string) Document {
	p.world.T.Helper()
	return p.Answer(reviewing.ApproveRequest{Branch: branch})
}

// ApproveAndMerge approves all of a branch, and merges it.
func (p Person) ApproveAndMerge(branch string) Document {
	p.world.T.Helper()
	return p.Answer(reviewing.ApproveRequest{Branch: branch, Merge: true})
}

// ApproveAt approves a branch if it is still at a commit.
func (p Person) ApproveAt(branch, head string) Document {
	p.world.T.Helper()
	return p.Answer(reviewing.ApproveRequest{Branch: branch, Ruling: review.Ruling{Seen: review.Seen{Head: head}}})
}

// Reject rejects a branch.
func (p Person) Reject(branch, reason string) Document {
	p.world.T.Helper()
	return Do(p, reviewing.Reject, reviewing.RejectRequest{Branch: branch, Reason: reason})
}

// Merge merges an approved branch.
func (p Person) Merge(branch string) Document {
	p.world.T.Helper()
	return Do(p, reviewing.Merge, reviewing.MergeRequest{Branch: branch})
}

// Diff reads a branch, and returns its [review.Review].
func (p Person) Diff(branch string) Document {
	p.world.T.Helper()
	return Do(p, reviewing.Diff, branch)
}

// Branches lists the branches.
func (p Person) Branches() Document {
	p.world.T.Helper()
	return Do(p, reviewing.Branches, ops.None{})
}

// Log lists the commits of main, newest first.
func (p Person) Log() Document {
	p.world.T.Helper()
	return Do(p, reviewing.Log, reviewing.LogRequest{})
}

// Delegate starts a session.
func (p Person) Delegate(delegation rules.Delegation) Document {
	p.world.T.Helper()
	return Do(p, sessions.Delegate, delegation)
}

// SetStatus pauses, resumes, ends or revokes something.
func (p Person) SetStatus(id string, status rules.Status) Document {
	p.world.T.Helper()
	return Do(p, sessions.SetStatus, sessions.StatusChange{ID: id, Status: status})
}

// Revoke revokes a session, a grant or an API key.
func (p Person) Revoke(id string) Document {
	p.world.T.Helper()
	return p.SetStatus(id, rules.Revoked)
}

// CreateKey creates an API key.
func (p Person) CreateKey(team string, scopes ...string) Document {
	p.world.T.Helper()
	return Do(p, sessions.CreateKey, sessions.KeyRequest{Team: team, Scopes: scopes})
}

// ConsoleLink signs for a link to the daemon's console.
func (p Person) ConsoleLink() Document {
	p.world.T.Helper()
	return Do(p, sessions.ConsoleLink, "")
}
