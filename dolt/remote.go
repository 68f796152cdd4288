package dolt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dolthub/dolt/go/libraries/doltcore/dbfactory"
	"github.com/dolthub/dolt/go/libraries/doltcore/env"

	"github.com/scopememory/scopememory/rules"
)

// LedgerRef is where a git remote keeps the ledger. The policy is at Dolt's usual refs/dolt/data.
const LedgerRef = "refs/dolt/ledger"

// Remote is the address of a folder or a git repository that holds copies of the databases.
type Remote string

// ParseRemote reads an address as git would take it, or a folder's path. A path
// that ends in .git is a git repository.
func ParseRemote(address string) (Remote, error) {
	scheme, _, hasScheme := strings.Cut(address, "://")
	switch {
	case address == "":
		return "", errors.New("name a remote: a folder, or a git repository's address")
	case scheme == "http" || scheme == "https" || scheme == "ssh":
		address = "git+" + address
	case !hasScheme && !strings.Contains(strings.Split(address, "/")[0], ":"): // which is how git tells host:path
		path, err := filepath.Abs(address)
		if err != nil {
			return "", err
		}
		address = "file://" + path
	}
	if normal, isGit, err := env.NormalizeGitRemoteUrl(address); isGit && err == nil {
		u, _ := url.Parse(normal)
		if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "git+ssh" {
			return "", errors.New("the remote's address is stored, so it must hold no password or token; give that to git's credential helper")
		}
		return Remote(normal), nil
	}
	if !strings.HasPrefix(address, "file:///") {
		return "", errors.New("a remote is a folder, or a git repository such as https://github.com/org/policy.git or git@github.com:org/policy.git")
	}
	return Remote(address), nil
}

// Name is what Dolt calls the remote.
func (r Remote) Name() string { return fmt.Sprintf("smctl-%.6x", sha256.Sum256([]byte(r))) }

func (r Remote) isGit() bool { return strings.HasPrefix(string(r), "git+") }

// Transfer is a job's access to one remote.
type Transfer struct {
	ctx    context.Context
	store  *Store
	remote Remote
}

// transferring is held for a whole transfer, since Dolt's open git remotes belong to the process.
var transferring sync.Mutex

// Transfer runs a job that talks to a remote.
func (s *Store) Transfer(ctx context.Context, remote Remote, job func(*Transfer) error) error {
	transferring.Lock()
	defer transferring.Unlock()
	// Dolt would go on believing in what it last read or wrote there.
	defer dbfactory.TeardownGitRemotes(context.WithoutCancel(ctx))
	return job(&Transfer{ctx, s, remote})
}

// on runs a job on a database that knows the remote.
func (t *Transfer) on(database string, job func(session) error) error {
	add, args := "CALL DOLT_REMOTE('add', ?, ?)", values(t.remote.Name(), string(t.remote))
	if database == "ledger" && t.remote.isGit() {
		add = "CALL DOLT_REMOTE('add', '--ref', '" + LedgerRef + "', ?, ?)"
	} else if database == "ledger" {
		args[1] = string(t.remote) + "/ledger"
	}
	return t.store.on(t.ctx, database, func(q session) error {
		var name string
		err := q.one("SELECT name FROM dolt_remotes WHERE name = ?", args[:1], &name)
		if errors.Is(err, ErrNotFound) {
			err = q.exec(add, args...)
		}
		if err != nil {
			return err
		}
		return job(q)
	})
}

// Fetch copies the remote's policy commits, and returns the head of each of its branches. It moves no branch.
func (t *Transfer) Fetch() (heads map[string]string, err error) { return t.fetch("policy") }

func (t *Transfer) fetch(database string) (map[string]string, error) {
	heads := map[string]string{}
	return heads, t.on(database, func(q session) error {
		if err := q.exec("CALL DOLT_FETCH('--prune', ?)", t.remote.Name()); err != nil {
			return fmt.Errorf("fetching from %s: %w", t.remote, err)
		}
		var name, head string
		return q.each("SELECT name, hash FROM dolt_remote_branches", nil, values(&name, &head), func() error {
			if branch, ours := strings.CutPrefix(name, "remotes/"+t.remote.Name()+"/"); ours && CheckBranchName(branch) == nil {
				heads[branch] = head
			}
			return nil
		})
	})
}

// Push sets a branch of the remote to ours. Unless forced, it only moves it forward.
func (t *Transfer) Push(branch string, force bool) error {
	if force {
		return t.push("policy", branch, "CALL DOLT_PUSH('--force', ?, ?)", branch)
	}
	return t.push("policy", branch, "CALL DOLT_PUSH(?, ?)", branch)
}

// Delete removes a branch from the remote.
func (t *Transfer) Delete(branch string) error {
	return t.push("policy", branch, "CALL DOLT_PUSH('--force', ?, ?)", ":"+branch)
}

func (t *Transfer) push(database, branch, call, refspec string) error {
	if err := CheckBranchName(branch); err != nil {
		return err
	}
	return t.on(database, func(q session) error {
		if err := q.exec(call, t.remote.Name(), refspec); err != nil {
			return fmt.Errorf("pushing the %s's %s to %s: %w", database, branch, t.remote, err)
		}
		return nil
	})
}

// PushLedger sends the ledger, as far as it has been committed.
func (t *Transfer) PushLedger() error { return t.push("ledger", Main, "CALL DOLT_PUSH(?, ?)", Main) }

// PullLedger replaces the ledger with the remote's, which must hold all its
// records. It reports false if the remote has no ledger.
func (t *Transfer) PullLedger() (found bool, err error) {
	heads, err := t.fetch("ledger")
	if err != nil || !isHash(heads[Main]) {
		return false, err
	}
	ours, err := t.store.Head(t.ctx)
	if err != nil {
		return false, err
	}
	return true, t.on("ledger", func(q session) error {
		var hash []byte
		err := q.one("SELECT hash FROM records AS OF '"+heads[Main]+"' WHERE seq = ?", values(int64(ours.Seq)), &hash)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if ours.Seq > 0 && string(hash) != string(ours.Hash[:]) {
			return rules.Refusef("the remote's ledger does not follow from record %d of this one, so it was cut or edited; nothing of it was taken", ours.Seq)
		}
		return errors.Join(q.exec("CALL DOLT_RESET('--hard', ?)", heads[Main]), q.exec(heldSchema))
	})
}

// Clone makes the policy database from the remote's, and an empty ledger. It returns
// the commit that claims to be the first; nothing has been verified.
func (t *Transfer) Clone() (first string, err error) {
	err = t.store.on(t.ctx, "", func(q session) error {
		if err := q.exec("CALL DOLT_CLONE('--remote', ?, '--branch', ?, ?, 'policy')", t.remote.Name(), Main, string(t.remote)); err != nil {
			return fmt.Errorf("cloning %s: %w; `smctl push` puts a repository there", t.remote, err)
		}
		// The only commit before it is the empty one that Dolt starts every database with.
		return errors.Join(q.exec("USE policy"), q.one("SELECT commit_hash FROM dolt_log ORDER BY commit_order LIMIT 1 OFFSET 1", nil, &first))
	})
	if err != nil {
		return "", err
	}
	return first, t.store.CreateLedger(t.ctx)
}
