package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/scopememory/scopememory/internal/command"
	"github.com/scopememory/scopememory/internal/hook"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/internal/wording"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// Health grades a finding.
type Health string

// The grades. Only Failed means that something does not work.
const (
	Healthy Health = "ok"
	Warning Health = "warning"
	Failed  Health = "failed"
)

// Finding is the result of one check. Unless it is healthy, its message names the fix.
type Finding struct {
	Area    string `json:"area"`
	Status  Health `json:"status"`
	Message string `json:"message"`
}

// Findings are in the order in which they should be fixed.
type Findings []Finding

// Add appends a finding.
func (f *Findings) Add(area string, status Health, format string, args ...any) {
	*f = append(*f, Finding{area, status, fmt.Sprintf(format, args...)})
}

// Check appends a failure for an error, and a healthy finding for nil.
func (f *Findings) Check(area string, err error, format string, args ...any) {
	if err != nil {
		f.Add(area, Failed, "%v", err)
	} else {
		f.Add(area, Healthy, format, args...)
	}
}

// ExamineRequest names files to check if no daemon is running. A daemon's own are checked otherwise.
type ExamineRequest struct{ Upstreams, Commands string }

// Examine checks the repository, the daemon, the credentials and the upstreams.
var Examine = define("examine", (*App).examine)

// WhoAmI returns the user whose key the person holds.
var WhoAmI = defineSigned("whoami", func(a *App, ctx context.Context, call *Call, _ None) (string, error) {
	return a.authenticate(ctx, call, "whoami", "")
})

func (a *App) examine(ctx context.Context, _ *Call, request ExamineRequest) (Findings, error) {
	main, err := a.Main(ctx)
	if err != nil {
		return nil, err
	}
	var f Findings
	f.Check("repository", cmp.Or(a.Gate.Main.Fault(), a.LedgerFault()), "main is at %s", wording.Short(main.Commit))
	a.examineKeys(&f, main.Policy)
	a.examineCatalogue(ctx, &f, main)
	pool, commands := a.Upstreams, a.Commands
	if a.URL != "" {
		f.Add("daemon", Healthy, "it serves %s", a.URL)
	} else {
		f.Add("daemon", Warning, "none is running, so this shell's environment is checked; start one with `smctl serve` or `smctl run`")
		pool, commands = a.loadSettings(&f, request)
		defer pool.Close()
	}
	usable := map[string][]upstream.Credential{} // by server
	for _, name := range rules.Names(main.Policy.Credentials) {
		credential, err := Credentials{a}.Fetch(ctx, main.Policy, name)
		f.Check("provider", err, "the credential %s can be fetched", name)
		if server := main.Policy.Credentials[name].Server; err == nil {
			usable[server] = append(usable[server], credential)
		} else if usable[server] == nil {
			usable[server] = []upstream.Credential{} // so that it is not tried without one
		}
	}
	examineUpstreams(ctx, &f, main.Policy, pool, usable)
	examineCommands(&f, main, pool, commands)
	return f, nil
}

func (a *App) examineKeys(f *Findings, policy *rules.Policy) {
	for _, path := range []string{string(a.Home), a.Home.Path(secretFile)} {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			f.Add("keys", Failed, "other users can open %s; run `chmod go-rwx` on it", path)
		}
	}
	if gap := review.QuorumGap(policy); gap != "" {
		f.Add("keys", Warning, "%s", gap)
	}
}

func (a *App) loadSettings(f *Findings, request ExamineRequest) (*upstream.Pool, command.Set) {
	var config upstream.Config
	var commands command.Set
	var err error
	if request.Upstreams != "" {
		if config, err = upstream.Load(request.Upstreams); err != nil {
			config = nil
			f.Add("upstreams", Failed, "%v", err)
		}
	}
	if request.Commands != "" {
		if commands, err = command.Load(request.Commands); err != nil {
			commands = nil
			f.Add("commands", Failed, "%v", err)
		}
	}
	return a.NewPool(config), commands
}

// examineUpstreams reaches each server with each credential that could be fetched for it, all at once.
func examineUpstreams(ctx context.Context, f *Findings, policy *rules.Policy, pool *upstream.Pool, usable map[string][]upstream.Credential) {
	found := make([]Findings, len(pool.Servers()))
	var group sync.WaitGroup
	for i, server := range pool.Servers() {
		credentials, needsOne := usable[server]
		if !needsOne {
			credentials = []upstream.Credential{{}}
		}
		group.Go(func() {
			for _, credential := range credentials {
				examineLink(ctx, &found[i], policy, pool, server, credential)
			}
		})
	}
	group.Wait()
	*f = append(*f, slices.Concat(found...)...)
}

func examineLink(ctx context.Context, f *Findings, policy *rules.Policy, pool *upstream.Pool, server string, credential upstream.Credential) {
	link := pool.Link(server, credential)
	link.Invalidate()
	catalog, err := link.Ready(ctx)
	if err != nil {
		f.Add("upstreams", Failed, "%v; check its entry in the upstreams file", err)
		return
	}
	var reviewed int
	var stale []string
	for _, id := range rules.Names(policy.Tools) {
		if name, isOwn := strings.CutPrefix(id, server+"."); isOwn {
			reviewed++
			if tool, live := policy.Tools[id], catalog.Tool(name); live == nil || live.Differs(&tool) {
				stale = append(stale, id)
			}
		}
	}
	switch {
	case len(stale) > 0:
		f.Add("upstreams", Warning, "%s has dropped or changed %s; review that with `smctl tools sync`", server, strings.Join(stale, ", "))
	case reviewed == 0:
		f.Add("upstreams", Warning, "%s answers, but policy has none of its tools; draft them with `smctl tools sync`", server)
	case credential.Name != "":
		f.Add("upstreams", Healthy, "%s answers, with %s", server, credential.Name)
	default:
		f.Add("upstreams", Healthy, "%s answers", server)
	}
}

func examineCommands(f *Findings, main *rules.Snapshot, pool *upstream.Pool, commands command.Set) {
	for _, id := range rules.Names(commands) {
		if _, reviewed := main.Policy.Tools[id]; reviewed {
			f.Add("commands", Healthy, "%s runs %s", id, commands[id].Program)
		} else {
			f.Add("commands", Warning, "policy has no tool %s, so no agent can call it; add it under `tools`", id)
		}
	}
	var unserved []string
	for id := range main.Policy.Tools {
		if server := rules.ServerOf(id); server != hook.HostServer && !pool.Has(server) && commands[id] == nil {
			unserved = append(unserved, server)
		}
	}
	if len(unserved) > 0 {
		f.Add("upstreams", Warning, "nothing serves the tools of %s; name the servers in --upstreams, or the programs in --commands", strings.Join(rules.NewSet(unserved...), ", "))
	}
}
