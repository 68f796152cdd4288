// Package doctor checks a setup from where the user stands: their key, their
// shell and their hosts' hooks, beside what the repository says of itself.
package doctor

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/internal/api"
	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/hook"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

const daemonTimeout = 5 * time.Second

// Report is all that was found. OK is set unless a check failed.
type Report struct {
	OK     bool         `json:"ok"`
	Checks app.Findings `json:"checks"`
}

// Run makes every check. One that fails does not stop the others.
func Run(ctx context.Context, repository *app.Client, request app.ExamineRequest) Report {
	var f app.Findings
	agent := api.ClientFromEnv()
	// An agent's machine should have no repository.
	if _, err := os.Stat(string(app.HomeOf(repository.Repo))); err == nil || agent.URL == "" {
		examineRepository(ctx, &f, repository, request)
	}
	if agent.Token != "" {
		examineSession(ctx, &f, agent)
	} else if agent.URL != "" {
		f.Add("session", app.Warning, "SMCTL_TOKEN is not set, so the hook would block every call; get one from `smctl delegate`, or use `smctl run`")
	}
	examineHooks(&f)
	return Report{OK: !slices.ContainsFunc(f, func(finding app.Finding) bool { return finding.Status == app.Failed }), Checks: f}
}

func examineRepository(ctx context.Context, f *app.Findings, repository *app.Client, request app.ExamineRequest) {
	found, err := app.Examine.Do(ctx, repository, request)
	if err != nil {
		f.Add("repository", app.Failed, "%v", err)
		return
	}
	*f = append(*f, found...)
	user, err := app.WhoAmI.Do(ctx, repository, app.None{})
	f.Check("keys", err, "you sign as %s", user)
}

func examineSession(ctx context.Context, f *app.Findings, agent *api.Client) {
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	switch session, err := agent.Session(ctx); {
	case err != nil:
		f.Add("session", app.Failed, "%v", err)
	case session.Session == nil || session.Status != rules.Active:
		f.Add("session", app.Failed, "the session of SMCTL_TOKEN is %s; start another with `smctl delegate` or `smctl run`", session.Status)
	default:
		f.Add("session", app.Healthy, "%s is active until %s", session.ID, session.Expires)
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); secrets.IsDaemonVariable(name) {
			f.Add("session", app.Warning, "an agent started from this shell could read %s; set it only for the daemon, or use `smctl run`", name)
		}
	}
}

func examineHooks(f *app.Findings) {
	project, err := os.Getwd()
	installed := false
	for _, host := range hook.Hosts {
		found, problem := host.Inspect(project, os.Getenv)
		if problem = errors.Join(err, problem); len(found.Files) > 0 || problem != nil {
			installed = true
			f.Check("hooks", problem, "%s has the hook in %s. %s", host.Title, strings.Join(found.Files, " and "), host.AfterInstall)
		}
	}
	if !installed {
		f.Add("hooks", app.Warning, "no host has the hook, so only calls through the gateway are checked; run `smctl hook install claude` or `smctl hook install codex`")
	}
}
