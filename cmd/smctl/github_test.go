package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review/github"
	"github.com/scopememory/scopememory/review/github/githubtest"
	"github.com/scopememory/scopememory/rules"
)

// mirrorWorld is a repository that a stand-in for GitHub mirrors. Each user's login is their name after "gh-".
type mirrorWorld struct {
	*world
	hub   *githubtest.Server
	first string
}

// newMirrorWorld also makes the test parallel. Its commands run apart, since closing a
// Dolt engine closes every git remote of the process.
func newMirrorWorld(t *testing.T, edit func(*rules.Policy), flags ...string) *mirrorWorld {
	t.Parallel()
	w := &mirrorWorld{hub: githubtest.New(t)}
	w.world = newWorld(t, func(p *rules.Policy) {
		for name, user := range p.Users {
			user.GitHub = "GH-" + name
			p.Users[name], w.hub.Permissions["gh-"+name] = user, "write"
		}
		if edit != nil {
			edit(p)
		}
	})
	w.apart, w.env = true, []string{github.TokenVariable + "=" + githubtest.Token}
	w.ok("reviewer", append([]string{"pr", "setup", githubtest.Repository, "--url", w.hub.URL}, flags...)...)
	w.first = must(repository.FirstCommit(w.Dir))
	return w
}

// sync runs a pass, which must do just the things named, such as "merged fix".
func (w *mirrorWorld) sync(want ...string) {
	w.T.Helper()
	result := w.ok("reviewer", "pr", "sync")
	var got []string
	for i := 0; result.At(fmt.Sprint("actions.", i)) != nil; i++ {
		action := result.At(fmt.Sprint("actions.", i))
		got = append(got, action.Get("did")+" "+action.Get("branch"))
	}
	if !slices.Equal(got, want) {
		w.T.Fatalf("the pass did %q, want %q\n%s\n%+v", got, want, []byte(result), w.hub.Pulls())
	}
}

func (w *mirrorWorld) pull(number int) githubtest.Pull { return w.hub.Pulls()[number-1] }

func (w *mirrorWorld) approve(number int, user string) {
	w.hub.Review(number, "gh-"+user, "APPROVED", "")
}

// says checks that some comment on a pull request holds a text, whatever of it is in code spans.
func (w *mirrorWorld) says(number int, text string) {
	w.T.Helper()
	if comments := w.pull(number).Comments; !strings.Contains(strings.ReplaceAll(fmt.Sprint(comments), "`", ""), text) {
		w.T.Fatalf("no comment on #%d says %q: %+v", number, text, comments)
	}
}

// edit pushes a change of one policy file, as a user.
func (w *mirrorWorld) edit(user, branch, file, old, fresh string) {
	w.T.Helper()
	from := "main"
	if w.hub.Git("branch", "--list", branch) != "" {
		from = branch
	}
	text := w.hub.File(from, "policy/"+file)
	testkit.Holds(w.T, text, old)
	w.hub.Push("gh-"+user, branch, map[string]string{"policy/" + file: strings.Replace(text, old, fresh, 1)})
}

// inForce returns a file of the policy on Dolt's main.
func (w *mirrorWorld) inForce(file string) string {
	dir := w.T.TempDir()
	w.ok("reviewer", "export", dir)
	return string(must(os.ReadFile(filepath.Join(dir, file))))
}

func TestGitHubReviewsThatDoNotCount(t *testing.T) {
	w := newMirrorWorld(t, func(p *rules.Policy) { p.Governance.Quorum = 2 })
	w.hub.PageSize = 2
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(61))
	w.sync("followed main", "opened trust")
	if asked := w.pull(1).Asked; !slices.Equal(asked, []string{"GH-reviewer", "GH-reviewer-2"}) {
		t.Errorf("asked %v", asked)
	}

	for _, user := range []string{"stranger", "former-rep", "sales-lead", "reviewer"} {
		w.approve(1, user)
	}
	w.sync()
	w.says(1, "gh-stranger does not count: no active user")
	w.says(1, "gh-former-rep does not count: no active user")
	w.says(1, "sales-lead is not in team security")
	w.says(1, "needs 1 more")

	// The gate has seen reviewer's approval, and must not have kept it.
	w.hub.Dismiss(1, "gh-reviewer")
	w.approve(1, "reviewer-2")
	w.sync()
	w.says(1, "it was dismissed")
	w.ok("reviewer-2", "approve", "trust")
	w.refused("needs 1 more", "reviewer-2", "merge", "trust")

	w.approve(1, "reviewer")
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(62))
	w.sync("updated trust")
	w.ok("reviewer-2", "approve", "trust")
	w.sync()
	w.says(1, "gh-reviewer does not count: it is of an earlier commit")

	// Someone moves the head, and it is approved there.
	w.edit("sales-rep", "smctl/trust", "org.yaml", "trust: 62", "trust: 50")
	w.approve(1, "reviewer")
	w.sync("updated trust")
	w.says(1, "has undone")
	testkit.Holds(t, w.hub.File("smctl/trust", "policy/org.yaml"), "trust: 62")

	w.approve(1, "reviewer")
	w.hub.Permissions["gh-reviewer"] = "read"
	w.sync()
	w.says(1, "cannot write to this repository")
	w.hub.Permissions["gh-reviewer"] = "write"
	w.hub.Review(1, "gh-reviewer-2", "CHANGES_REQUESTED", "")
	w.sync()
	w.says(1, "reviewer-2 asks for changes")

	w.hub.Dismiss(1, "gh-reviewer-2") // which leaves their approval from the CLI
	w.hub.Review(1, "gh-reviewer", "COMMENTED", "Thanks")
	if status := w.ok("reviewer", "pr", "status"); status.Get("pulls.0.approvers") != `["reviewer"]` {
		t.Errorf("status: %s", []byte(status))
	}
	w.sync("merged trust")
	testkit.Holds(t, w.inForce("org.yaml"), "trust: 62")
	testkit.Holds(t, w.hub.File("main", "policy/org.yaml"), "trust: 62")
	testkit.Holds(t, string(w.ok("reviewer", "log")), `"method": "github"`, "pull/1#pullrequestreview-")
	if pulls := w.hub.Pulls(); len(pulls) != 1 || !pulls[0].Merged {
		t.Errorf("pulls: %+v", pulls)
	}
}

func TestGitHubOutagesAndCrashes(t *testing.T) {
	w := newMirrorWorld(t, nil)
	fails := func(fault githubtest.Fault, want string) {
		t.Helper()
		w.hub.Fail(fault)
		if status, _, stderr := w.smctl("reviewer", "pr", "sync"); status != exitError || !strings.Contains(stderr, want) {
			t.Fatalf("exit status %d, want 2 and %q: %s", status, want, stderr)
		}
	}
	w.sync("followed main")
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(61))
	fails(githubtest.Fault{On: "git-receive-pack", Status: 503}, "publishing Dolt's data")
	fails(
		githubtest.Fault{On: "POST /repos/example/policy/pulls", Status: 429, Header: map[string]string{"Retry-After": "600"}},
		"rate limit",
	)
	fails(githubtest.Fault{On: "POST /repos/example/policy/pulls", Status: 502, Late: true}, "502")
	w.sync("opened trust")
	if commits := w.hub.Git("rev-list", "--count", "main..smctl/trust"); len(w.hub.Pulls()) != 1 || commits != "1" {
		t.Fatalf("%s commits, and the pull requests %+v", commits, w.hub.Pulls())
	}

	// The process ends after Dolt's merge and before git's. Then the head moves.
	w.approve(1, "reviewer")
	fails(githubtest.Fault{On: "PUT", Status: 500}, "500")
	testkit.Holds(t, w.inForce("org.yaml"), "trust: 61")
	if w.pull(1).Merged {
		t.Fatal("git's merge was not interrupted")
	}
	w.edit("sales-rep", "smctl/trust", "org.yaml", "trust: 61", "trust: 99")
	w.sync("closed trust")
	w.says(1, "later commits need a new pull request")
	testkit.Holds(t, w.hub.File("main", "policy/org.yaml"), "trust: 61")

	// The same, with a head that stays, and a branch rule that refuses the API's merge.
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(62))
	w.sync("opened trust")
	w.approve(2, "reviewer")
	fails(githubtest.Fault{On: "git-receive-pack", Status: 503}, "publishing Dolt's data")
	w.hub.RefuseMerges = true
	w.sync()
	w.sync()
	testkit.Holds(t, w.hub.File("main", "policy/org.yaml"), "trust: 62")
	if status := w.ok(
		"reviewer",
		"pr",
		"status",
	); !w.pull(2).Merged || status.Get("behind") != "false" || status.At("undone") != nil ||
		w.hub.Git("branch", "--list", "smctl/*") != "" {
		t.Errorf("status %s, pull request %+v", []byte(status), w.pull(2))
	}
	w.action("verify", "").passes()
}

func TestGitHubEditsByHand(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.edit("reviewer", "edit", "org.yaml", "trust: 60", "trust: high")
	w.hub.Open("gh-reviewer", "edit", "Trust new-bot more")
	w.hub.Push("gh-sales-rep", "readme", map[string]string{"README.md": "Our policy"})
	w.hub.Open("gh-sales-rep", "readme", "Add a README")
	w.sync("refused github/pr-1")
	line := strings.Count(strings.Split(w.hub.File("edit", "policy/org.yaml"), "trust: high")[0], "\n") + 1
	w.says(1, fmt.Sprintf("policy/org.yaml:%d", line))
	w.checkPull(1).fails(fmt.Sprintf("::error file=policy/org.yaml,line=%d::", line))

	w.edit("reviewer", "edit", "org.yaml", "trust: high", "trust: 65 # after its trial")
	w.hub.Push("gh-reviewer", "edit", map[string]string{".github/workflows/smctl-check.yml": "on: push"})
	w.sync("refused github/pr-1")
	w.says(1, "a change of policy goes alone")

	w.hub.Push("gh-reviewer", "edit", map[string]string{".github/workflows/smctl-check.yml": ""})
	w.checkPull(1).passes("the files themselves were checked")
	w.approve(1, "reviewer")
	w.sync("imported github/pr-1")
	w.says(1, "reviewer is an author")
	w.refused("is an author", "reviewer", "approve", "github/pr-1")
	w.checkQueue(1).passes("The files match the Dolt branch")

	// Whoever pushes is an author too.
	w.edit("reviewer-2", "edit", "org.yaml", "trust: 65", "trust: 66")
	w.approve(1, "reviewer-2")
	w.sync("imported github/pr-1")
	w.says(1, "reviewer-2 is an author")
	w.hub.Close(1, "gh-reviewer")
	w.sync("withdrawn github/pr-1")

	w.edit("sales-rep", "second", "org.yaml", "trust: 60", "trust: 65 # after its trial")
	w.hub.Open("gh-sales-rep", "second", "Trust new-bot more")
	w.sync("imported github/pr-3")
	w.approve(3, "reviewer")
	w.sync("merged github/pr-3")
	testkit.Holds(t, w.inForce("org.yaml"), "trust: 65")
	testkit.Holds(t, w.hub.File("main", "policy/org.yaml"), "trust: 65 # after its trial")
	if readme := w.pull(2); len(readme.Comments) > 0 || readme.State != "open" || !w.pull(3).Merged {
		t.Errorf("pulls: %+v", w.hub.Pulls())
	}
}

func TestGitHubApprovalIsVoidOnceTheEffectChanges(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.edit("sales-rep", "wider", "recipes.yaml", "file:/docs/sales/**", "file:/docs/**")
	w.hub.Open("gh-sales-rep", "wider", "Read more")
	w.sync("imported github/pr-1")
	w.approve(1, "reviewer")
	w.Propose("sales-rep", "payroll", func(p *rules.Policy) { p.Resources["file:/docs/payroll/**"] = rules.Resource{Team: "sales"} })
	w.ok("reviewer", "approve", "payroll", "--merge")
	w.sync("imported github/pr-1", "followed main")
	w.says(1, "before the present evidence")
	w.approve(1, "reviewer")
	w.sync("merged github/pr-1")
}

func TestGitHubApprovalOfAnotherDiffDoesNotCount(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.edit("sales-rep", "small", "recipes.yaml", "file:/docs/sales/**", "file:/docs/**")
	w.hub.Git("branch", "decoy", "small")
	w.edit("sales-rep", "small", "org.yaml", "trust: 92", "trust: 91")
	w.hub.Open("gh-sales-rep", "small", "Trust renewal-bot less")
	w.hub.Retarget(1, "decoy") // against which the diff shows only the trust
	w.sync()
	w.approve(1, "reviewer")
	w.hub.Retarget(1, "main")
	w.sync("imported github/pr-1")
	w.says(1, "before the present evidence")
	testkit.Holds(t, w.inForce("recipes.yaml"), "file:/docs/sales/**")
}

func TestGitHubApprovalOfAnEditedDescriptionDoesNotCount(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(70))
	w.sync("followed main", "opened trust")
	w.hub.Describe(1, "This gives nobody new access.")
	w.approve(1, "reviewer")
	w.sync("updated trust")
	testkit.Holds(t, w.pull(1).Body, "new-bot")
	w.sync()
	w.says(1, "before the present evidence")
	w.approve(1, "reviewer")
	w.sync("merged trust")
}

func TestGitHubApprovalFromWhileThePullRequestWasAwayDoesNotCount(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(70))
	w.sync("followed main", "opened trust")
	w.hub.Git("branch", "decoy", "main")
	w.hub.Retarget(1, "decoy") // where the mirror looks after neither its diff nor its description
	w.sync()
	w.approve(1, "reviewer")
	w.hub.Retarget(1, "main")
	w.sync("updated trust")

	// That review stays void if another pull request takes its place for a while.
	w.hub.Close(1, "gh-finance-lead")
	w.ok("reviewer", "pr", "open", "trust")
	w.hub.Close(2, "gh-finance-lead")
	w.hub.Reopen(1)
	w.sync("opened trust")
	w.sync()
	w.says(1, "before the present evidence")
}

func TestGitHubMergeButtonPromotesNothing(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(70))
	testkit.Holds(t, w.ok("reviewer", "pr", "open", "trust").Get("url"), "/pull/1")
	w.hub.Merge(1, "gh-sales-rep")
	w.refused("agents.new-bot", "reviewer", "pr", "status")
	w.action("verify", "").fails("drift: agents.new-bot")

	// This starts from the drifted files, and its diff does not show them.
	w.edit("sales-rep", "later", "org.yaml", "trust: 92", "trust: 91")
	w.hub.Open("gh-sales-rep", "later", "Trust renewal-bot less")
	w.sync("imported github/pr-2", "restored main")
	w.approve(2, "reviewer")
	w.sync("merged github/pr-2")
	w.says(1, "merged on GitHub only")
	testkit.Holds(t, w.inForce("org.yaml"), "trust: 60", "trust: 91")
	testkit.Holds(t, w.hub.File("main", "policy/org.yaml"), "trust: 60", "trust: 91")
	testkit.Holds(t, w.ok("reviewer", "pr", "status").Get("undone"), "agents.new-bot")

	// With an approval, the button is only quicker than the daemon.
	testkit.Holds(t, w.ok("reviewer", "pr", "open", "trust").Get("url"), "/pull/3")
	w.approve(3, "reviewer")
	w.hub.Merge(3, "gh-reviewer")
	w.sync("merged trust")
	testkit.Holds(t, w.inForce("org.yaml"), "trust: 70")
}

func TestGitHubSignedOnly(t *testing.T) {
	w := newMirrorWorld(t, func(p *rules.Policy) { p.Governance.SignedOnly = true })
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(61))
	w.sync("followed main", "opened trust")
	w.approve(1, "reviewer")
	w.sync()
	w.says(1, "only signed answers")
	w.ok("reviewer", "reject", "trust", "--reason", "Ask @someone")
	w.sync("closed trust")
	testkit.Holds(t, w.pull(1).Comments[0].Body, "reviewer rejected it: Ask `@someone`")
}
