package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/rules"
)

// site is a served repository that holds the example policy, alone or beside the workload.
// After its first error it does nothing more.
type site struct {
	repository
	ctx    context.Context
	daemon *daemon.Daemon
	times  map[string][]time.Duration
	err    error
}

// compareSites has both sites take turns at some work, and lists it by slowdown.
func compareSites(ctx context.Context, env *environment, work func(small, large *site)) (rows []row, err error) {
	both := examples.Policy()
	extra := env.Workload.Policy
	maps.Copy(both.Teams, extra.Teams)
	maps.Copy(both.Users, extra.Users)
	maps.Copy(both.Agents, extra.Agents)
	maps.Copy(both.Kinds, extra.Kinds)
	maps.Copy(both.Resources, extra.Resources)
	maps.Copy(both.Credentials, extra.Credentials)
	maps.Copy(both.Tools, extra.Tools)
	maps.Copy(both.Recipes, extra.Recipes)
	maps.Copy(both.Rules, extra.Rules)
	var sites []*site
	for i, policy := range []*rules.Policy{examples.Policy(), both} {
		s := &site{ctx: ctx, times: map[string][]time.Duration{}}
		dir, _ := os.MkdirTemp(env.Dir, "site")
		if s.repository, err = newRepository(ctx, dir, withMemory(policy), "sales-rep", "sales-lead", "finance-lead", "reviewer"); err == nil && i > 0 {
			err = s.addHistory(ctx, env.Workload)
		}
		if err == nil {
			s.daemon, err = daemon.Start(ctx, daemon.Options{Repo: dir, Listen: "127.0.0.1:0"})
		}
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, s.stop()) }()
		sites = append(sites, s)
	}
	small, large := sites[0], sites[1]
	work(small, large)
	for name, times := range large.times {
		rows = append(rows, row{Work: name, Ours: took(median(times)), Peer: took(median(small.times[name])), PeerName: "on the example"})
		if name == approvalWork {
			rows[len(rows)-1].AtMost = approvalTarget
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(b.ratio(), a.ratio()) })
	return rows, errors.Join(small.err, large.err)
}

func withMemory(p *rules.Policy) *rules.Policy {
	team, agent := p.Teams["sales"], p.Agents["renewal-bot"]
	team.Scopes = rules.NewSet(append(slices.Clone(team.Scopes), "memory:read", "memory:write")...)
	agent.Scopes = team.Scopes
	p.Teams["sales"], p.Agents["renewal-bot"] = team, agent
	return p
}

func (s *site) stop() error {
	if s.daemon == nil {
		return nil
	}
	defer func() { s.daemon = nil }()
	return s.daemon.Stop()
}

// time runs some work and notes how long it took, unless its name is empty.
func (s *site) time(name string, work func() error) {
	if s.err != nil {
		return
	}
	start := time.Now()
	if err := work(); err != nil {
		s.err = fmt.Errorf("%s: %w", name, err)
	} else if name != "" {
		s.times[name] = append(s.times[name], time.Since(start))
	}
}

// smctl runs the real binary with --json, and reads its output into result, which may be nil.
func (s *site) smctl(name, user string, result any, args ...string) {
	s.time(name, func() error {
		cmd := exec.CommandContext(s.ctx, "../bin/smctl", append([]string{"--repo", string(s.repository), "--key", s.keyFile(user), "--json"}, args...)...)
		var stdout, stderr bytes.Buffer
		if cmd.Stderr = &stderr; result != nil {
			cmd.Stdout = &stdout
		}
		if err := cmd.Run(); err != nil || result == nil {
			if err != nil {
				err = fmt.Errorf("%w: %s", err, stderr.Bytes())
			}
			return err
		}
		return json.Unmarshal(stdout.Bytes(), result)
	})
}

// send calls a route, and reads its reply into result, which may be nil.
func (s *site) send(token, route, body string, result any) error {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.ctx, method, s.daemon.App.URL+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if path == "/mcp" {
		var message struct {
			Method string `json:"method"`
			Params struct {
				Name string `json:"name"`
			} `json:"params"`
		}
		_ = json.Unmarshal([]byte(body), &message) // the gateway judges it
		request.Header.Set("MCP-Protocol-Version", mcpRevision)
		if request.Header.Set("Mcp-Method", message.Method); message.Params.Name != "" {
			request.Header.Set("Mcp-Name", message.Params.Name)
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices || bytes.Contains(reply, []byte(`"isError":true`)) {
		return errors.Join(err, fmt.Errorf("%s: %.300s", response.Status, reply))
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(reply, result)
}
