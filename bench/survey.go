package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/scopememory/scopememory/internal/api"
	"github.com/scopememory/scopememory/internal/app"
)

func init() {
	register("survey", func(ctx context.Context, env *environment) ([]row, error) {
		return compareSites(ctx, env, timeEverything)
	})
}

const surveyRounds = 3

func timeEverything(small, large *site) {
	for _, s := range []*site{small, large} {
		for round := range surveyRounds {
			s.timeAgent()
			s.timeReviewer(round)
		}
		s.timeOperator()
	}
}

const mcpRevision = "2026-07-28"

func (s *site) timeAgent() {
	var session app.Delegated
	s.smctl("smctl delegate", "sales-rep", &session, "delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", "Prepare the Acme renewal follow-up and file next steps in Linear")
	route := func(route, id, body string, result any) {
		s.time(route, func() error { return s.send(session.Token, strings.Replace(route, "{id}", id, 1), body, result) })
	}
	mcp := func(name, method, params string) {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`, method, params, mcpRevision)
		s.time("MCP "+name, func() error { return s.send(session.Token, "POST /mcp", body, nil) })
	}
	tool := func(name, arguments string) {
		mcp(name, "tools/call", fmt.Sprintf(`"name":%q,"arguments":%s,`, name, arguments))
	}
	plan := api.PreflightReply{Request: new(api.RequestReply)}
	var decided api.AuthorizeReply
	route("GET /healthz", "", "", nil)
	route("GET /metrics", "", "", nil)
	route("POST /v1/preflight", "", "{}", &plan)
	route("POST /v1/authorize", "", `{"tool":"linear.search_issues","arguments":{"team":"SALES"}}`, &decided)
	route("GET /v1/proofs/{id}", decided.Proof, "", nil)
	route("GET /v1/requests/{id}", plan.Request.ID, "", nil)
	route("POST /v1/delegations", "", `{"agent":"new-bot"}`, nil)
	route("GET /v1/session", "", "", nil)
	route("POST /v1/session/token", "", "", nil)
	route("POST /v1/episodes", "", `{"text":"Acme renews in March, and linear.create_issue needs a title"}`, nil)
	route("POST /v1/recall", "", `{"query":"When does Acme renew?"}`, nil)
	mcp("tools/list", "tools/list", "")
	tool("auth.preflight_goal", "{}")
	tool("auth.show_decision_proof", fmt.Sprintf(`{"proof":%q}`, decided.Proof))
	tool("auth.delegate", `{"agent":"new-bot"}`)
	tool("remember", `{"text":"Acme prefers email"}`)
	tool("recall", `{"query":"Acme"}`)
	s.smctl("smctl branch", "sales-lead", nil, "branch")
	s.smctl("smctl diff (request)", "sales-lead", nil, "diff", plan.Request.Branch)
	s.smctl("smctl approve --merge (request)", "sales-lead", nil, "approve", plan.Request.Branch, "--merge")
	s.smctl("smctl explain", "reviewer", nil, "explain", decided.Proof)
	s.smctl("smctl session list", "reviewer", nil, "session", "list")
	s.smctl("smctl revoke", "sales-rep", nil, "revoke", session.Session)
}

func (s *site) timeReviewer(round int) {
	folder := filepath.Join(string(s.repository), "policy")
	s.smctl("smctl export", "reviewer", nil, "export", folder)
	s.time("", func() error {
		path := filepath.Join(folder, "recipes.yaml")
		text, err := os.ReadFile(path)
		step := "[file:/docs/sales/**], approval: auto, ttl: 15m, calls: "
		text = bytes.ReplaceAll(text, []byte("'file:/docs/sales/**'"), []byte("file:/docs/sales/**"))
		return errors.Join(err, os.WriteFile(path, bytes.Replace(text, []byte(fmt.Sprint(step, 20+round)), []byte(fmt.Sprint(step, 21+round)), 1), 0o600))
	})
	s.smctl("smctl apply", "sales-rep", nil, "apply", folder, "--branch", "more")
	for _, command := range []string{"diff", "replay", "check", "approve", "merge"} {
		s.smctl("smctl "+command, "reviewer", nil, command, "more")
	}
	for _, command := range [][]string{
		{"test"}, {"log"}, {"blame", "renewal-prep"}, {"access", "linear_team:SALES"}, {"sql", "SELECT * FROM recipes WHERE team = 'sales'"},
		{"stats", "--team", "sales"}, {"key", "list"},
	} {
		s.smctl("smctl "+command[0], "reviewer", nil, command...)
	}
}

// timeOperator does, once, the work that reads all history.
func (s *site) timeOperator() {
	s.smctl("smctl stats (all teams)", "reviewer", nil, "stats")
	s.smctl("smctl learn", "reviewer", nil, "learn", "--team", "sales", "--branch", "learned")
	s.smctl("smctl verify", "reviewer", nil, "verify")
	s.smctl("smctl audit export", "reviewer", nil, "audit", "export")
	s.smctl("smctl backup", "reviewer", nil, "backup", filepath.Join(string(s.repository), "backup"))
	s.time("", s.stop)
	for range surveyRounds {
		s.smctl("smctl log, without a daemon", "reviewer", nil, "log")
	}
}
