package watch

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// watchAs follows a user's inbox, and returns a function that waits for its next event, which must be of a kind.
func watchAs(w *testkit.World, user string) (next func(inbox.Kind) inbox.Event) {
	events, repo := make(chan inbox.Event, 100), w.Client(user)
	go func() {
		_ = Follow(w.T.Context(), repo, func(event inbox.Event) error { // an early end shows as a missing event
			events <- event
			return nil
		})
	}()
	return func(want inbox.Kind) inbox.Event {
		w.T.Helper()
		for {
			select {
			case event := <-events:
				if event.Kind == want {
					return event
				}
				if event.Kind != inbox.Changed {
					w.T.Fatalf("got %s, want %s", Line(event), want)
				}
			case <-time.After(time.Minute):
				w.T.Fatalf("no %s came", want)
			}
		}
	}
}

// heldCall starts a call that may be held, and returns where its reply will come.
func heldCall(w *testkit.World, token, tool, arguments string) chan *client.AuthorizeReply {
	agent, replies := &client.Client{URL: w.URL, Token: token, Hold: client.MaxHold}, make(chan *client.AuthorizeReply, 1)
	go func() {
		replies <- testkit.Must(agent.Authorize(context.Background(), &client.AuthorizeBody{Tool: tool, Arguments: []byte(arguments)}))
	}()
	return replies
}

func TestAnInboxAnswersHeldCallsAcrossRestarts(t *testing.T) {
	w := testkit.New(t, nil)
	next := watchAs(w, "sales-lead")
	next(inbox.Offline)
	w.Serve()
	next(inbox.Connected)
	bystander := watchAs(w, "sales-rep")
	bystander(inbox.Connected)
	session, token := w.Delegate("linear:write")

	reply := heldCall(w, token, "linear.create_issue", testkit.NewIssue)
	event := next(inbox.Opened)
	testkit.Holds(t, Line(event), "renewal-bot, for sales-rep", "Do the work", `"title": "Follow up"`, "recipe")
	outcome := testkit.Must(answer{card: event.Card, reach: review.Once}.deliver(t.Context(), w.Client("sales-lead")))
	testkit.Holds(t, outcome, "Approved linear.create_issue once.")
	testkit.Holds(t, string((<-reply).Decision), string(rules.Allow))
	testkit.Holds(t, next(inbox.Closed).Status, "approved")

	reply = heldCall(w, token, "linear.create_issue", testkit.NewIssue)
	testkit.Must(answer{card: next(inbox.Opened).Card, rejects: true, reason: "One is enough"}.deliver(t.Context(), w.Client("sales-lead")))
	testkit.Holds(t, (<-reply).Request.Reason, "One is enough")
	next(inbox.Closed)

	// A caller that does not ask to be held is answered at once.
	w.Authorize(token, "linear.create_issue", `{"team":"SALES","title":"Another"}`, rules.Escalate)
	open := next(inbox.Opened)
	testkit.Check(w.Stop())
	next(inbox.Offline)
	bystander(inbox.Offline) // who was shown none of it
	w.Serve()
	next(inbox.Connected)
	testkit.Holds(t, next(inbox.Opened).Request, open.Request)
	w.As("sales-rep").Revoke(session)
	next(inbox.Closed)
}

func TestARunIsToldOfItsOwnWaitingCalls(t *testing.T) {
	w := testkit.New(t, nil)
	w.Serve()
	session, token := w.Delegate("linear:write", "slack:read")
	_, other := w.Delegate("slack:read")
	terminal, notices, connected := new(testkit.Buffer), make(chan string, 10), make(chan struct{})
	a := &announcer{terminal: terminal, notify: func(text string) { notices <- text }}
	repo := w.Client("sales-lead")
	go func() {
		_ = follow(t.Context(), *repo, inbox.FollowSession, session, func(event inbox.Event) error { // it ends with the test
			if event.Kind == inbox.Connected {
				close(connected)
			}
			return a.announce(event)
		})
	}()
	<-connected

	w.Authorize(other, "slack.search_messages", testkit.SearchAccounts, rules.Escalate)
	select {
	case <-heldCall(w, token, "linear.create_issue", testkit.NewIssue):
	case <-time.After(client.MaxHold / 2):
		t.Fatal("a run counts as watching")
	}
	if notice := <-notices; !strings.HasPrefix(notice, "linear.create_issue needs approval") || strings.Contains(notice, "Follow up") {
		t.Errorf("the notice is %q", notice)
	}
	testkit.Eventually(t, "the terminal rings once", func() bool { return terminal.String() == "\a" })
}
