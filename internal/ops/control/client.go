package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/scopememory/scopememory/review/identity"
)

// ErrNoDaemon means that nothing listens at the address, so the call was not made.
var ErrNoDaemon = errors.New("no daemon is listening")

const slowAdmission = 3 * time.Second

// Send runs a call in the daemon at the address.
func (a Address) Send(ctx context.Context, call *Command) (jsontext.Value, error) {
	if a.Protocol != protocol {
		return nil, errors.New("the running daemon is of another release; restart it with this smctl")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, a.Port))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDaemon, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	open := opening{Operation: call.Operation, Request: call.Request, Chosen: call.Keyring.Chosen}
	for _, key := range call.Keyring.Keys {
		open.Keys = append(open.Keys, key.Marshal())
	}
	w := newWire(conn)
	if err := a.enter(w, call.Slow); err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrNoDaemon, err))
	}
	err = w.send(open)
	var output []byte
	for err == nil {
		var f frame
		err = w.receive(&f)
		switch {
		case err != nil:
		case f.Result != nil:
			return f.Result, nil
		case f.Error != "":
			return nil, f.err()
		case f.Progress != nil:
			call.Progress(f.Progress[0], f.Progress[1])
		case f.Sign != nil:
			err = w.send(sign(call, &f))
		case f.Output > 0:
			output = slices.Grow(output[:0], f.Output)[:f.Output]
			_, err = io.ReadFull(w.reader, output)
			if err != nil {
				break
			}
			if _, err := call.Output.Write(output); err != nil {
				return nil, err
			}
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("the daemon stopped before it answered; check whether the command took effect: %w", err)
}

// enter shows the token, and waits to be admitted.
func (a Address) enter(w *wire, slow func()) error {
	if slow != nil {
		defer time.AfterFunc(slowAdmission, slow).Stop()
	}
	if _, err := io.WriteString(w.conn, a.Token); err != nil {
		return err
	}
	answer, err := w.reader.ReadByte()
	if err == nil && answer != admitted {
		return errors.New("another program has its port")
	}
	return err
}

func sign(call *Command, f *frame) frame {
	if f.Key < 0 || f.Key >= len(call.Keyring.Keys) {
		return failure(errors.New("the daemon asked for a key that was not offered"))
	}
	if !identity.IsStatement(f.Sign) {
		return failure(errors.New("the daemon asked to have something signed that is no ScopeMemory statement"))
	}
	signature, err := call.Keyring.SignWith(f.Key, f.Sign)
	if err != nil {
		return failure(err)
	}
	return frame{Signature: ssh.Marshal(signature)}
}
