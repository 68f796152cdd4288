package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// ConsoleLink makes a link that signs its maker in to the console, once. Its
// request is the daemon's URL, and may be empty while a daemon holds the repository.
var ConsoleLink = defineSigned("console", (*App).consoleLink)

// The ways in which a person signs in to the console, as approvals record them.
const (
	ByConsoleLink = "console-link"
	ByOIDC        = "oidc"
)

const (
	linkLife    = rules.Duration(10 * time.Minute)
	linkPurpose = "console link v1"
	signInEvent = "sign_in"
)

// Login says who signed in to the console, and how.
type Login struct {
	ID     string `json:"id"`
	User   string `json:"user"`
	Method string `json:"method"`
	// Evidence is the fingerprint of the key that made the link, or the provider's name for the person.
	Evidence string     `json:"evidence"`
	Expires  rules.Time `json:"expires"`
}

// Link is a way into the console.
type Link struct {
	URL     string     `json:"url"`
	User    string     `json:"user"`
	Expires rules.Time `json:"expires"`
}

func (a *App) consoleLink(ctx context.Context, call *Call, url string) (Link, error) {
	if a.Keys == nil {
		return Link{}, review.ErrClone
	}
	if url = strings.TrimSuffix(cmp.Or(url, a.URL), "/"); url == "" {
		return Link{}, errors.New("no daemon serves this repository; start `smctl serve`, or name another daemon of its database with --url")
	}
	main, err := a.Main(ctx)
	if err != nil {
		return Link{}, err
	}
	id := rand.Text()
	signature, err := call.Actor.Sign(main.Policy, a.Gate.Main.Statement("console", url, main.Commit, id))
	if err != nil {
		return Link{}, err
	}
	login := Login{id, signature.User, ByConsoleLink, signature.Evidence, rules.TimeOf(time.Now()).Add(linkLife)}
	code, err := a.Seal(linkPurpose, login)
	return Link{url + "/signin?code=" + code, login.User, login.Expires}, err
}

// ReadLink returns the login that a link's code offers, without spending it.
func (a *App) ReadLink(code string) (login Login, err error) {
	if !a.Unseal(linkPurpose, code, &login) {
		return Login{}, rules.Refusef("this link is incomplete, or is for another repository")
	}
	if rules.TimeOf(time.Now()) >= login.Expires {
		return Login{}, rules.Refusef("this link has expired")
	}
	return login, nil
}

// RecordSignIn refuses a login that any daemon of the database has recorded before.
func (a *App) RecordSignIn(ctx context.Context, login Login) error {
	first, err := a.RecordOnce(ctx, "signin:"+login.ID, signInEvent, login)
	if err == nil && !first {
		return rules.Refusef("this link has been used")
	}
	return err
}

// RecordOnce records an event unless its subject has one. Of rival daemons, exactly one is first.
func (a *App) RecordOnce(ctx context.Context, subject, eventType string, data any) (first bool, err error) {
	err = a.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		earlier, err := tx.Events(subject)
		if first = err == nil && len(earlier) == 0; !first {
			return err
		}
		return tx.Record(subject, eventType, data)
	})
	return first && err == nil, err
}
