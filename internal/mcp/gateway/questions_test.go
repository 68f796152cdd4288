package gateway

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules"
)

// answering returns a client's options that choose blue, and count the questions.
func answering(asked *atomic.Int64) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		asked.Add(1)
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"colour": "blue"}}, nil
	}}
}

func TestElicitationPassesThroughAndSpendsOnce(t *testing.T) {
	everyPairing(t, func(t *testing.T, h host, start func(*testing.T) *upstream.Server) {
		r := newRig(t, open("up.ask"), upstream.Config{"up": start(t)})
		var asked atomic.Int64
		equal(t, "result",
			text(r.connect(h, redSession, answering(&asked)).CallTool(t.Context(), &mcp.CallToolParams{Name: "up.ask"})),
			"chose blue")
		equal(t, "questions", asked.Load(), 1)
		equal(t, "spent", r.core.spent.Load(), 1)
		r.has(text(r.connect(h, redSession, nil).CallTool(t.Context(), &mcp.CallToolParams{Name: "up.ask"})), "does not support")
	})
}

// startAsking makes a stateless call that is answered with a question, and returns the params that answer it.
func (r *rig) startAsking() (answer string) {
	r.Helper()
	_, reply := r.callStateless("up.ask", `"arguments":{"n":1}`)
	found := regexp.MustCompile(`"inputRequests":\{("\w+").*("requestState":"\w+")`).FindStringSubmatch(reply)
	if found == nil {
		r.Fatalf("no question in %s", reply)
	}
	return found[2] + `,"inputResponses":{` + found[1] + `:{"action":"accept","content":{"colour":"blue"}}}`
}

func TestAnAnswerCannotRunACallTwice(t *testing.T) {
	for name, start := range serverKinds {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, open("up.ask", "up.tally"), upstream.Config{"up": start(t)})
			r.startAsking() // left unanswered, it must not get the next call's question
			answer := r.startAsking()
			for tool, params := range map[string]string{"up.tally": `"arguments":{"n":1},` + answer, "up.ask": `"arguments":{"n":2},` + answer} {
				_, reply := r.callStateless(tool, params)
				r.has(reply, "from another call")
			}
			_, reply := r.callStateless("up.ask", `"arguments":{"n":1},"requestState":"asked"`)
			r.has(reply, "requestState is unknown")

			var ran atomic.Int64
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() {
					if _, reply := r.callStateless("up.ask", `"arguments":{ "n": 1 },`+answer); strings.Contains(reply, "chose blue") {
						ran.Add(1)
					}
				})
			}
			group.Wait()
			equal(t, "results", ran.Load(), 1)
			equal(t, "spent", r.core.spent.Load(), 2)
			r.has(r.call("up.tally", "{}"), "answered 1")
		})
	}
}

func TestARevokedSessionCannotAnswer(t *testing.T) {
	r := newRig(t, open("up.ask"), upstream.Config{"up": httpServer(t, true)})
	answer := r.startAsking()
	_ = r.core.View(
		t.Context(),
		redSession,
		func(current *grants.SessionState) error {
			current.State.SetStatus(redSession, rules.Revoked)
			return nil
		},
	)
	_, reply := r.callStateless("up.ask", `"arguments":{"n":1},`+answer)
	r.has(reply, "DENY (delegation_invalid)")
}

func TestASessionRevokedDuringAQuestionCannotAnswer(t *testing.T) {
	for name, start := range serverKinds {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, open("up.ask", "up.tally"), upstream.Config{"up": start(t)})
			red := r.connect(
				hosts["stateful"],
				redSession,
				&mcp.ClientOptions{ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					err := r.core.View(
						ctx,
						redSession,
						func(current *grants.SessionState) error {
							current.State.SetStatus(redSession, rules.Revoked)
							return nil
						},
					)
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"colour": "blue"}}, err
				}},
			)
			r.has(text(red.CallTool(t.Context(), &mcp.CallToolParams{Name: "up.ask"})), "DENY (delegation_invalid)")
			r.has(
				text(r.connect(hosts["stateful"], blueSession, nil).CallTool(t.Context(), &mcp.CallToolParams{Name: "up.tally"})),
				"answered 0",
			)
		})
	}
}

func TestAQuestionOfUnknownOriginGoesToNobody(t *testing.T) {
	r := newRig(t, open("up.ask", "up.slow", "up.tally"), upstream.Config{"up": stdioServer(t)})
	var asked atomic.Int64
	red, blue := r.connect(hosts["stateful"], redSession, answering(&asked)), r.connect(hosts["stateful"], blueSession, answering(&asked))
	go red.CallTool(t.Context(), &mcp.CallToolParams{Name: "up.slow"}) //nolint:errcheck // it ends with the test
	eventually(t, "red's call runs", func() bool { return strings.Contains(r.call("up.tally", "{}"), "started 1") })
	r.has(text(blue.CallTool(t.Context(), &mcp.CallToolParams{Name: "up.ask"})), "cannot tell whose call")
	equal(t, "questions", asked.Load(), 0)
}
