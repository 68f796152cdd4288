package github

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	gh "github.com/google/go-github/v62/github"
)

const (
	// rest is the least time between passes, so that a burst of requests or webhooks makes one.
	rest       = time.Second
	maxBackOff = 5 * time.Minute
	// maxWebhook is the most that GitHub sends.
	maxWebhook = 25 << 20
)

// Wake asks [Mirror.Run] for a pass soon. It never blocks.
func (m *Mirror) Wake() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Run syncs whenever it is woken, and at the settings' interval, until the
// context ends. After a fault it tries again sooner, but never during a rate limit.
func (m *Mirror) Run(ctx context.Context, log *slog.Logger) {
	retries := backoff.NewExponentialBackOff(backoff.WithInitialInterval(rest), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(maxBackOff), backoff.WithMaxElapsedTime(0))
	for {
		actions, err := m.Sync(ctx)
		for _, action := range actions {
			level := slog.LevelInfo
			if action.Did == "restored" {
				level = slog.LevelWarn
			}
			log.Log(ctx, level, "GitHub: "+action.Did, "branch", action.Branch, "url", action.URL, "detail", action.Detail)
		}
		next := m.settings.poll()
		if err == nil {
			retries.Reset()
		} else if ctx.Err() == nil {
			next = min(next, retries.NextBackOff()) // one bad branch must not slow the others
			log.Warn("GitHub: the mirror is behind, and will try again", "error", err)
		}
		due := time.After(next)
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(rest, time.Until(limitedUntil(err)))):
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-m.wake:
		}
	}
}

// Webhook returns the handler of GitHub's deliveries. It believes nothing in
// them: a signed one only calls wake, so a repeated or late one does no harm.
func Webhook(secret string, wake func()) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature := r.Header.Get(gh.SHA256SignatureHeader)
		if secret == "" {
			http.Error(w, "webhooks are off; set "+SecretVariable, http.StatusNotFound)
			return
		}
		if !strings.HasPrefix(signature, "sha256=") {
			http.Error(w, "the delivery is not signed with SHA-256; give the webhook a secret", http.StatusUnauthorized)
			return
		}
		mac := hmac.New(sha256.New, []byte(secret)) // anyone can send a body, so none is held in memory
		_, err := io.Copy(mac, http.MaxBytesReader(w, r.Body, maxWebhook))
		if err != nil || !hmac.Equal([]byte(signature), fmt.Appendf(nil, "sha256=%x", mac.Sum(nil))) {
			http.Error(w, "the signature does not match; check the webhook's secret", http.StatusUnauthorized)
			return
		}
		wake()
		w.WriteHeader(http.StatusAccepted)
	})
}
