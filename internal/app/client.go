package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/scopememory/scopememory/internal/control"
	"github.com/scopememory/scopememory/internal/identity"
)

// Client is a person's way to a repository.
type Client struct {
	Repo string
	// Keyring opens the person's keys.
	Keyring func() (*identity.Keyring, error)
	// PublicKeys, which may be nil, names the person without asking them for anything.
	PublicKeys func() []ssh.PublicKey
	// Progress, Output and Waiting may be nil. Waiting is called once if another command holds the repository for long.
	Progress func(done, total int)
	Output   io.Writer
	Waiting  func()
}

func (c *Client) publicKeyring() (*identity.Keyring, error) {
	keyring := &identity.Keyring{SignWith: func(int, []byte) (*ssh.Signature, error) { return nil, identity.ErrNoKey }}
	if c.PublicKeys != nil {
		keyring.Keys = c.PublicKeys()
	}
	return keyring, nil
}

const (
	lockPoll   = 20 * time.Millisecond
	lockNotice = 3 * time.Second
)

func pollAgain(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(lockPoll):
		return nil
	}
}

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
		if err := pollAgain(ctx); err != nil {
			return nil, err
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
		if err := pollAgain(ctx); err != nil {
			return nil, err
		}
	}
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
