package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/client/memory"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// codeOf returns the code of the daemon's error, or the text of any other.
func codeOf(_ any, err error) string {
	if failure, is := errors.AsType[*client.Error](err); is {
		return failure.Code
	}
	if err == nil {
		return "no error"
	}
	return err.Error()
}

func TestAnAgentAndAnAuditor(t *testing.T) {
	w := testkit.New(t, nil)
	w.Serve()
	session, token := w.Delegate()
	ctx, agent := t.Context(), &client.Client{URL: w.URL + "/", Token: token}

	equal(t, "health", testkit.Must((&client.Client{URL: w.URL}).Health(ctx)).Status, "ok")
	plan := testkit.Must(agent.Preflight(ctx))
	equal(t, "first step", plan.Steps[0].Tool, "linear.search_issues")

	search := &client.AuthorizeBody{Tool: "slack.search_messages", Arguments: []byte(testkit.SearchAccounts)}
	waiting := testkit.Must(agent.Authorize(ctx, search))
	equal(t, "before the answer", waiting.Decision, rules.Escalate)
	equal(t, "request", testkit.Must(agent.Request(ctx, waiting.Request.ID, time.Millisecond)).Status, rules.RequestOpen)
	w.As("sales-lead").ApproveAndMerge(waiting.Request.Branch)
	equal(t, "request", testkit.Must(agent.Request(ctx, waiting.Request.ID, time.Minute)).Status, rules.RequestApproved)
	allowed := testkit.Must(agent.Authorize(ctx, search))
	equal(t, "after the answer", allowed.Decision, rules.Allow)
	equal(t, "proof", testkit.Must(agent.Proof(ctx, allowed.Proof)).Call.Tool, search.Tool)
	equal(t, "an id that is a path", codeOf(agent.Proof(ctx, "../session")), codeOf(agent.Proof(ctx, "nothing")))

	equal(t, "hook", testkit.Must(agent.Hook(ctx, &client.HookQuestion{Tool: "mcp__no__such"})).Pass, false)
	equal(t, "exec", testkit.Must(agent.Exec(ctx, &client.AuthorizeBody{Tool: "no.such"})).Decision, rules.Deny)

	auditor := &client.Client{URL: w.URL, Token: w.Key("sales", "audit:read")}
	page := testkit.Must(auditor.Decisions(ctx, client.DecisionFilter{Limit: 1, Outcome: rules.Allow}))
	equal(t, "audited", page.Decisions[0].Proof, allowed.Proof)
	equal(t, "an agent's audit", codeOf(agent.Decisions(ctx, client.DecisionFilter{})), "forbidden")

	child := testkit.Must(agent.Delegate(ctx, &client.DelegationBody{Agent: "renewal-bot", TTL: rules.Duration(time.Minute)}))
	equal(t, "the child's root", rules.RootOf(child.Session), session)
	agent.Token = testkit.Must(agent.RenewToken(ctx)).Token
	equal(t, "session", testkit.Must(agent.Session(ctx)).ID, session)
	equal(t, "status", testkit.Must(agent.EndSession(ctx)).Status, rules.Ended)

	agent.Token = "wrong"
	_, err := agent.Session(ctx)
	equal(t, "a wrong token", codeOf(nil, err), "invalid_auth")
	equal(t, "it is a refusal", errors.Is(err, rules.ErrRefused), true)
}

func TestEveryMemoryRoute(t *testing.T) {
	w := testkit.New(t, nil)
	w.Serve()
	ctx, service := t.Context(), &client.Client{URL: w.URL, Token: w.Key("sales", "admin")}
	where := memory.Context{Branch: "fix/a&b"}

	learned := memory.Observation{Text: "Acme renews in March", Kind: memory.Gotcha, Context: where}
	episode := testkit.Must(service.Remember(ctx, memory.NewEpisode{Observation: learned}))
	equal(t, "episode", testkit.Must(service.Episode(ctx, episode.ID)).Text, learned.Text)
	equal(t, "recalled", testkit.Must(service.Recall(ctx, memory.Query{Query: "acme"})).Results[0].ID, episode.ID)

	playbook := testkit.Must(service.RegeneratePlaybook(ctx, where))
	equal(t, "found", testkit.Must(service.FindPlaybook(ctx, where)).ID, playbook.ID)
	testkit.Must(service.EditPlaybook(ctx, playbook.ID, memory.PlaybookEdit{Notes: new("Call first")}))
	equal(t, "notes", testkit.Must(service.Playbook(ctx, playbook.ID)).Notes, "Call first")
	withdrawn := testkit.Must(service.WithdrawEpisode(ctx, memory.Invalidation{ID: episode.ID, Reason: "wrong"}))
	equal(t, "withdrawn", withdrawn.Invalidated.Reason, "wrong")

	acme := testkit.Must(service.CreateEntity(ctx, memory.NewEntity{Name: memory.Name{Kind: "company", Name: "Acme"}}))
	plan := testkit.Must(service.CreateEntity(ctx, memory.NewEntity{Name: memory.Name{Kind: "plan", Name: "Gold"}}))
	edge := testkit.Must(service.CreateEdge(ctx, memory.NewEdge{From: acme.ID, To: plan.ID, Relation: "buys"}))
	equal(t, "the entity's edge", testkit.Must(service.Entity(ctx, acme.ID, memory.Moment{})).Edges[0].ID, edge.ID)
	equal(t, "before it held", testkit.Must(service.Edge(ctx, edge.ID, memory.Moment{AsOf: edge.ValidFrom - 1})).Valid, false)
	equal(t, "once ended", testkit.Must(service.InvalidateEdge(ctx, memory.Invalidation{ID: edge.ID})).Valid, false)
	equal(t, "no such edge", codeOf(service.Edge(ctx, "ed_none", memory.Moment{})), "not_found")
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token went elsewhere") }))
	defer elsewhere.Close()
	moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer moved.Close()
	testkit.Holds(t, codeOf((&client.Client{URL: moved.URL, Token: "t"}).Session(t.Context())), "is not this daemon's")
}

func TestThePackageDoesNotLinkDolt(t *testing.T) {
	dependencies := string(testkit.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()))
	testkit.Holds(t, dependencies, "net/http")
	if strings.Contains(dependencies, "dolt") {
		t.Errorf("it links Dolt:\n%s", dependencies)
	}
}
