package app

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/control"
	"github.com/scopememory/scopememory/internal/identity"
)

// Call is the way back to the person who asked for an operation.
type Call struct {
	// Actor has no keys unless the operation was defined as signed or named.
	Actor    identity.Actor
	Progress func(done, total int)
	// Output takes results that are too large to return.
	Output io.Writer
}

// Operation is one job of the CLI. Its request and its result always travel as
// JSON, so it gives the same answer with and without a daemon.
type Operation[Request, Result any] struct {
	name string
	// keys opens the keys that the operation needs, and is nil if it needs none.
	keys func(*Client) (*identity.Keyring, error)
}

type handler func(*App, context.Context, *Call, jsontext.Value) (jsontext.Value, error)

var handlers = map[string]handler{}

// define registers an operation that needs no key.
func define[Request, Result any](name string, run func(*App, context.Context, *Call, Request) (Result, error)) Operation[Request, Result] {
	handlers[name] = func(a *App, ctx context.Context, call *Call, encoded jsontext.Value) (jsontext.Value, error) {
		var request Request
		// A field that was passed over might have been a limit.
		if err := json.Unmarshal(encoded, &request, json.RejectUnknownMembers(true)); err != nil {
			return nil, fmt.Errorf("the request is not one that this release reads; if a daemon is running, restart it with this smctl: %w", err)
		}
		result, err := run(a, ctx, call, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	}
	return Operation[Request, Result]{name: name}
}

// defineSigned registers an operation for which the person's keys are opened.
func defineSigned[Request, Result any](name string, run func(*App, context.Context, *Call, Request) (Result, error)) Operation[Request, Result] {
	operation := define(name, run)
	operation.keys = func(c *Client) (*identity.Keyring, error) { return c.Keyring() }
	return operation
}

// defineNamed registers an operation that signs nothing, and is told the person's public keys if they have any.
func defineNamed[Request, Result any](name string, run func(*App, context.Context, *Call, Request) (Result, error)) Operation[Request, Result] {
	operation := define(name, run)
	operation.keys = (*Client).publicKeyring
	return operation
}

// None is the request or the result of an operation that has none.
type None struct{}

// File is a file that the CLI has read for an operation.
type File struct {
	Name string
	Data []byte
}

// Do runs the operation.
func (o Operation[Request, Result]) Do(ctx context.Context, client *Client, request Request) (result Result, err error) {
	call := &control.Call{Operation: o.name, Keyring: identity.NewKeyring(false), Progress: client.Progress, Output: client.Output}
	if call.Progress == nil {
		call.Progress = func(int, int) {}
	}
	if call.Output == nil {
		call.Output = io.Discard
	}
	if call.Request, err = json.Marshal(request); err != nil {
		return result, fmt.Errorf("an argument is not valid UTF-8 text: %w", err)
	}
	if o.keys != nil {
		if call.Keyring, err = o.keys(client); err != nil {
			return result, err
		}
	}
	encoded, err := client.send(ctx, call)
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(encoded, &result)
	return result, err
}

// Handle runs an operation in this process.
func (a *App) Handle(ctx context.Context, call *control.Call) (jsontext.Value, error) {
	run := handlers[call.Operation]
	if run == nil {
		return nil, fmt.Errorf("the running daemon does not know %q; restart it with this smctl", call.Operation)
	}
	return run(a, ctx, &Call{Actor: call.Keyring, Progress: call.Progress, Output: call.Output}, call.Request)
}

// authenticate returns the user behind a call, once they have signed for an action.
func (a *App) authenticate(ctx context.Context, call *Call, action, subject string) (user string, err error) {
	main, err := a.Main(ctx)
	if err != nil {
		return "", err
	}
	signature, err := call.Actor.Sign(main.Policy, a.Gate.Main.Statement(action, subject, main.Commit, rand.Text()))
	return signature.User, err
}
