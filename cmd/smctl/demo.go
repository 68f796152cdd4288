package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/host/demo"
	"github.com/scopememory/scopememory/rules"
)

func init() { register(groupStart, (*cli).demoCommand) }

func (c *cli) demoCommand() *cobra.Command {
	var serve bool
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run the whole loop in a scratch repository",
		Long:    "Run the real commands and a real daemon on the example policy, and narrate each step. Nothing is left behind.",
		Example: "  smctl demo\n  smctl demo --serve",
		Args:    positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			audience := &narrator{p: c.out}
			if c.json {
				audience.p = newPrinter(io.Discard)
			}
			d, err := demo.Start(cmd.Context(), audience)
			if err != nil {
				return err
			}
			err = d.Play(cmd.Context())
			if err == nil && serve {
				err = c.serveDemo(cmd.Context(), d)
			} else if err == nil {
				err = c.show(audience, func(p *printer) { p.line("\nThat is the loop. `smctl init` starts a repository of your own.") })
			}
			return errors.Join(err, d.Close())
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "then leave the review console running, with requests and proposals to answer")
	return cmd
}

// serveDemo prints the ways into the demo's console, and waits for an interrupt.
func (c *cli) serveDemo(ctx context.Context, d *demo.Demo) error {
	if err := d.Populate(ctx); err != nil {
		return err
	}
	approver, approverErr := d.Link(ctx, "sales-lead")
	reviewer, err := d.Link(ctx, "reviewer")
	if err = errors.Join(approverErr, err); err != nil {
		return err
	}
	err = c.show(struct {
		URL   string           `json:"url"`
		Repo  string           `json:"repo"`
		Links []authority.Link `json:"links"`
	}{d.Daemon.Authority.URL, d.Dir, []authority.Link{approver, reviewer}}, func(p *printer) {
		p.line("\n%s Each link works once, within ten minutes.", p.paint(bold, "The console is running."))
		p.line("\nAs %s, who approves the waiting requests:\n%s", approver.User, approver.URL)
		p.line("\nAs %s, who merges the proposals:\n%s", reviewer.User, reviewer.URL)
		p.line("\nFor another link: smctl console --repo %s --key %s\nCtrl-C stops it, and removes the repository.",
			d.Dir, d.Key(approver.User))
	})
	if err == nil {
		<-ctx.Done()
	}
	return err
}

// narrator prints the demo, and keeps what --json reports of it.
type narrator struct {
	p         *printer
	Scenes    []string        `json:"scenes"`
	Decisions []rules.Outcome `json:"decisions"`
}

func (n *narrator) Scene(title, text string) {
	n.Scenes = append(n.Scenes, title)
	n.p.line("\n%s\n%s", n.p.paint(bold, fmt.Sprintf("%d. %s", len(n.Scenes), title)), text)
}

func (n *narrator) Command(ctx context.Context, user, repo, key string, args ...string) (string, error) {
	shown := make([]string, len(args))
	for i, arg := range args {
		shown[i] = strings.TrimPrefix(arg, repo+"/")
		if strings.Contains(arg, " ") {
			shown[i] = strconv.Quote(arg)
		}
	}
	n.p.line("\n%s %s", n.p.paint(faint, user+"$"), n.p.paint(bold, "smctl "+strings.Join(shown, " ")))
	var token bytes.Buffer
	stdout := n.p.w
	if args[0] == "delegate" { // the token is for the agent, not for the screen
		stdout = &token
	}
	if status := run(ctx, append([]string{"--repo", repo, "--key", key}, args...), strings.NewReader(""), stdout, n.p.w); status != 0 {
		return "", fmt.Errorf("the demo stopped: `smctl %s` failed", args[0])
	}
	return token.String(), nil
}

func (n *narrator) Preflight(reply *client.PreflightReply) {
	n.p.line("\n%s %s", n.p.paint(faint, "agent>"), n.p.paint(bold, "POST /v1/preflight"))
	var rows [][]any
	for _, step := range reply.Steps {
		rows = append(rows, []any{step.Tool, step.Resources, step.Calls, step.Status})
	}
	n.p.table([]string{"TOOL", "RESOURCES", "CALLS", "STATUS"}, rows)
}

func (n *narrator) Call(tool, arguments string, reply *client.AuthorizeReply) {
	n.Decisions = append(n.Decisions, reply.Decision)
	n.p.line("\n%s %s %s", n.p.paint(faint, "agent>"), n.p.paint(bold, tool), arguments)
	n.p.line("%s  %s", n.p.outcome(reply.Decision), reply.Message)
}
