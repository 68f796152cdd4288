package daemon

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/scopememory/scopememory/client"
)

// Limits that keep slow, idle and greedy callers from using the daemon up.
const (
	maxConnections = 4096
	// readTimeout bounds a whole request's arrival, and writeTimeout each write of a reply.
	readTimeout  = 30 * time.Second
	writeTimeout = 30 * time.Second
	// maxBodyBytes bounds the bodies in memory at once, past the first freeBodyBytes of each.
	maxBodyBytes  = 64 << 20
	freeBodyBytes = 32 << 10
)

// limitListener bounds the connections, and drops a caller that stops reading.
// The server's own write timeout would also cut streams that are healthy.
func limitListener(listener net.Listener) net.Listener {
	return impatientListener{netutil.LimitListener(listener, maxConnections)}
}

type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return impatientConn{conn}, err
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// limitBodies charges large bodies as they arrive, so a caller cannot reserve memory by only promising one.
func limitBodies(next http.Handler) http.Handler {
	var held atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > freeBodyBytes {
			body := &chargedBody{ReadCloser: r.Body, held: &held}
			defer func() { held.Add(-body.charged) }()
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

type chargedBody struct {
	io.ReadCloser
	held          *atomic.Int64
	read, charged int64
}

func (b *chargedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if b.read > freeBodyBytes {
		b.charged += int64(n)
		if b.held.Add(int64(n)) > maxBodyBytes {
			return n, &client.Error{
				Status:  http.StatusTooManyRequests,
				Code:    "too_many_calls",
				Message: "too many large bodies are arriving at once; try again shortly",
			}
		}
	}
	return n, err
}
