package demo

import (
	"context"
	"strings"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// playAlways tells of work that no recipe foresaw, which asks once and never again.
func (d *Demo) playAlways(ctx context.Context) {
	const read, folder = "files.read_multiple_files", "file:/srv/handbook/**"
	d.scene(
		"Always is a branch too",
		"A session without a goal waits for a file. The answer \"always\" proposes a standing step for its folder.",
	)
	request := d.wait(ctx, d.delegate(ctx), read, `{"paths": ["/srv/handbook/travel.md"]}`)
	d.smctl(ctx, "sales-lead", "approve", request, "--for", "always", "--resource", folder, "--merge")
	proposal := review.StandingPrefix + strings.TrimPrefix(request, "request/")
	d.smctl(ctx, "reviewer", "diff", proposal)
	d.smctl(ctx, "reviewer", "replay", proposal)

	d.scene("The next session runs unasked", "The merge promotes the step, for every session of the team.")
	d.smctl(ctx, "reviewer", "approve", proposal, "--merge")
	d.call(ctx, d.delegate(ctx), read, `{"paths": ["/srv/handbook/expenses.md"]}`, rules.AutoApprove)
}

// delegate starts a session, and returns its agent.
func (d *Demo) delegate(ctx context.Context, flags ...string) *client.Client {
	token := d.smctl(ctx, "sales-rep", append([]string{"delegate", "--agent", "renewal-bot", "--team", "sales"}, flags...)...)
	return &client.Client{URL: d.Daemon.Authority.URL, Token: strings.TrimSpace(token)}
}
