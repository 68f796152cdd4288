package ops

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// Audience says who may call an operation. An operator may call any, since they hold the repository's files.
type Audience int

// Each kind of caller includes those before it.
const (
	Operators Audience = iota
	// Reviewers may see every team's entries and history.
	Reviewers
	// Users are all active users. The operation itself checks what more it needs.
	Users
)

// Caller is the person who asked for an operation, and the way back to them.
type Caller struct {
	// Operator is set if the person has shown that they can read the repository's data folder.
	Operator bool
	// Actor has as much of the person's keys as the operation's KeyUse asks for.
	Actor    identity.Actor
	Progress func(done, total int)
	// Output takes results that are too large to return.
	Output io.Writer
}

// Authenticate returns the user behind a call, once they have signed for an action.
func (c *Caller) Authenticate(ctx context.Context, repo *repository.Repository, action, subject string) (user string, err error) {
	main, err := repo.Main(ctx)
	if err != nil {
		return "", err
	}
	signature, err := c.Actor.Sign(main.Policy, repo.Gate.Main.Statement(action, subject, main.Commit, rand.Text()))
	return signature.User, err
}

// Handler runs one operation.
type Handler struct {
	name     string
	audience Audience
	run      func(context.Context, *Caller, jsontext.Value) (jsontext.Value, error)
}

// Table runs the operations of one repository, for those who may call them.
type Table struct {
	repo     *repository.Repository
	handlers map[string]Handler
}

// NewTable returns a table without operations.
func NewTable(repo *repository.Repository) *Table {
	return &Table{repo: repo, handlers: map[string]Handler{}}
}

// Add adds handlers, in place of any with the same names. Call it before the table is shared.
func (t *Table) Add(handlers []Handler) {
	for _, handler := range handlers {
		t.handlers[handler.name] = handler
	}
}

// Run runs the named operation.
func (t *Table) Run(ctx context.Context, name string, caller *Caller, request jsontext.Value) (jsontext.Value, error) {
	handler, known := t.handlers[name]
	if !known {
		return nil, fmt.Errorf("the running daemon does not know %q; restart it with this smctl", name)
	}
	if err := t.admit(ctx, handler, caller); err != nil {
		return nil, err
	}
	return handler.run(ctx, caller, request)
}

func (t *Table) admit(ctx context.Context, handler Handler, caller *Caller) error {
	if caller.Operator {
		return nil
	}
	if handler.audience == Operators {
		return rules.Refusef("only the repository's operator may run `%s`", handler.name)
	}
	user, err := caller.Authenticate(ctx, t.repo, "call", handler.name)
	if err != nil {
		return err
	}
	main, err := t.repo.Main(ctx)
	if err != nil {
		return err
	}
	mayCall := main.Policy.IsReviewer(user) || handler.audience == Users && main.Policy.Active(user)
	if !mayCall {
		return rules.Refusef("only team %s may run `%s`", main.Policy.Governance.Reviewers, handler.name)
	}
	return nil
}
