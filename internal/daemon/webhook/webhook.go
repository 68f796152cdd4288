// Package webhook announces new requests in a chat channel, in the form of Slack's incoming webhooks.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// Variable names the environment variable that holds the address. Whoever knows the address can post, so it is no flag.
const Variable = "SMCTL_WEBHOOK_URL"

const (
	backlog      = 1024
	attempts     = 4
	timeout      = 10 * time.Second
	longestPause = time.Minute
	toolsNamed   = 5
	// announcedEvent lets one daemon of several claim a request.
	announcedEvent = "announced"
)

type announcer struct {
	repo       *repository.Repository
	consoleURL string
	address    string
	client     *http.Client
}

// Listen starts to collect new requests. The function that it returns announces them until its context ends.
func Listen(repo *repository.Repository, consoleURL, address string, log *slog.Logger) (func(context.Context), error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, fmt.Errorf("%s must be an https URL, such as that of a Slack incoming webhook", Variable)
	}
	if err := safeurl.Check(parsed); err != nil { // the address itself is the secret
		return nil, fmt.Errorf("%s: %w", Variable, err)
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	w := &announcer{repo: repo, consoleURL: consoleURL, address: address, client: &http.Client{Timeout: timeout, CheckRedirect: stay}}
	opened := make(chan string, backlog)
	repo.Ledger.Listen(func(record *proofs.Record) {
		if record.Request == nil {
			return
		}
		select {
		case opened <- record.Request.ID:
		default:
			log.Warn("the webhook is too far behind to announce a request", "request", record.Request.ID)
		}
	})
	return func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case id := <-opened:
				if err := w.announce(ctx, id); err != nil && ctx.Err() == nil {
					log.Error("a request was not announced", "request", id, "error", err)
				}
			}
		}
	}, nil
}

func (w *announcer) announce(ctx context.Context, id string) error {
	request, session, err := w.repo.Gate.Request(ctx, id)
	if err != nil || request.Status != rules.RequestOpen {
		return err
	}
	if first, err := w.repo.RecordOnce(ctx, "webhook:"+id, announcedEvent, id); !first {
		return err
	}
	body, err := json.Marshal(struct {
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
	}{Text: text(request, session, w.consoleURL)})
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		pause, err := w.post(ctx, body)
		if pause == 0 || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause*time.Duration(attempt), longestPause)):
		}
	}
}

// text holds only names that were reviewed. A channel has more readers than a team has, and
// an agent must not be able to write to it, so goals, notes, resources and arguments stay behind the link.
func text(request *rules.Request, session *rules.Session, console string) string {
	var tools, teams []string
	for _, grant := range request.Grants {
		tools, teams = append(tools, "`"+grant.Tool+"`"), append(teams, grant.Teams...)
	}
	tools = rules.NewSet(tools...)
	if len(tools) > toolsNamed {
		tools = append(tools[:toolsNamed], "more")
	}
	verb := "will need"
	if request.Origin == rules.FromCall {
		verb = "is waiting for"
	}
	sentence := fmt.Sprintf("%s, acting for %s, %s %s. It needs an approver of %s.",
		session.Agent(), session.User, verb, strings.Join(tools, ", "), strings.Join(rules.NewSet(teams...), " and "))
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").
		Replace(sentence) +
		" <" + console + "/requests/" + request.ID + "|Review the request>"
}

// post returns a pause if it is worth trying again after one. Its errors never hold the address.
func (w *announcer) post(ctx context.Context, body []byte) (pause time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return time.Second, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return 0, nil
	}
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // without one, it waits a second
		pause = time.Duration(cmp.Or(seconds, 1)) * time.Second
	}
	return pause, fmt.Errorf("the webhook answered %s", response.Status)
}
