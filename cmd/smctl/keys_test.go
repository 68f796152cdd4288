package main

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// sharesMemory lets sales and renewal-bot carry all the daemon's scopes that a policy may name.
func sharesMemory(p *rules.Policy) {
	team, agent, more := p.Teams["sales"], p.Agents["renewal-bot"], []string{"memory:read", "memory:write", "graph:write", "audit:read"}
	team.Scopes, agent.Scopes = rules.NewSet(append(more, team.Scopes...)...), rules.NewSet(append(more, agent.Scopes...)...)
	p.Teams["sales"], p.Agents["renewal-bot"] = team, agent
}

// furnishing is one of each thing that belongs to a team. All its texts hold the word "tangerine".
type furnishing struct{ episode, entity, edge, playbook, proof string }

func (d *describedAPI) furnish(key, token string) (f furnishing) {
	d.T.Helper()
	f.episode = d.gets(200, key, "POST /v1/episodes", `{"text":"Order a tangerine with linear.create_issue","branch":"main","metadata":{"n":[1]}}`).
		Get("id")
	f.entity = d.gets(200, key, "POST /v1/entities", `{"name":"Tangerine Ltd","kind":"customer"}`).Get("id")
	f.edge = d.gets(200, key, "POST /v1/edges", `{"from":"Tangerine Ltd","to":"linear.create_issue"}`).Get("id")
	f.playbook = d.gets(200, key, "POST /v1/playbooks/regenerate", `{"branch":"main"}`).Get("id")
	f.proof = d.Authorize(token, "files.read_multiple_files", `{"paths":["/docs/sales/tangerine"]}`, rules.AutoApprove).Get("proof")
	return f
}

// memoryJob is a route or a tool that needs one of the daemon's own scopes.
type memoryJob struct {
	scope, route, tool, body string
	// existing is set if it reads or changes something of the furnishing.
	existing bool
}

func memoryJobs(f furnishing) []memoryJob {
	const read, write, graph, audit = "memory:read", "memory:write", "graph:write", "audit:read"
	note, edge := `{"text":"a note"}`, fmt.Sprintf(`{"from":%q,"to":%q}`, f.entity, f.entity)
	return []memoryJob{
		{scope: read, route: "POST /v1/recall", body: `{"query":"tangerines"}`},
		{scope: read, tool: "recall", body: `{"query":"tangerines"}`},
		{scope: read, route: "GET /v1/episodes/" + f.episode, existing: true},
		{scope: read, route: "GET /v1/entities/" + f.entity, existing: true},
		{scope: read, route: "GET /v1/edges/" + f.edge, existing: true},
		{scope: read, route: "GET /v1/playbooks?branch=main", existing: true},
		{scope: read, route: "GET /v1/playbooks/" + f.playbook, existing: true},
		{scope: read, tool: "get_playbook", body: `{"branch":"main"}`, existing: true},
		{scope: write, route: "POST /v1/episodes", body: note},
		{scope: write, tool: "remember", body: note},
		{scope: write, tool: "record_decision", body: note},
		{scope: write, tool: "record_convention", body: note},
		{scope: write, tool: "record_gotcha", body: note},
		{scope: write, tool: "record_session_outcome", body: note},
		{scope: write, route: "POST /v1/entities", body: `{"name":"a thing"}`},
		{scope: write, route: "POST /v1/edges", body: edge, existing: true},
		{scope: write, route: "PATCH /v1/playbooks/" + f.playbook, body: `{"notes":"a note"}`, existing: true},
		{scope: write, route: "POST /v1/playbooks/regenerate", body: `{"branch":"main"}`},
		{scope: write, tool: "regenerate_playbook", body: `{"branch":"main"}`},
		{scope: graph, tool: "relate", body: edge, existing: true},
		{scope: graph, route: "PATCH /v1/edges/" + f.edge + "/invalidate", existing: true},
		{scope: graph, route: "PATCH /v1/episodes/" + f.episode + "/invalidate", existing: true},
		{scope: graph, tool: "forget", body: fmt.Sprintf(`{"id":%q}`, f.edge), existing: true},
		{scope: graph, tool: "forget", body: fmt.Sprintf(`{"id":%q}`, f.episode), existing: true},
		{scope: audit, route: "GET /v1/decisions"},
		{scope: audit, route: "GET /v1/proofs/" + f.proof, existing: true},
	}
}

// holder uses one credential over both REST and the official MCP client.
type holder struct {
	*describedAPI
	credential string
	mcp        *mcp.ClientSession
}

func (d *describedAPI) holding(credential string) *holder {
	h := &holder{describedAPI: d, credential: credential}
	transport := &mcp.StreamableClientTransport{Endpoint: d.URL + "/mcp", HTTPClient: &http.Client{Transport: h}}
	h.mcp = must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(d.T.Context(), transport, nil))
	d.T.Cleanup(func() { _ = h.mcp.Close() })
	return h
}

func (h *holder) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+h.credential)
	return http.DefaultTransport.RoundTrip(r)
}

// try returns a job's reply or, if it fails, its message.
func (h *holder) try(job memoryJob) (succeeded bool, text string) {
	if job.tool != "" {
		result := must(h.mcp.CallTool(h.T.Context(), &mcp.CallToolParams{Name: job.tool, Arguments: jsontext.Value(job.body)}))
		return !result.IsError, result.Content[0].(*mcp.TextContent).Text
	}
	status, reply := h.call(h.credential, job.route, job.body)
	if code := reply.Get("error"); status != 200 && code != map[int]string{403: "forbidden", 404: "not_found"}[status] {
		h.T.Errorf("%s: status %d with %s", job.route, status, reply)
	} else if status != 200 {
		return false, reply.Get("message")
	}
	return true, string(reply)
}

// holdsOnly tries every job, and reads the list of tools.
func (h *holder) holdsOnly(jobs []memoryJob, scopes ...string) {
	var listed, wanted []string
	for _, tool := range must(h.mcp.ListTools(h.T.Context(), nil)).Tools {
		if !strings.HasPrefix(tool.Name, "auth.") || strings.HasPrefix(h.credential, "smk_") {
			listed = append(listed, tool.Name)
		}
	}
	for _, job := range jobs {
		allowed := slices.Contains(scopes, job.scope)
		if succeeded, text := h.try(job); succeeded != allowed || !allowed && text != "missing required scope: "+job.scope {
			h.T.Errorf("with %q, %s%s: succeeded is %t: %s", scopes, job.route, job.tool, succeeded, text)
		}
		if allowed && job.tool != "" {
			wanted = append(wanted, job.tool)
		}
	}
	if !slices.Equal(rules.NewSet(listed...), rules.NewSet(wanted...)) {
		h.T.Errorf("with %q the tools are %q, want %q", scopes, listed, wanted)
	}
}

func TestEveryRouteAndToolWithEveryScope(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sharesMemory)
	w.serve()
	d, admin := w.described(), w.Key("sales", "admin")
	_, token := w.Delegate()
	f := d.furnish(admin, token)
	jobs, every := memoryJobs(f), []string{"memory:read", "memory:write", "graph:write", "audit:read"}

	// Another team's key goes first, while there is still something to find and to invalidate.
	stranger, owner := d.holding(w.Key("finance", "admin")), d.holding(admin)
	for _, job := range jobs {
		succeeded, text := stranger.try(job)
		if succeeded == job.existing || job.existing && !strings.Contains(text, "not found") ||
			strings.Contains(strings.ToLower(text), "tangerine") {
			t.Errorf("another team's key, %s%s: succeeded is %t: %s", job.route, job.tool, succeeded, text)
		}
	}
	for _, job := range jobs {
		if strings.HasSuffix(job.scope, ":read") {
			if _, text := owner.try(
				job,
			); !strings.Contains(strings.ToLower(text), "tangerine") || strings.Contains(text, "invalidated") ||
				strings.Contains(text, "a note") {
				t.Errorf("after another team's key, %s%s gives %s", job.route, job.tool, text)
			}
		}
	}

	owner.holdsOnly(jobs, every...)
	withoutProof := jobs[:len(jobs)-1] // an agent reads its own proofs with no scope
	for _, scope := range every {
		d.holding(w.Key("sales", scope)).holdsOnly(jobs, scope)
		_, token := w.delegate("--scope", scope)
		if scope == "audit:read" {
			scope = "nothing: a delegation cannot carry it"
		}
		d.holding(token).holdsOnly(withoutProof, scope)
	}
	child := d.gets(200, token, "POST /v1/delegations", `{"agent":"new-bot"}`).Get("token")
	d.holding(child).holdsOnly(withoutProof) // the user consented, but new-bot lacks them
	w.refused(`"admin"`, "sales-rep", "delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", "Work", "--scope", "admin")

	for _, route := range []string{
		"POST /v1/preflight", "POST /v1/authorize", "POST /v1/hook", "POST /v1/exec", "GET /v1/requests/x",
		"POST /v1/delegations", "GET /v1/session", "DELETE /v1/session", "POST /v1/session/token",
	} {
		d.gets(403, admin, route, "", "no delegation")
	}
	for _, tool := range []string{"linear.search_issues", "auth.delegate"} {
		if succeeded, text := owner.try(
			memoryJob{tool: tool, body: `{"team":"SALES"}`},
		); succeeded ||
			!strings.Contains(text, "no delegation") {
			t.Errorf("a key called %s: %s", tool, text)
		}
	}
	d.gets(200, token, "DELETE /v1/session", "")
	d.gets(403, token, "POST /v1/recall", `{"query":"x"}`, "is ended")
}

func TestTheLifeOfAKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	create := func(team, scope string, more ...string) []string {
		return append([]string{"key", "create", "--team", team, "--scope", scope}, more...)
	}
	before := w.ok("reviewer", create("sales", "memory:read")...) // without a daemon
	w.serve()
	d := w.described()
	use := func(want int, key testkit.Document, parts ...string) {
		t.Helper()
		d.gets(want, key.Get("key"), "POST /v1/recall", `{"query":"x"}`, parts...)
	}
	w.refused("only the approvers of team sales", "sales-rep", create("sales", "memory:read")...)
	w.refused("only the approvers of team finance", "sales-lead", create("finance", "memory:read")...)
	w.refused("only team security", "sales-lead", create("sales", "admin")...)
	for want, args := range map[string][]string{
		"memory:read": create("sales", "memory:raed"), "not a scope": create("sales", "offline_access"), "unknown team": create("sale", "admin"),
		"give its id": {"revoke", before.Get("key")}, "key list": {"revoke", "key_unknown"},
	} {
		if status, _, stderr := w.smctl(
			"reviewer",
			args...); status != 2 || !strings.Contains(stderr, want) ||
			strings.Contains(stderr, "smk_") {
			t.Errorf("%q: exit status %d, want 2 and %q: %s", args, status, want, stderr)
		}
	}

	leads, brief := w.ok("finance-lead", create("finance", "Memory:Read")...), w.ok("reviewer", create("sales", "admin", "--ttl", "1ms")...)
	use(200, before)
	use(200, leads)
	use(401, brief, "invalid_key", "expired")
	d.gets(401, before.Get("key")+"x", "POST /v1/recall", `{"query":"x"}`, "invalid_key")
	if status, reply := w.API(brief.Get("key"), "POST /mcp", "{}"); status != 401 || reply.Get("error") != "invalid_key" {
		t.Errorf("an expired key over MCP: %d %s", status, reply)
	}
	w.refused("may revoke it", "finance-lead", "revoke", before.Get("id"))
	w.ok("sales-lead", "revoke", before.Get("id"))
	use(401, before, "invalid_key", "revoked")
	w.Land("leaver", testkit.EditUser("finance-lead", func(u *rules.User) { u.Disabled = true }))
	use(401, leads, "invalid_key", "suspended")

	listed := w.ok("reviewer", "key", "list")
	testkit.Holds(t, listed.Get("keys.0.status")+listed.Get("keys.1.status")+listed.Get("keys.2.status"), "revokedsuspendedexpired")
	stored := string(listed) + string(w.ok("reviewer", "audit", "export")) + w.server.log.String()
	testkit.Holds(t, stored, before.Get("id"))
	if strings.Contains(stored, before.Get("key")[4:]) {
		t.Error("a key is kept in the clear")
	}
	w.ok("reviewer", "verify")
}

func TestAKeyThatWasWidenedInTheDatabaseStops(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	key := w.Key("sales", "memory:read")
	body := strings.Fields(w.Dolt("ledger", "sql", "-r", "csv", "-q", "SELECT HEX(body) AS b FROM records WHERE kind = 'key_created'"))[1]
	widened := strings.Replace(string(must(hex.DecodeString(body))), `"memory:read"`, `"admin"      `, 1)
	w.Dolt("ledger", "sql", "-q", fmt.Sprintf("UPDATE records SET body = UNHEX('%x') WHERE kind = 'key_created'", widened))
	w.serve()
	w.described().gets(401, key, "GET /v1/decisions", "", "invalid_key", "unsealed")
}

func TestAnAuditorPagesThroughItsTeamsDecisions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.EditUser("sales-rep", func(u *rules.User) { u.Teams = rules.Set{"finance", "sales"} }))
	w.serve()
	d, key := w.described(), w.Key("sales", "audit:read")
	session, token := w.Delegate()
	other := w.ok("finance-lead", "delegate", "--agent", "renewal-bot", "--team", "finance", "--goal", "Close the books").Get("token")
	var made, listed []string
	for range 3 {
		made = append(made, w.Authorize(token, "linear.search_issues", `{"team":"FIN"}`, rules.Escalate).Get("proof"))
		w.Authorize(other, "linear.delete_team", `{"team":"FIN"}`, rules.Deny)
	}
	for after, more := "0", true; more; {
		page := d.gets(200, key, "GET /v1/decisions?limit=1&session="+session+"&after="+after, "")
		after, more, listed = page.Get("next"), page.Get("more") == "true", append(listed, page.Get("decisions.0.proof"))
	}
	if !slices.Equal(listed, made) {
		t.Errorf("the pages hold %q, want %q", listed, made)
	}
	d.gets(200, key, "GET /v1/decisions?decision=DENY", "", `"decisions":[]`)
	d.gets(400, key, "GET /v1/decisions?team=finance", "", "unknown field")
	if proof := d.gets(200, key, "GET /v1/proofs/"+made[0], "", "(another team)"); strings.Contains(string(proof), "finance") {
		t.Errorf("the proof names another team: %s", proof)
	}
}
