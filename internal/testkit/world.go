// Package testkit starts repositories and daemons, for tests and benchmarks. A test starts from [New]:
//
//	w := testkit.New(t, nil)
//	w.Propose("sales-rep", "more", testkit.Searches(99))
//	w.Refused("not in team security", "sales-lead").Approve("more")
//	w.As("reviewer").ApproveAndMerge("more")
//	w.Serve()
//	_, token := w.Delegate()
//	w.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
//
// It imports the whole daemon, so a package below that uses it from its external _test package.
package testkit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/ops/policies"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// World is a repository of the example policy in a scratch folder.
type World struct {
	T   *testing.T
	Dir string
	// URL is where API and Authorize send their requests. Serve sets it.
	URL string
	// Daemon and Log are those of the latest Serve.
	Daemon *daemon.Daemon
	Log    *Buffer

	stop func() error
}

// New creates the repository. The edit, which may be nil, changes the policy first.
func New(t *testing.T, edit func(*rules.Policy)) *World {
	t.Helper()
	w := &World{T: t, Dir: t.TempDir()}
	WriteExample(w.Dir, edit)
	if _, err := policies.Init(t.Context(), w.Dir, w.Path("policy"), nil); err != nil {
		t.Fatal(err)
	}
	return w
}

// WriteExample writes the example policy to dir/policy, as export would, and a key
// for each of its users to dir/keys/<user>. A second reviewer, reviewer-2, joins them.
func WriteExample(dir string, edit func(*rules.Policy)) {
	policy := examples.Policy()
	policy.Users["reviewer-2"] = rules.User{Teams: rules.Set{"security"}}
	if edit != nil {
		edit(policy)
	}
	Check(os.MkdirAll(filepath.Join(dir, "keys"), 0o700))
	for name, user := range policy.Users {
		key := Must(identity.WriteNewKey(filepath.Join(dir, "keys", name)))
		user.Keys = rules.Set{identity.PublicLine(key.PublicKey())}
		policy.Users[name] = user
	}
	Check(policies.WriteFolder(filepath.Join(dir, "policy"), Must(rules.Export(policy)), false))
}

// Path returns a path in the world's folder.
func (w *World) Path(parts ...string) string {
	return filepath.Join(append([]string{w.Dir}, parts...)...)
}

// Propose applies an edit of main's policy on a branch, as a user.
func (w *World) Propose(user, branch string, edit func(*rules.Policy)) {
	w.T.Helper()
	exported := Must(policies.Export.Do(w.T.Context(), w.Client(user), ""))
	policy := Must(rules.Parse(exported.Files, rules.BuiltinRules)).Policy
	edit(policy)
	Do(w.As(user), policies.Apply, policies.ApplyRequest{Files: Must(rules.Export(policy)), Branch: branch})
}

// Land gets an edit onto main the proper way.
func (w *World) Land(branch string, edit func(*rules.Policy)) {
	w.T.Helper()
	w.Propose("sales-rep", branch, edit)
	w.As("reviewer").ApproveAndMerge(branch)
}

// MainCommit returns the last verified commit of main.
func (w *World) MainCommit() string {
	w.T.Helper()
	return w.As("reviewer").Log().Get("0.commit")
}

// Delegate starts sales-rep's session for renewal-bot: with some scopes, or else with the recipe renewal-prep.
func (w *World) Delegate(scopes ...string) (session, token string) {
	w.T.Helper()
	delegation := rules.Delegation{Agent: "renewal-bot", Team: "sales", Goal: "Do the work", Scopes: scopes}
	if len(scopes) == 0 {
		delegation.Recipe = "renewal-prep"
	}
	reply := w.As("sales-rep").Delegate(delegation)
	return reply.Get("session"), reply.Get("token")
}

// Key creates an API key, and returns its secret.
func (w *World) Key(team string, scopes ...string) string {
	w.T.Helper()
	return w.As("reviewer").CreateKey(team, scopes...).Get("key")
}
