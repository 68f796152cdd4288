package gateway

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
)

// heartbeat keeps a slow call within hosts' limits on the first byte and on idle streams.
const heartbeat = 15 * time.Second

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
	_, err := r.w.Write(text) // the daemon's listener lets go of a client that has stopped reading
	return err == nil && http.NewResponseController(r.w).Flush() == nil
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
	r.ended = true
	if r.pulse != nil {
		r.pulse.Stop()
	}
}
