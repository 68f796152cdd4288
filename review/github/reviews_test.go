package github_test

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/mirror"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/hub"
	"github.com/scopememory/scopememory/review/github"
	"github.com/scopememory/scopememory/review/github/githubtest"
	"github.com/scopememory/scopememory/rules"
)

// mirrored is a repository that the stand-in for GitHub mirrors.
type mirrored struct {
	*testkit.World
	*hub.Mirror
}

// newMirror's tests cannot be parallel: closing a Dolt engine closes every git remote of the process.
func newMirror(t *testing.T, edit func(*rules.Policy)) *mirrored {
	t.Setenv(github.TokenVariable, githubtest.Token)
	w := new(mirrored)
	w.World, w.Mirror = hub.New(t, edit)
	testkit.Must(mirror.SetUpMirror(t.Context(), w.Dir, &github.Settings{Repository: githubtest.Repository, URL: w.Hub.URL}))
	return w
}

// sync runs a pass, which must do just the things named, such as "merged fix".
func (w *mirrored) sync(want ...string) {
	w.T.Helper()
	w.Did(testkit.Do(w.As("reviewer"), mirror.SyncPulls, ops.None{}), want...)
}

func TestReviewsThatDoNotCount(t *testing.T) {
	w := newMirror(t, func(p *rules.Policy) { p.Governance.Quorum = 2 })
	w.Hub.PageSize = 2
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(61))
	w.sync("followed main", "opened trust")
	if asked := w.Pull(1).Asked; !slices.Equal(asked, []string{"GH-reviewer", "GH-reviewer-2"}) {
		t.Errorf("asked %v", asked)
	}

	for _, user := range []string{"stranger", "former-rep", "sales-lead", "reviewer"} {
		w.Approve(1, user)
	}
	w.sync()
	w.Says(1, "gh-stranger does not count: no active user")
	w.Says(1, "gh-former-rep does not count: no active user")
	w.Says(1, "sales-lead is not in team security")
	w.Says(1, "needs 1 more")

	// The gate has seen reviewer's approval, and must not have kept it.
	w.Hub.Dismiss(1, "gh-reviewer")
	w.Approve(1, "reviewer-2")
	w.sync()
	w.Says(1, "it was dismissed")
	w.As("reviewer-2").Approve("trust")
	w.Refused("needs 1 more", "reviewer-2").Merge("trust")

	w.Approve(1, "reviewer")
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(62))
	w.sync("updated trust")
	w.As("reviewer-2").Approve("trust")
	w.sync()
	w.Says(1, "gh-reviewer does not count: it is of an earlier commit")

	// Someone moves the head, and it is approved there.
	w.Edit("sales-rep", "smctl/trust", "org.yaml", "trust: 62", "trust: 50")
	w.Approve(1, "reviewer")
	w.sync("updated trust")
	w.Says(1, "has undone")
	testkit.Holds(t, w.Hub.File("smctl/trust", "policy/org.yaml"), "trust: 62")

	w.Approve(1, "reviewer")
	w.Hub.Permissions["gh-reviewer"] = "read"
	w.sync()
	w.Says(1, "cannot write to this repository")
	w.Hub.Permissions["gh-reviewer"] = "write"
	w.Hub.Review(1, "gh-reviewer-2", "CHANGES_REQUESTED", "")
	w.sync()
	w.Says(1, "reviewer-2 asks for changes")

	w.Hub.Dismiss(1, "gh-reviewer-2") // which leaves their approval from the CLI
	w.Hub.Review(1, "gh-reviewer", "COMMENTED", "Thanks")
	if status := testkit.Do(w.As("reviewer"), mirror.PullStatus, ops.None{}); status.Get("pulls.0.approvers") != `["reviewer"]` {
		t.Errorf("status: %s", []byte(status))
	}
	w.sync("merged trust")
	testkit.Holds(t, w.InForce("org.yaml"), "trust: 62")
	testkit.Holds(t, w.Hub.File("main", "policy/org.yaml"), "trust: 62")
	testkit.Holds(t, string(w.As("reviewer").Log()), `"method":"github"`, "pull/1#pullrequestreview-")
	if pulls := w.Hub.Pulls(); len(pulls) != 1 || !pulls[0].Merged {
		t.Errorf("pulls: %+v", pulls)
	}
}

func TestApprovalIsVoidOnceTheEffectChanges(t *testing.T) {
	w := newMirror(t, nil)
	w.sync("followed main")
	w.Edit("sales-rep", "wider", "recipes.yaml", "file:/docs/sales/**", "file:/docs/**")
	w.Hub.Open("gh-sales-rep", "wider", "Read more")
	w.sync("imported github/pr-1")
	w.Approve(1, "reviewer")
	w.Propose("sales-rep", "payroll", func(p *rules.Policy) { p.Resources["file:/docs/payroll/**"] = rules.Resource{Team: "sales"} })
	w.As("reviewer").ApproveAndMerge("payroll")
	w.sync("imported github/pr-1", "followed main")
	w.Says(1, "before the present evidence")
	w.Approve(1, "reviewer")
	w.sync("merged github/pr-1")
}

func TestApprovalOfAnotherDiffDoesNotCount(t *testing.T) {
	w := newMirror(t, nil)
	w.sync("followed main")
	w.Edit("sales-rep", "small", "recipes.yaml", "file:/docs/sales/**", "file:/docs/**")
	w.Hub.Git("branch", "decoy", "small")
	w.Edit("sales-rep", "small", "org.yaml", "trust: 92", "trust: 91")
	w.Hub.Open("gh-sales-rep", "small", "Trust renewal-bot less")
	w.Hub.Retarget(1, "decoy") // against which the diff shows only the trust
	w.sync()
	w.Approve(1, "reviewer")
	w.Hub.Retarget(1, "main")
	w.sync("imported github/pr-1")
	w.Says(1, "before the present evidence")
	testkit.Holds(t, w.InForce("recipes.yaml"), "file:/docs/sales/**")
}

func TestApprovalOfAnEditedDescriptionDoesNotCount(t *testing.T) {
	w := newMirror(t, nil)
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(70))
	w.sync("followed main", "opened trust")
	w.Hub.Describe(1, "This gives nobody new access.")
	w.Approve(1, "reviewer")
	w.sync("updated trust")
	testkit.Holds(t, w.Pull(1).Body, "new-bot")
	w.sync()
	w.Says(1, "before the present evidence")
	w.Approve(1, "reviewer")
	w.sync("merged trust")
}

func TestApprovalFromWhileThePullRequestWasAwayDoesNotCount(t *testing.T) {
	w := newMirror(t, nil)
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(70))
	w.sync("followed main", "opened trust")
	w.Hub.Git("branch", "decoy", "main")
	w.Hub.Retarget(1, "decoy") // where the mirror looks after neither its diff nor its description
	w.sync()
	w.Approve(1, "reviewer")
	w.Hub.Retarget(1, "main")
	w.sync("updated trust")

	// That review stays void if another pull request takes its place for a while.
	w.Hub.Close(1, "gh-finance-lead")
	testkit.Do(w.As("reviewer"), mirror.OpenPull, "trust")
	w.Hub.Close(2, "gh-finance-lead")
	w.Hub.Reopen(1)
	w.sync("opened trust")
	w.sync()
	w.Says(1, "before the present evidence")
}

func TestSignedOnly(t *testing.T) {
	w := newMirror(t, func(p *rules.Policy) { p.Governance.SignedOnly = true })
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(61))
	w.sync("followed main", "opened trust")
	w.Approve(1, "reviewer")
	w.sync()
	w.Says(1, "only signed answers")
	w.As("reviewer").Reject("trust", "Ask @someone")
	w.sync("closed trust")
	testkit.Holds(t, w.Pull(1).Comments[0].Body, "reviewer rejected it: Ask `@someone`")
}
