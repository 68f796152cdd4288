package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/control"
	"github.com/scopememory/scopememory/internal/identity"
)

// Call is the way back to the person who asked for an operation.
type Call struct {
	// Actor has no keys unless the operation was defined as signed.
	Actor    identity.Actor
	Progress func(done, total int)
	// Output takes results that are too large to return.
	Output io.Writer
}

// Operation is one job of the CLI. Its request and its result always travel as
// JSON, so it gives the same answer with and without a daemon.
type Operation[Request, Result any] struct {
	name   string
	signed bool
}

type handler func(*App, context.Context, *Call, jsontext.Value) (jsontext.Value, error)

var handlers = map[string]handler{}

// define registers an operation that needs no key.
func define[Request, Result any](name string, run func(*App, context.Context, *Call, Request) (Result, error)) Operation[Request, Result] {
	handlers[name] = func(a *App, ctx context.Context, call *Call, encoded jsontext.Value) (jsontext.Value, error) {
		var request Request
		if err := json.Unmarshal(encoded, &request); err != nil {
			return nil, err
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
	operation.signed = true
	return operation
}

// None is the request or the result of an operation that has none.
type None struct{}

// Client is a person's way to a repository.
type Client struct {
	Repo string
	// Keyring opens the person's keys.
	Keyring func() (*identity.Keyring, error)
	// Progress, Output and Waiting may be nil. Waiting is called once if another command holds the repository for long.
	Progress func(done, total int)
	Output   io.Writer
	Waiting  func()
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
	if o.signed {
		if call.Keyring, err = client.Keyring(); err != nil {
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

const (
	lockPoll   = 20 * time.Millisecond
	lockNotice = 3 * time.Second
)

// send runs a call here if the repository is free, and in the daemon if one holds it.
// If another command holds it, it waits.
func (c *Client) send(ctx context.Context, call *control.Call) (jsontext.Value, error) {
	for waited := time.Duration(0); ; waited += lockPoll {
		// On a server there is no need to wait, once it is clear that no daemon answers.
		a, err := openHome(ctx, HomeOf(c.Repo), waited > 0)
		if err == nil {
			result, err := a.Handle(ctx, call)
			return result, errors.Join(err, a.Close())
		} else if !errors.Is(err, ErrBusy) {
			return nil, err
		}
		var address control.Address
		if HomeOf(c.Repo).read(controlFile, &address) == nil {
			if result, err := address.Send(ctx, call); !errors.Is(err, control.ErrNoDaemon) {
				return result, err
			}
		}
		if waited == lockNotice && c.Waiting != nil {
			c.Waiting()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// OpenToServe opens a repository for a daemon. It waits for a command that holds
// an embedded repository, and returns ErrBusy if a daemon does.
func OpenToServe(ctx context.Context, repo string) (*App, error) {
	for sightings := 0; ; {
		a, err := openHome(ctx, HomeOf(repo), true)
		if !errors.Is(err, ErrBusy) {
			return a, err
		}
		// A stale file goes as soon as the holder has the lock, so one sighting is not enough.
		if _, err := os.Stat(HomeOf(repo).Path(controlFile)); err == nil {
			if sightings++; sightings > 2 {
				return nil, fmt.Errorf("%w: a daemon is serving it already; stop that one first", ErrBusy)
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// Handle runs an operation in this process.
func (a *App) Handle(ctx context.Context, call *control.Call) (jsontext.Value, error) {
	run := handlers[call.Operation]
	if run == nil {
		return nil, fmt.Errorf("the running daemon does not know %q; restart it with this smctl", call.Operation)
	}
	return run(a, ctx, &Call{Actor: call.Keyring, Progress: call.Progress, Output: call.Output}, call.Request)
}

// AcceptCommands lets the CLI work through this process. The function that it
// returns serves commands until its context ends.
func (a *App) AcceptCommands() (serve func(context.Context), err error) {
	if !a.lock.Locked() { // the process that holds the lock has the file
		return func(context.Context) {}, nil
	}
	server, err := control.Listen()
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) {
		server.Serve(ctx, a.Handle)
		_ = os.Remove(a.Home.Path(controlFile)) // the next Open removes it otherwise
	}, a.Home.write(controlFile, server.Address)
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
