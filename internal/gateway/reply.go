package gateway

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/scopememory/scopememory/internal/mcpwire"
)

const (
	// heartbeat keeps a slow call within hosts' limits on the first byte and on idle streams.
	heartbeat = 15 * time.Second
	// writeTimeout lets go of a client that has stopped reading its stream.
	writeTimeout = 30 * time.Second
)

// reply is the HTTP response to one message. It is plain JSON, unless something
// must be said before the response: then it becomes a stream of events. It is
// safe for concurrent use, and drops what comes after the end.
type reply struct {
	w         http.ResponseWriter
	canStream bool

	mu        sync.Mutex
	streaming bool
	ended     bool
	pulse     *time.Timer
}

func newReply(w http.ResponseWriter, r *http.Request) *reply {
	accept := strings.Join(r.Header["Accept"], ",")
	return &reply{w: w, canStream: strings.Contains(accept, mcpwire.StreamType) || strings.Contains(accept, "*/*")}
}

// keepAlive starts the heartbeat.
func (r *reply) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pulse = time.AfterFunc(heartbeat, func() {
		if r.comment() {
			r.keepAlive()
		}
	})
}

// comment opens the stream, or shows that it is still open.
func (r *reply) comment() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.write([]byte(":\n\n"))
}

// send says something before the response, and reports whether that was possible.
func (r *reply) send(message *mcpwire.Message) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.write(event(message))
}

func event(message *mcpwire.Message) []byte {
	return append(append([]byte("event: message\ndata: "), message.Line()...), '\n')
}

func (r *reply) write(text []byte) bool {
	if r.ended || !r.canStream {
		return false
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", mcpwire.StreamType)
		r.w.Header().Set("Cache-Control", "no-store, no-transform")
		r.w.Header().Set("X-Accel-Buffering", "no")
	}
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has deadlines
	defer control.SetWriteDeadline(time.Time{})                //nolint:errcheck // as above
	_, err := r.w.Write(text)
	return err == nil && control.Flush() == nil
}

// finish sends the response. The status is lost if the stream has begun.
func (r *reply) finish(status int, message *mcpwire.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streaming {
		r.write(event(message))
	} else if !r.ended {
		body := message.JSON()
		r.w.Header()["Content-Type"] = []string{mcpwire.JSONType}
		r.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
		r.w.WriteHeader(status)
		_, _ = r.w.Write(body) // a client that has left needs no answer
	}
	r.ended = true
}

// close must be called before the handler returns.
func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.pulse != nil {
		r.pulse.Stop()
	}
}

// table is a map that is safe for concurrent use. Its zero value is empty.
type table[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

// add stores a value and reports true, unless the key is taken.
func (t *table[K, V]) add(key K, value V) (stored V, added bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, taken := t.entries[key]; taken {
		return old, false
	}
	if t.entries == nil {
		t.entries = map[K]V{}
	}
	t.entries[key] = value
	return value, true
}

func (t *table[K, V]) get(key K) (V, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, found := t.entries[key]
	return value, found
}

// take removes a value. Of several callers, one gets it.
func (t *table[K, V]) take(key K) (V, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, found := t.entries[key]
	delete(t.entries, key)
	return value, found
}
