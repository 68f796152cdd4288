package gateway

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
)

const (
	// offerName is the name of the question that offers a request's page to a stateless client.
	offerName = "approval"
	// offerState starts the requestState of that question. The request's id follows. It carries no authority.
	offerState = "approval:"

	elicitationComplete = "notifications/elicitation/complete"
)

// afterHold is what is left to do for a call once any wait for a person is over.
type afterHold int

const (
	useResult   afterHold = iota // the last decision stands
	decideAgain                  // its request was approved, or its session has changed
	replied                      // the client has had its reply
)

func againIf(changed bool) afterHold {
	if changed {
		return decideAgain
	}
	return useResult
}

// hold keeps a call that needs a person waiting, if someone who may answer is watching. If nobody
// is, a client that can open a page for its user is offered the request's, once for each request.
func (g *Gateway) hold(ctx context.Context, r *request, c *toolCall, deadline time.Time) afterHold {
	if g.Holder == nil || !c.result.WaitsOnRequest() {
		return useResult
	}
	if g.Holder.IsWatched(&c.result) {
		return againIf(g.Holder.Hold(ctx, &c.result, deadline))
	}
	memo, known := g.sessions.get(r.session.ID)
	if !known || !r.elicitation.URL || g.RequestPage == nil {
		return useResult
	}
	_, first := memo.offered.add(c.result.Request.ID, struct{}{})
	switch {
	case !first:
		return useResult
	case r.stateless:
		memo.unanswered.add(c.result.Request.ID, c.result)
		question := mcpwire.Object{}.With("method", mcpwire.Quote(mcpwire.Elicit)).With("params", g.pageOffer(c).JSON())
		r.askFor(mcpwire.Object{}.With(offerName, question.JSON()), mcpwire.Quote(offerState+c.result.Request.ID))
		return replied
	}
	return g.offerOnStream(ctx, r, c, deadline)
}

// pageOffer returns the params of the question that offers a request's page. It holds none of the agent's text.
func (g *Gateway) pageOffer(c *toolCall) mcpwire.Object {
	message := fmt.Sprintf("%s needs a person's approval. Open the request in ScopeMemory's console to answer it.", c.result.Tool)
	return mcpwire.Object{}.With("mode", mcpwire.Quote("url")).
		With("message", mcpwire.Quote(message)).
		With("url", mcpwire.Quote(g.RequestPage(c.result.Request.ID)))
}

// opensPage reports whether a client's answer says that its user went to the page. That is a reason to wait, never an approval.
func opensPage(answer mcpwire.Value) bool {
	fields, _ := mcpwire.ParseObject(answer) // a malformed answer has no action
	return fields.Text("action") == "accept"
}

// offerOnStream offers the page to a client of the 2025 revisions, and holds the call unless the client declines.
func (g *Gateway) offerOnStream(ctx context.Context, r *request, c *toolCall, deadline time.Time) afterHold {
	id, answers := mcpwire.Quote(rand.Text()), make(chan *mcpwire.Message, 1)
	g.asked.add(r.key(id), answers)
	defer g.asked.take(r.key(id))
	sent := r.send(&mcpwire.Message{ID: id, Method: mcpwire.Elicit, Params: g.pageOffer(c).With("elicitationId", id).JSON()})
	if !sent {
		return useResult
	}

	ctx, endHold := context.WithCancel(ctx)
	defer endHold()
	go func() {
		select {
		case answer := <-answers:
			if !opensPage(answer.Result) {
				endHold()
			}
		case <-ctx.Done():
		}
	}()
	changed := g.Holder.HoldUnwatched(ctx, &c.result, deadline)

	_, unanswered := g.asked.take(r.key(id))
	switch {
	case unanswered:
		r.send(&mcpwire.Message{Method: mcpwire.Cancelled, Params: mcpwire.Object{}.With("requestId", id).JSON()})
	case ctx.Err() == nil:
		r.send(&mcpwire.Message{Method: elicitationComplete, Params: mcpwire.Object{}.With("elicitationId", id).JSON()})
	}
	return againIf(changed)
}

// answersOffer reports whether a stateless client repeats a call to answer the offer of a page.
func (r *request) answersOffer() bool {
	return strings.HasPrefix(r.params.Text("requestState"), offerState)
}

// resumeHold goes on from the decision that led to an offer. If that is not known, the call is decided like any other.
func (g *Gateway) resumeHold(ctx context.Context, r *request, c *toolCall, deadline time.Time) afterHold {
	memo, known := g.sessions.get(r.session.ID)
	if !known {
		return decideAgain
	}
	waiting, found := memo.unanswered.take(strings.TrimPrefix(r.params.Text("requestState"), offerState))
	if !found || waiting.Tool != c.Tool {
		return decideAgain
	}
	c.result = waiting
	if !opensPage(r.params.Object("inputResponses").Get(offerName)) {
		deadline = time.Now().Add(lastLook) // a person may have answered elsewhere while the question was up
	}
	return againIf(g.Holder.HoldUnwatched(ctx, &c.result, deadline))
}

// lastLook is a hold that is just long enough to read how a request stands.
const lastLook = 50 * time.Millisecond
