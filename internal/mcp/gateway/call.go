package gateway

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
	"github.com/scopememory/scopememory/rules"
)

// toolCall is one call of an upstream's tool, from its parsing to its result.
type toolCall struct {
	// Attempt is what is decided on. Its arguments are the bytes that the server gets.
	grants.Attempt
	// route is how the call reaches its server.
	route route
	// result is the recorded decision. It denies until there is one.
	result grants.Result
	filter Filter
}

// callTool serves tools/call: it parses the call, has it decided and recorded, and forwards it.
func (g *Gateway) callTool(r *request) {
	c := &toolCall{Attempt: grants.Attempt{Tool: r.params.Text("name"), Arguments: r.params.Get("arguments")}}
	if c.Tool == "" {
		r.fail(mcpwire.Errorf(jsonrpc.CodeInvalidParams, `params must hold the tool's "name", as a string`))
		return
	}
	ctx := r.http.Context()
	if !r.stateless { // a stateless client cancels by closing the connection
		var cancel func()
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		_, added := g.running.add(r.key(r.ID), cancel)
		if added {
			defer g.running.take(r.key(r.ID))
		}
	}
	r.keepAlive()
	snapshot, err := g.Core.Snapshot(ctx)
	if err != nil {
		r.succeed(g.undecided(r, err))
		return
	}
	if builtin := g.builtins[c.Tool]; builtin != nil {
		g.runBuiltin(ctx, r, builtin, c.Arguments)
		return
	}
	if r.params.Get("requestState") != nil {
		g.resume(r, c)
		return
	}

	decided := g.decide(ctx, r, c, snapshot)
	if !decided {
		return
	}
	if !c.result.Outcome.Runs() {
		r.succeed(refusal(&c.result))
		return
	}
	g.forward(ctx, r, c)
}

// decide has a call decided and recorded, and sets its result. If that cannot
// be done, it answers the client and returns false.
func (g *Gateway) decide(ctx context.Context, r *request, c *toolCall, snapshot *rules.Snapshot) bool {
	unreachable := g.connectIfNeeded(ctx, r.session, c, snapshot)
	if unreachable != nil {
		// A refusal is still recorded. Anything else would spend a use, or a person's time, in vain.
		preview, err := g.Core.Peek(ctx, r.session.ID, c.Attempt)
		if err != nil || preview.Outcome.Rank() != rules.Refused {
			r.succeed(unavailable(unreachable))
			return false
		}
	}
	if r.stateless && c.route.tool != nil {
		if err := mcpwire.CheckMirrors(r.http.Header, c.route.tool.Mirrors, c.Arguments); err != nil {
			r.fail(mcpwire.Errorf(mcp.CodeHeaderMismatch, "%v", err))
			return false
		}
	}
	result, err := g.Core.Authorize(ctx, r.session.ID, c.Attempt)
	if err != nil {
		r.succeed(g.undecided(r, err))
		return false
	}
	c.result = result
	return true
}
