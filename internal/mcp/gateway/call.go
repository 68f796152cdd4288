package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules"
)

// passage is one call on its way through the gateway.
type passage struct {
	id        string // the tool's
	arguments mcpwire.Value
	snapshot  *rules.Snapshot
	// credential names the one that the session's team has for the server, if any.
	credential string
	link       *upstream.Link
	tool       *upstream.Tool // as the server now defines it; nil if that is not known
	changed    bool
	decision   *Decision
	filter     Filter
}

func (p *passage) question() Call {
	return Call{Tool: p.id, Arguments: p.arguments, ToolChanged: p.changed}
}

func (g *Gateway) callTool(r *request) {
	p := &passage{id: r.params.Text("name"), arguments: r.params.Get("arguments")}
	if p.id == "" {
		r.fail(mcpwire.Errorf(jsonrpc.CodeInvalidParams, `params must hold the tool's "name", as a string`))
		return
	}
	ctx := r.http.Context()
	if !r.stateless { // a stateless client cancels by closing the connection
		var cancel func()
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		if _, added := g.running.add(r.key(r.ID), cancel); added {
			defer g.running.take(r.key(r.ID))
		}
	}
	r.keepAlive()
	var err error
	p.snapshot, err = g.Core.Snapshot(ctx)
	switch builtin := g.builtins[p.id]; {
	case err != nil:
		r.succeed(g.undecided(r, err))
	case builtin != nil:
		g.runBuiltin(ctx, r, builtin, p.arguments)
	case r.params.Get("requestState") != nil:
		g.resume(r, p.id, p.arguments)
	case g.admit(ctx, r, p):
		g.forward(ctx, r, p)
	}
}

// admit decides a call and reports whether it is paid for. If not, it has answered the client.
func (g *Gateway) admit(ctx context.Context, r *request, p *passage) bool {
	obstacle := g.prepare(ctx, r.session, p)
	if obstacle != nil {
		// A refusal is still recorded. Anything else would spend a use, or a person's time, in vain.
		if peeked, err := g.Core.Peek(ctx, r.session.ID, p.question()); err != nil || peeked.Outcome.Rank() != rules.Refused {
			r.succeed(unavailable(obstacle))
			return false
		}
	}
	if r.stateless && p.tool != nil {
		if err := mcpwire.CheckMirrors(r.http.Header, p.tool.Mirrors, p.arguments); err != nil {
			r.fail(mcpwire.Errorf(mcp.CodeHeaderMismatch, "%v", err))
			return false
		}
	}
	var err error
	if p.decision, err = g.Core.Authorize(ctx, r.session.ID, p.question()); err != nil {
		r.succeed(g.undecided(r, err))
		return false
	}
	if !p.decision.Outcome.Runs() {
		r.succeed(refusal(p.decision))
		return false
	}
	if err := g.settle(ctx, r.session, p); err != nil {
		r.succeed(failure(p.decision, "The call was allowed, but did not run: %v. Try it again.", err))
		return false
	}
	return true
}

// settle readies a call that is paid for, under the very policy that allowed it:
// a merge may have come between preparing and deciding.
func (g *Gateway) settle(ctx context.Context, session *rules.Session, p *passage) error {
	if p.tool == nil || p.snapshot != p.decision.Snapshot {
		p.snapshot = p.decision.Snapshot
		if err := g.locate(session, p); err != nil {
			return err
		}
		if err := g.reach(ctx, p); err != nil {
			return err
		}
	}
	if p.changed {
		return errors.New("the tool has just changed")
	}
	if p.credential == "" {
		return nil
	}
	return g.Credentials.Lease(ctx, session, p.credential, p.id, p.decision)
}

// locate finds the credential for the tool's server, or says that there is no such server.
func (g *Gateway) locate(session *rules.Session, p *passage) error {
	if _, reviewed := p.snapshot.Policy.Tools[p.id]; !reviewed {
		return errors.New("the tool is not in the catalogue")
	}
	if server := rules.ServerOf(p.id); !g.Upstreams.Has(server) {
		return &upstream.Error{Server: server, Reason: "the daemon was not given a server of that name in --upstreams"}
	}
	p.credential = p.snapshot.CredentialFor(session.Team, p.id)
	return nil
}

// prepare finds the tool's live definition, and returns what would keep the call from reaching its server.
func (g *Gateway) prepare(ctx context.Context, session *rules.Session, p *passage) error {
	if err := g.locate(session, p); err != nil {
		return err
	}
	if p.credential == "" {
		return g.reach(ctx, p)
	}
	// No secret is fetched for a call that may not run.
	peeked, err := g.Core.Peek(ctx, session.ID, p.question())
	if err != nil {
		return err
	}
	if peeked.Outcome.Runs() {
		return g.reach(ctx, p)
	}
	server, name, _ := strings.Cut(p.id, ".")
	p.changed = g.differs(p.snapshot, p.id, g.Upstreams.Existing(server, p.credential).Known().Tool(name))
	return nil
}

// reach readies the link to the tool's server.
func (g *Gateway) reach(ctx context.Context, p *passage) (err error) {
	p.tool = nil
	server, name, _ := strings.Cut(p.id, ".")
	if p.link, err = g.linkTo(ctx, p.snapshot, server, p.credential); err != nil {
		return err
	}
	catalog, err := p.link.Ready(ctx)
	if err != nil {
		return err
	}
	p.tool = catalog.Tool(name)
	if p.tool == nil {
		return &upstream.Error{Server: server, Reason: fmt.Sprintf("it does not offer a usable tool %q now", name)}
	}
	p.changed = g.differs(p.snapshot, p.id, p.tool)
	return nil
}

func (g *Gateway) linkTo(ctx context.Context, snapshot *rules.Snapshot, server, credential string) (*upstream.Link, error) {
	if credential == "" {
		return g.Upstreams.Link(server, upstream.Credential{}), nil
	}
	if g.Credentials == nil {
		return nil, &upstream.Error{Server: server, Reason: "it needs a credential, and the daemon has no broker"}
	}
	secret, err := g.Credentials.Fetch(ctx, snapshot.Policy, credential)
	if err != nil {
		return nil, &upstream.Error{Server: server, Reason: err.Error()}
	}
	secret.Name = credential
	return g.Upstreams.Link(server, secret), nil
}

// differs reports whether a live definition, which may be nil, is not the reviewed one.
func (g *Gateway) differs(snapshot *rules.Snapshot, id string, live *upstream.Tool) bool {
	reviewed := snapshot.Policy.Tools[id]
	changed := live != nil && live.Differs(&reviewed)
	if changed && g.ToolChanged != nil {
		g.ToolChanged(id, live)
	}
	return changed
}

// recheck returns a refusal if a call that waited for answers has since been denied.
func (g *Gateway) recheck(r *request, p *passage) mcpwire.Object {
	peeked, err := g.Core.Peek(r.http.Context(), r.session.ID, p.question())
	if err != nil {
		return g.undecided(r, err)
	}
	if peeked.Outcome == rules.Deny {
		return refusal(peeked)
	}
	return nil
}

// forward runs a call that is paid for.
func (g *Gateway) forward(ctx context.Context, r *request, p *passage) {
	if g.NewFilter != nil {
		p.filter = g.NewFilter()
	}
	if r.stateless && r.elicitation != (mcpwire.Elicitation{}) {
		g.startDialogue(r, p)
		return
	}
	call := p.call(r, func() *request { return r })
	call.Ask = func(ctx context.Context, questions mcpwire.Object) (mcpwire.Object, error) {
		answers, err := g.askOnStream(ctx, r, questions)
		if err != nil {
			return nil, err
		}
		if refusal := g.recheck(r, p); refusal != nil {
			r.succeed(refusal) // that ends the reply, whatever the server makes of the error
			return nil, errors.New("the call is no longer allowed")
		}
		return answers, nil
	}
	response, err := p.link.Call(ctx, call)
	if ctx.Err() != nil {
		r.cancelled()
		return
	}
	p.conclude(r, response, err)
}

// cancelled ends the response to a cancelled request, which gets no result.
func (r *request) cancelled() {
	if !r.comment() {
		r.fail(mcpwire.Errorf(jsonrpc.CodeInternalError, "the call was cancelled"))
	}
}

// call returns the upstream's side of the passage. Progress goes to the request that client returns.
func (p *passage) call(r *request, client func() *request) *upstream.Call {
	call := &upstream.Call{
		Tool:        p.tool,
		Arguments:   p.arguments,
		Owner:       r.session.ID,
		Unscrubbed:  p.filter != nil,
		Elicitation: r.elicitation,
	}
	if r.progressToken() != nil {
		call.Progress = func(params mcpwire.Object) {
			to := client()
			if to.progressToken() == nil {
				return
			}
			update := params.With("progressToken", to.progressToken()).JSON()
			if p.filter != nil {
				update = p.filter.Progress(update)
			}
			to.send(&mcpwire.Message{Method: mcpwire.Progress, Params: update})
		}
	}
	return call
}

func (r *request) progressToken() mcpwire.Value {
	if token := r.meta.Get("progressToken"); r.canStream && mcpwire.IsID(token) {
		return token
	}
	return nil
}

// conclude hands the server's response to the client, with the decision added to a result's _meta.
func (p *passage) conclude(r *request, response *mcpwire.Message, err error) {
	if errors.Is(err, upstream.ErrCannotAsk) {
		r.succeed(failure(p.decision, "The call did not finish, because %v. Tell the user.", err))
		return
	}
	if err != nil {
		r.succeed(failure(p.decision, "The call was sent, and then %v. It may have run; check before you repeat it.", err))
		return
	}
	if response.Error != nil {
		var problem struct {
			Code int64 `json:"code"`
		}
		_ = json.Unmarshal(response.Error, &problem) // a malformed error still goes on
		r.finish(r.statusOf(problem.Code), &mcpwire.Message{ID: r.ID, Error: p.filtered(response.Error)})
		return
	}
	result, err := mcpwire.ParseObject(p.filtered(response.Result))
	if err != nil {
		r.succeed(failure(p.decision, "The call ran, but upstream %s sent a malformed result.", rules.ServerOf(p.id)))
		return
	}
	r.succeed(withDecision(result, p.decision))
}

func (p *passage) filtered(value mcpwire.Value) mcpwire.Value {
	if p.filter == nil {
		return value
	}
	return p.filter.Result(value)
}
