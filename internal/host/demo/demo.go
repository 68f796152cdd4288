// Package demo runs the whole loop, with the real commands and a real daemon, in a scratch repository.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/ops/policies"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// Audience is shown what happens, and runs the people's commands.
type Audience interface {
	// Scene starts a part of the story.
	Scene(title, text string)
	// Command runs smctl as a user, and shows it. It returns the standard output.
	Command(ctx context.Context, user, repo, key string, args ...string) (string, error)
	// Preflight and Call show what the agent was told.
	Preflight(reply *client.PreflightReply)
	Call(tool, arguments string, reply *client.AuthorizeReply)
}

// Demo is a scratch repository of the example policy, with its daemon running.
// After its first error it does nothing more.
type Demo struct {
	Dir    string
	Daemon *daemon.Daemon

	audience Audience
	policy   *rules.Policy
	err      error
}

// Start makes the repository, with a key for each user, and starts its daemon.
func Start(ctx context.Context, audience Audience) (*Demo, error) {
	dir, err := os.MkdirTemp("", "scopememory-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{Dir: dir, audience: audience, policy: examples.Policy()}
	for name, user := range d.policy.Users {
		signer, err := identity.WriteNewKey(d.Key(name))
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		user.Keys = rules.Set{identity.PublicLine(signer.PublicKey())}
		d.policy.Users[name] = user
	}
	_, err = repository.Create(ctx, dir, d.policy, nil)
	if err == nil {
		d.Daemon, err = daemon.Start(ctx, daemon.Options{Dir: dir, Listen: "127.0.0.1:0"})
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Key returns the path of a user's private key.
func (d *Demo) Key(user string) string { return filepath.Join(d.Dir, user+".key") }

// Close stops the daemon and removes the repository.
func (d *Demo) Close() (err error) {
	if d.Daemon != nil {
		err = d.Daemon.Stop()
	}
	return errors.Join(err, os.RemoveAll(d.Dir))
}

func (d *Demo) scene(title, text string) {
	if d.err == nil {
		d.audience.Scene(title, text)
	}
}

func (d *Demo) smctl(ctx context.Context, user string, args ...string) (stdout string) {
	if d.err == nil {
		stdout, d.err = d.audience.Command(ctx, user, d.Dir, d.Key(user), args...)
	}
	return stdout
}

// apply writes an edit of the policy as files, and commits it on a branch.
func (d *Demo) apply(ctx context.Context, user, branch, message string, edit func(*rules.Policy)) {
	policy, folder := d.policy.Clone(), filepath.Join(d.Dir, "policy")
	edit(policy)
	files, err := rules.Export(policy)
	d.err = errors.Join(d.err, err)
	if d.err == nil {
		d.err = policies.WriteFolder(folder, files, true)
	}
	d.smctl(ctx, user, "apply", folder, "--branch", branch, "-m", message)
}

// preflight returns the branch of the request that it opens.
func (d *Demo) preflight(ctx context.Context, agent *client.Client) (branch string) {
	var reply *client.PreflightReply
	if d.err == nil {
		reply, d.err = agent.Preflight(ctx)
	}
	if d.err == nil && reply.Request == nil {
		d.err = errors.New("the preflight opened no request")
	}
	if d.err != nil {
		return ""
	}
	d.audience.Preflight(reply)
	return reply.Request.Branch
}

// call makes a call, and ends the story if the decision is not the one that it tells of.
func (d *Demo) call(ctx context.Context, agent *client.Client, tool, arguments string, told rules.Outcome) *client.AuthorizeReply {
	var reply *client.AuthorizeReply
	if d.err == nil {
		reply, d.err = agent.Authorize(ctx, &client.AuthorizeBody{Tool: tool, Arguments: []byte(arguments)})
	}
	if d.err != nil {
		return &client.AuthorizeReply{}
	}
	d.audience.Call(tool, arguments, reply)
	if reply.Decision != told {
		d.err = fmt.Errorf("%s should have got %s", tool, told)
	}
	return reply
}

// wait makes a call that must wait, and returns the branch of its request.
func (d *Demo) wait(ctx context.Context, agent *client.Client, tool, arguments string) (branch string) {
	reply := d.call(ctx, agent, tool, arguments, rules.Escalate)
	if reply.Request == nil {
		return ""
	}
	return reply.Request.Branch
}
