// Package control lets the CLI run its operations inside a running daemon, which
// holds the repository's lock. The channel is a loopback port and a random token,
// both written to a file that only the repository's owner can read.
//
// Private keys stay with the CLI: the daemon sends back whatever needs signing.
package control

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// protocol changes whenever a CLI and a daemon of different releases could misunderstand each other.
const protocol = 4

// Command is one operation, and the way back to the person who asked for it.
type Command struct {
	Operation string
	Request   jsontext.Value
	Keyring   *identity.Keyring
	// Progress reports on long work, and Output takes results too large to return. Neither is nil.
	Progress func(done, total int)
	Output   io.Writer
	// Slow, which may be nil, is called if the daemon is slow to take the command, as when it is suspended.
	Slow func()
}

// Handler runs a call and returns its result.
type Handler func(context.Context, *Command) (jsontext.Value, error)

// Address is what a CLI needs to reach a daemon.
type Address struct {
	Protocol int    `json:"protocol"`
	Port     string `json:"port"`
	Token    string `json:"token"`
}

// admitted is the daemon's answer to the token. The CLI sends nothing more before it, so it can
// safely try again when a daemon that is stopping closes the connection.
const admitted = '\n'

// opening is the CLI's first message once it is admitted.
type opening struct {
	Operation string         `json:"operation"`
	Request   jsontext.Value `json:"request"`
	Keys      [][]byte       `json:"keys"`
	Chosen    bool           `json:"chosen"`
}

// frame is any later message. It has one of its groups of fields.
type frame struct {
	Progress *[2]int `json:"progress,omitzero"`
	// Output counts the bytes that follow the frame as they are: JSON would make an export a third slower.
	Output int `json:"output,omitzero"`

	Sign []byte `json:"sign,omitzero"`
	Key  int    `json:"key,omitzero"`

	Signature []byte `json:"signature,omitzero"`

	Result jsontext.Value `json:"result,omitzero"`

	Error   string `json:"error,omitzero"`
	Refused bool   `json:"refused,omitzero"`
}

func failure(err error) frame {
	return frame{Error: err.Error(), Refused: errors.Is(err, rules.ErrRefused)}
}

func (f *frame) err() error {
	if f.Refused {
		return rules.Refusef("%s", f.Error)
	}
	return errors.New(f.Error)
}

// wire sends and receives lines of JSON on a connection. Sending is safe for concurrent use.
type wire struct {
	mu     sync.Mutex
	conn   net.Conn
	reader *bufio.Reader
}

func newWire(conn net.Conn) *wire { return &wire{conn: conn, reader: bufio.NewReader(conn)} }

func (w *wire) send(value any, after ...[]byte) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // error messages quote bad input
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	message := append(net.Buffers{append(line, '\n')}, after...)
	_, err = message.WriteTo(w.conn)
	return err
}

func (w *wire) receive(value any) error {
	line, err := w.reader.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, value)
}
