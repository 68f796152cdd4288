package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("repository", benchRepository) }

// repoFolder is the folder of a real repository, for [testkit.Open] or smctl's --repo.
type repoFolder string

// keyFile returns the path of a user's private key.
func (r repoFolder) keyFile(user string) string { return filepath.Join(string(r), user+".key") }

// newRepository makes a repository of a policy in a folder that exists. The named users get keys.
func newRepository(ctx context.Context, dir string, policy *rules.Policy, signers ...string) (repoFolder, error) {
	r, policy := repoFolder(dir), policy.Clone()
	for _, name := range signers {
		signer, err := identity.WriteNewKey(r.keyFile(name))
		if err != nil {
			return "", err
		}
		user := policy.Users[name]
		user.Keys = rules.Set{identity.PublicLine(signer.PublicKey())}
		policy.Users[name] = user
	}
	_, err := repository.Create(ctx, dir, policy, nil)
	return r, err
}

// addHistory records the workload's calls, under the policy in force.
func (r repoFolder) addHistory(ctx context.Context, w *workload.Workload) error {
	opened, err := testkit.Open(ctx, string(r))
	if err != nil {
		return err
	}
	main, err := opened.Main(ctx)
	if err == nil {
		err = recordHistory(ctx, opened.Store, w, main)
	}
	return errors.Join(err, opened.Close())
}

// benchRepository times what each command pays before it can start, on a repository with some history.
func benchRepository(ctx context.Context, env *environment) ([]row, error) {
	start := time.Now()
	r, err := newRepository(ctx, env.Dir, env.Workload.Policy, workload.Reviewer)
	if err != nil {
		return nil, err
	}
	created := row{Work: "Repository: create", Ours: took(time.Since(start))}
	short := *env.Workload
	short.Scale.Calls /= 100
	if err := r.addHistory(ctx, &short); err != nil {
		return nil, err
	}
	start = time.Now()
	opened, err := testkit.Open(ctx, string(r))
	if err != nil {
		return nil, err
	}
	_, err = opened.Main(ctx)
	return []row{created, {Work: "Repository: open and read main", Ours: took(time.Since(start))}}, errors.Join(err, opened.Close())
}
