package watch

import (
	"context"
	"io"
	"time"

	"github.com/gen2brain/beeep"

	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/internal/ops/local"
)

// quietAfterNotice keeps a burst of waiting calls to one ring.
const quietAfterNotice = 3 * time.Second

// Announce rings a terminal, and shows a desktop notice, when a call of a session waits for a person.
// It goes on in the background until stop is called.
func Announce(ctx context.Context, repo *local.Client, session string, terminal io.Writer) (stop func()) {
	beeep.AppName = "ScopeMemory"
	a := &announcer{terminal: terminal, notify: func(text string) {
		_ = beeep.Notify("An agent is waiting", text, "") // with no desktop, the bell is all there is
	}}
	ctx, stop = context.WithCancel(ctx)
	go a.follow(ctx, repo, session)
	return stop
}

type announcer struct {
	terminal io.Writer
	notify   func(text string)
	last     time.Time
}

func (a *announcer) follow(ctx context.Context, repo *local.Client, session string) {
	_ = follow(ctx, *repo, inbox.FollowSession, session, a.announce) // the terminal is the host's, and the agent tells its user anyway
}

// announce names only the tool, which was reviewed: an agent must not be able to write on the user's desktop.
func (a *announcer) announce(event inbox.Event) error {
	if event.Kind != inbox.CallWaits || time.Since(a.last) < quietAfterNotice {
		return nil
	}
	a.last = time.Now()
	go a.notify(event.Tool + " needs approval. Answer in smctl watch.")
	_, err := io.WriteString(a.terminal, "\a")
	return err
}
