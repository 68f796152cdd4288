// Package bolttest is a small fake of Memgraph. It speaks Bolt 5.2 to a real driver, and can fail, hang and lie.
// Only a live server can show that the client's Cypher is right.
package bolttest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// The only account.
const (
	User     = "mirror"
	Password = "password-of-the-fake-memgraph"
)

// The tags of Bolt's messages.
const (
	hello, goodbye, reset, run   = 0x01, 0x02, 0x0f, 0x10
	begin, commit, rollback      = 0x11, 0x12, 0x13
	discard, pull, logon         = 0x2f, 0x3f, 0x6a
	success, record, ignored, no = 0x70, 0x71, 0x7e, 0x7f
)

// Server is a running fake.
type Server struct {
	URL string
	// Down makes the server hang up on every message.
	Down atomic.Bool
	// Conflict makes the next commit fail as if another writer had come first.
	Conflict atomic.Bool
	// Hung makes the server take every message and answer none.
	Hung atomic.Bool

	mu       sync.Mutex
	data     *database
	received bytes.Buffer
	lie      func(cypher string, rows []any) []any
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &Server{URL: "bolt://" + listener.Addr().String(), data: &database{}}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go (&connection{Server: s}).serve(socket)
		}
	}()
	return s
}

// Wipe loses all data and indexes, as a restart without a volume does.
func (s *Server) Wipe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data = &database{}
}

// NoValue is a row without any column.
type NoValue struct{}

// Lie has a function replace each statement's rows. With nil, the server is honest again.
func (s *Server) Lie(lie func(cypher string, rows []any) []any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lie = lie
}

// Received returns the bytes of all messages since it was last called.
func (s *Server) Received() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.received.Reset()
	return s.received.String()
}

type connection struct {
	*Server
	signedIn, failed bool
	// tx is an explicit transaction's own copy of base.
	tx, base *database
	rows     []any
}

func (c *connection) serve(socket net.Conn) {
	defer socket.Close()
	in := bufio.NewReader(socket)
	var handshake [20]byte
	if _, err := io.ReadFull(in, handshake[:]); err != nil || c.Down.Load() || !offers52(handshake[:]) {
		return
	}
	for out := []byte{0, 0, 2, 5}; ; {
		if _, err := socket.Write(out); err != nil {
			return
		}
		body, err := readMessage(in)
		if err != nil || c.Down.Load() || body[1] == goodbye {
			return
		}
		out = nil
		if c.Hung.Load() {
			continue
		}
		for _, reply := range c.handle(body) {
			for chunk := range slices.Chunk(pack(nil, reply), 0xffff) {
				out = append(binary.BigEndian.AppendUint16(out, uint16(len(chunk))), chunk...)
			}
			out = append(out, 0, 0)
		}
	}
}

func offers52(handshake []byte) (offered bool) {
	for v := range slices.Chunk(handshake[4:], 4) {
		offered = offered || v[3] == 5 && v[2] >= 2 && v[2]-v[1] <= 2
	}
	return offered && bytes.HasPrefix(handshake, []byte{0x60, 0x60, 0xb0, 0x17})
}

func readMessage(in io.Reader) (body []byte, err error) {
	for {
		var size uint16
		if err := binary.Read(in, binary.BigEndian, &size); err != nil || size == 0 && len(body) > 0 {
			return body, err
		}
		chunk := make([]byte, size)
		if _, err := io.ReadFull(in, chunk); err != nil {
			return nil, err
		}
		body = append(body, chunk...)
	}
}

func ok(meta object) []message { return []message{{success, []any{meta}}} }

func (c *connection) fail(code, text string) []message {
	c.failed, c.tx = true, nil
	return []message{{no, []any{object{"code": "Memgraph." + code, "message": text}}}}
}

func (c *connection) refuse(text string) []message {
	return c.fail("ClientError.MemgraphError.MemgraphError", text)
}

func (c *connection) handle(body []byte) []message {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received.Write(body)
	request := new(unpacker(body)).value().(message)
	var extra object
	if len(request.fields) > 0 {
		extra, _ = request.fields[len(request.fields)-1].(object)
	}
	switch tag := request.tag; {
	case tag == reset:
		c.failed, c.tx = false, nil
	case c.failed:
		return []message{{tag: ignored}}
	case extra["routing"] != nil || extra["db"] != nil:
		return c.refuse("there is no routing, and no other database")
	case tag == hello:
		return ok(object{"server": "Neo4j/v5.11.0 compatible graph database server - Memgraph", "connection_id": "bolt-1"})
	case tag == logon || !c.signedIn:
		c.signedIn = extra["principal"] == User && extra["credentials"] == Password
		if !c.signedIn {
			return c.fail("ClientError.Security.Unauthenticated", "Authentication failure")
		}
	default:
		return c.transact(request)
	}
	return ok(object{})
}

func (c *connection) transact(request message) (replies []message) {
	switch request.tag {
	case begin:
		c.base, c.tx = c.data, c.data.clone()
	case rollback:
		c.tx = nil
	case commit:
		if c.Conflict.Swap(false) || c.base != c.data {
			return c.fail("TransientError.MemgraphError.MemgraphError", "Cannot resolve conflicting transactions.")
		}
		c.data, c.tx = c.tx, nil
	case run:
		return c.run(request.fields[0].(string), request.fields[1].(object))
	case pull:
		for _, value := range c.rows {
			values := []any{value}
			if value == (NoValue{}) {
				values = nil
			}
			replies = append(replies, message{record, []any{values}})
		}
	case discard:
	default:
		return c.refuse("unknown message")
	}
	return append(replies, ok(object{})...)
}

func (c *connection) run(cypher string, parameters object) []message {
	data := c.tx
	switch {
	case strings.ContainsAny(cypher, `"'`):
		return c.refuse("text belongs in a parameter: " + cypher)
	case data != nil && strings.HasPrefix(cypher, "CREATE"):
		return c.refuse("Index and constraint manipulation is not allowed in multicommand transactions.")
	case strings.Contains(cypher, "{key:") && !c.data.indexed:
		return c.refuse("this would scan every node: create the index first")
	case data == nil && (strings.Contains(cypher, "AS stamp") || strings.Contains(cypher, "*BFS")):
		data = c.data
	case data == nil: // a write, with which open transactions conflict
		c.data = c.data.clone()
		data = c.data
	}
	rows, known := data.run(cypher, parameters)
	if !known {
		return c.refuse("the fake does not know: " + cypher)
	}
	if c.lie != nil {
		rows = c.lie(cypher, rows)
	}
	c.rows = rows
	return ok(object{"fields": []any{"value"}})
}
