package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/rules"
)

// WaitingCall is the call behind an exact grant. Its arguments are kept for the approver:
// encrypted, outside history, and only until the request closes.
type WaitingCall struct {
	Digest    rules.Digest
	Arguments []byte
}

// heldName is the name under which a grant's arguments are kept. A request's first go by the request's id, as in format 1.
func heldName(grant *rules.Grant) string { return strings.TrimSuffix(grant.ID, "-g1") }

func (g *Gate) holdArguments(ctx context.Context, request *rules.Request, call *WaitingCall) error {
	i := slices.IndexFunc(request.Grants, func(grant rules.Grant) bool { return call != nil && grant.Arguments == call.Digest })
	if i < 0 {
		return nil
	}
	name := heldName(&request.Grants[i])
	if _, err := g.Store.Held(ctx, name); !errors.Is(err, dolt.ErrNotFound) {
		return err
	}
	return g.Store.Hold(ctx, name, g.Keys.Encrypt(name, call.Arguments))
}

// withArgumentsHeld leaves out the exact grants whose calls are still storing their arguments. Each adds its own afterwards.
func (g *Gate) withArgumentsHeld(ctx context.Context, grants []rules.Grant) (ready []rules.Grant, err error) {
	for _, grant := range grants {
		var err error
		if grant.Exact() {
			_, err = g.Store.Held(ctx, heldName(&grant))
		}
		if err == nil {
			ready = append(ready, grant)
		} else if !errors.Is(err, dolt.ErrNotFound) {
			return nil, err
		}
	}
	return ready, nil
}

// heldArguments returns the arguments that an exact grant is for, or dolt.ErrNotFound.
func (g *Gate) heldArguments(ctx context.Context, main *rules.Snapshot, grant *rules.Grant) (jsontext.Value, error) {
	sealed, err := g.Store.Held(ctx, heldName(grant))
	if err != nil {
		return nil, err
	}
	arguments, err := g.Keys.Decrypt(heldName(grant), sealed)
	if err != nil || main.Read(grant.Tool, arguments, g.Keys.Digest).Digest != grant.Arguments {
		return nil, dolt.ErrNotFound
	}
	if strings.TrimSpace(string(arguments)) == "" {
		return jsontext.Value("{}"), nil
	}
	return arguments, nil
}

// findArguments gives a review the arguments of each exact grant on its branch.
func (g *Gate) findArguments(ctx context.Context, r *Review) error {
	r.Arguments = map[string]jsontext.Value{}
	for _, grant := range r.Grants {
		if !grant.Exact() {
			continue
		}
		arguments, err := g.heldArguments(ctx, r.Main, &grant)
		if errors.Is(err, dolt.ErrNotFound) {
			r.Objections = append(
				r.Objections,
				"a call's arguments are lost, so nobody can review them; reject it, and the agent will ask again",
			)
			return nil
		}
		if err != nil {
			return err
		}
		r.Arguments[grant.ID] = arguments
	}
	if len(r.Grants) == 1 {
		r.OnlyArguments = r.Arguments[r.Grants[0].ID]
	}
	return nil
}

func (g *Gate) dropArguments(ctx context.Context, grants []rules.Grant) (err error) {
	for _, grant := range grants {
		if grant.Exact() {
			err = errors.Join(err, g.Store.Drop(ctx, heldName(&grant)))
		}
	}
	return err
}
