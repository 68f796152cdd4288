// Package hub gives tests a repository and a stand-in for GitHub to mirror it.
package hub

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/ops/policies"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review/github/githubtest"
	"github.com/scopememory/scopememory/rules"
)

// Mirror is the stand-in for GitHub. Each user's login there is their name after "gh-".
type Mirror struct {
	Hub *githubtest.Server

	world *testkit.World
}

// New creates a repository whose users may all write to the stand-in. The caller sets the mirror up.
func New(t *testing.T, edit func(*rules.Policy)) (*testkit.World, *Mirror) {
	t.Helper()
	server := githubtest.New(t)
	w := testkit.New(t, func(p *rules.Policy) {
		for name, user := range p.Users {
			user.GitHub = "GH-" + name
			p.Users[name], server.Permissions["gh-"+name] = user, "write"
		}
		if edit != nil {
			edit(p)
		}
	})
	return w, &Mirror{Hub: server, world: w}
}

// Did checks that the result of a pass has just the actions named, such as "merged fix".
func (m *Mirror) Did(result testkit.Document, want ...string) {
	m.world.T.Helper()
	var got []string
	for _, action := range result.At("actions").Elements() {
		got = append(got, action.Get("did")+" "+action.Get("branch"))
	}
	if !slices.Equal(got, want) || result.Get("error") != "" {
		m.world.T.Fatalf("the pass did %q, want %q\n%s\n%+v", got, want, []byte(result), m.Hub.Pulls())
	}
}

// Pull returns a pull request.
func (m *Mirror) Pull(number int) githubtest.Pull { return m.Hub.Pulls()[number-1] }

// Approve approves a pull request, as a user.
func (m *Mirror) Approve(number int, user string) {
	m.Hub.Review(number, "gh-"+user, "APPROVED", "")
}

// Says checks that some comment on a pull request holds a text, whatever of it is in code spans.
func (m *Mirror) Says(number int, text string) {
	m.world.T.Helper()
	if comments := m.Pull(number).Comments; !strings.Contains(strings.ReplaceAll(fmt.Sprint(comments), "`", ""), text) {
		m.world.T.Fatalf("no comment on #%d says %q: %+v", number, text, comments)
	}
}

// Edit pushes a change of one policy file, as a user.
func (m *Mirror) Edit(user, branch, file, old, fresh string) {
	m.world.T.Helper()
	from := "main"
	if m.Hub.Git("branch", "--list", branch) != "" {
		from = branch
	}
	text := m.Hub.File(from, "policy/"+file)
	testkit.Holds(m.world.T, text, old)
	m.Hub.Push("gh-"+user, branch, map[string]string{"policy/" + file: strings.Replace(text, old, fresh, 1)})
}

// InForce returns a file of the policy on Dolt's main.
func (m *Mirror) InForce(file string) string {
	w := m.world
	exported := testkit.Must(policies.Export.Do(w.T.Context(), w.Client("reviewer"), ""))
	return string(exported.Files[file])
}
