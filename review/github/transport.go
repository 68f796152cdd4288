package github

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	gh "github.com/google/go-github/v62/github"
)

const (
	maxReply = 64 << 20
	// maxCached bounds the bytes of the replies that are kept for conditional requests.
	maxCached = 64 << 20
	// maxWaits bounds the limits that one request sits out.
	maxWaits = 3
)

// limitError means that GitHub takes no request until a time.
type limitError struct{ Until time.Time }

func (e *limitError) Error() string {
	return fmt.Sprintf("GitHub's rate limit is reached; try again after %s", e.Until.UTC().Format(time.RFC3339))
}

// limitedUntil returns when the rate limit behind an error ends, or the zero time.
func limitedUntil(err error) time.Time {
	if limit, is := errors.AsType[*limitError](err); is {
		return limit.Until
	}
	if spent, is := errors.AsType[*gh.RateLimitError](err); is { // go-github saw the last request of the hour go
		return spent.Rate.Reset.Time
	}
	return time.Time{}
}

// limiter obeys rate limits, whether they come as 403 or as 429. It sits out a
// short one, and sends nothing during a long one.
type limiter struct {
	next     http.RoundTripper
	patience time.Duration

	mu    sync.Mutex
	until time.Time
}

func (l *limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	for waits := 0; ; waits++ {
		l.mu.Lock()
		until := l.until
		l.mu.Unlock()
		if time.Until(until) > l.patience || waits > maxWaits {
			return nil, &limitError{until}
		}
		select {
		case <-time.After(time.Until(until)):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
		attempt := request.Clone(request.Context())
		if request.GetBody != nil {
			attempt.Body, _ = request.GetBody() // a body in memory cannot fail
		}
		response, body, err := readAll(l.next, attempt)
		if err != nil {
			return nil, err
		}
		until, limited := limitOf(response, body)
		if !limited {
			return response, nil
		}
		l.mu.Lock()
		l.until = until
		l.mu.Unlock()
	}
}

// limitOf tells a rate limit from a refusal, by the order that GitHub documents.
func limitOf(response *http.Response, body []byte) (until time.Time, limited bool) {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return time.Time{}, false
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second), true
	}
	if reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil &&
		response.Header.Get("X-RateLimit-Remaining") == "0" {
		return time.Unix(reset, 0), true
	}
	return time.Now().Add(time.Minute), response.StatusCode == http.StatusTooManyRequests || bytes.Contains(body, []byte("rate limit"))
}

// readAll sends a request and returns its reply's body, which can be read from the reply again.
func readAll(transport http.RoundTripper, request *http.Request) (*http.Response, []byte, error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err != nil {
		return nil, nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, body, nil
}

// revalidator makes every repeated read conditional, since GitHub does not count
// an unchanged reply against the rate limit. It never answers without asking.
type revalidator struct {
	next http.RoundTripper

	mu      sync.Mutex
	replies map[string]keptReply
	size    int
}

type keptReply struct {
	tag  string
	body []byte
}

// pageSize is the most that GitHub puts in a page.
const pageSize = 100

func (v *revalidator) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return v.next.RoundTrip(request)
	}
	key := request.URL.String()
	v.mu.Lock()
	kept, known := v.replies[key]
	v.mu.Unlock()
	if known {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", kept.tag)
	}
	response, body, err := readAll(v.next, request)
	switch {
	case err != nil:
		return nil, err
	case known && response.StatusCode == http.StatusNotModified:
		response.StatusCode, response.Body = http.StatusOK, io.NopCloser(bytes.NewReader(kept.body))
	case response.StatusCode == http.StatusOK && response.Header.Get("ETag") != "" && !mayHaveNext(response, body):
		v.keep(key, keptReply{response.Header.Get("ETag"), body})
	}
	return response, nil
}

// mayHaveNext reports whether a reply is a page that another follows, or could
// come to follow. Its tag would not tell of that, and a review there would be missed.
func mayHaveNext(response *http.Response, body []byte) bool {
	var items []jsontext.Value
	return response.Header.Get("Link") != "" || json.Unmarshal(body, &items) == nil && len(items) >= pageSize
}

func (v *revalidator) keep(key string, reply keptReply) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.size += len(reply.body)
	if v.replies == nil || v.size > maxCached {
		v.replies, v.size = map[string]keptReply{}, len(reply.body)
	}
	v.replies[key] = reply
}
