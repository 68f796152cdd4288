package control

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/scopememory/scopememory/review/identity"
)

const (
	loopback     = "127.0.0.1"
	tokenTimeout = 5 * time.Second
)

// Server takes calls from the CLI.
type Server struct {
	Address Address
	// Use, which may be nil, is called before each command, and done after it. If not ok, the CLI finds no daemon.
	Use      func() (done func(), ok bool)
	listener net.Listener
}

// Listen opens the channel on a free loopback port.
func Listen() (*Server, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return &Server{Address: Address{Protocol: protocol, Port: port, Token: rand.Text()}, listener: listener}, err
}

// Serve runs calls until the context ends, and returns when they all have.
func (s *Server) Serve(ctx context.Context, handler Handler) {
	context.AfterFunc(ctx, func() { s.listener.Close() })
	var calls sync.WaitGroup
	defer calls.Wait()
	for ctx.Err() == nil {
		conn, err := s.listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // closed, or out of file descriptors for now
			continue
		}
		calls.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(time.Second)) })()
			s.serveConnection(ctx, conn, handler)
		})
	}
}

func (s *Server) serveConnection(ctx context.Context, conn net.Conn, handler Handler) {
	if !s.admits(conn) || ctx.Err() != nil {
		return
	}
	if s.Use != nil {
		done, ok := s.Use()
		if !ok {
			return
		}
		defer done()
	}
	if _, err := conn.Write([]byte{admitted}); err == nil {
		serveCall(ctx, newWire(conn), handler)
	}
}

func (s *Server) admits(conn net.Conn) bool {
	token := make([]byte, len(s.Address.Token))
	if conn.SetReadDeadline(time.Now().Add(tokenTimeout)) != nil {
		return false
	}
	_, err := io.ReadFull(conn, token)
	return err == nil && subtle.ConstantTimeCompare(token, []byte(s.Address.Token)) == 1 && conn.SetReadDeadline(time.Time{}) == nil
}

// serveCall ignores errors in sending: they mean that the CLI has gone, which ends the context.
func serveCall(ctx context.Context, w *wire, handler Handler) {
	var open opening
	if w.receive(&open) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil { // one command must not take the daemon down
			_ = w.send(failure(fmt.Errorf("internal error: %v", cause)))
		}
	}()
	replies := make(chan frame)
	go func() {
		defer cancel()
		for f := (frame{}); w.receive(&f) == nil; f = (frame{}) {
			select {
			case replies <- f:
			case <-ctx.Done():
			}
		}
	}()
	result, err := handler(ctx, &Command{
		Operation: open.Operation, Request: open.Request, Keyring: remoteKeyring(ctx, w, &open, replies), Output: outputWriter{w},
		Progress: func(done, total int) { _ = w.send(frame{Progress: &[2]int{done, total}}) },
	})
	if err != nil {
		_ = w.send(failure(err))
		return
	}
	_ = w.send(frame{Result: result})
}

func remoteKeyring(ctx context.Context, w *wire, open *opening, replies <-chan frame) *identity.Keyring {
	ring := &identity.Keyring{SignWith: func(key int, message []byte) (*ssh.Signature, error) {
		if err := w.send(frame{Sign: message, Key: key}); err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case reply := <-replies:
			if reply.Error != "" {
				return nil, reply.err()
			}
			signature := new(ssh.Signature)
			return signature, ssh.Unmarshal(reply.Signature, signature)
		}
	}}
	for _, encoded := range open.Keys {
		key, err := ssh.ParsePublicKey(encoded)
		if err != nil {
			break // positions must match the CLI's
		}
		ring.Keys, ring.Chosen = append(ring.Keys, key), open.Chosen
	}
	return ring
}

type outputWriter struct{ wire *wire }

func (o outputWriter) Write(output []byte) (int, error) {
	return len(output), o.wire.send(frame{Output: len(output)}, output)
}
