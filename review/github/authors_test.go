package github_test

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
)

// trustingFiles is an edit of the policy in git.
func (w *mirrored) trustingFiles() map[string]string {
	return map[string]string{"policy/org.yaml": strings.Replace(w.Hub.File("main", "policy/org.yaml"), "trust: 60", "trust: 70", 1)}
}

func TestACommitKeepsItsAuthorWhoeverPushesItAgain(t *testing.T) {
	w := newMirror(t, nil)
	w.Propose("reviewer", "mine", testkit.TrustNewBot(69))
	w.sync("followed main", "opened mine")

	// The reviewer's commit names nobody, and its branch is gone.
	w.Hub.PushAs("gh-reviewer", "nobody", "first", w.trustingFiles())
	w.Hub.Branch("gh-sales-rep", "stacked", "first")
	w.Hub.Git("branch", "-D", "first")
	w.Edit("sales-rep", "stacked", "org.yaml", "trust: 92", "trust: 91")
	w.Hub.Open("gh-sales-rep", "stacked", "On top of another's work")
	// This one came by way of a rebase or a fork, so only its own fields name the reviewer.
	w.Hub.PushAs("gh-sales-rep", "gh-reviewer", "rebased", w.trustingFiles())
	w.Hub.Open("gh-sales-rep", "rebased", "Another's work")
	w.Hub.Branch("gh-sales-rep", "copied", "smctl/mine")
	w.Hub.Open("gh-sales-rep", "copied", "What smctl wrote for another")
	w.sync("imported github/pr-2", "imported github/pr-3", "refused github/pr-4")
	w.Says(4, "a commit that smctl wrote")

	w.Approve(2, "reviewer")
	w.Approve(3, "reviewer")
	w.sync()
	w.Says(2, "reviewer is an author")
	w.Says(3, "reviewer is an author")

	// Anyone can name a reviewer in a commit, and that must not silence them.
	w.Hub.Review(3, "gh-reviewer", "CHANGES_REQUESTED", "")
	w.Approve(3, "reviewer-2")
	w.sync()
	w.Says(3, "reviewer asks for changes")
}

func TestNoCommitHoldsAnEditWithoutAllItsAuthors(t *testing.T) {
	w := newMirror(t, nil)
	w.sync("followed main")
	w.Hub.Push("gh-sales-rep", "edit", map[string]string{"policy/note.yaml": "# A start\n"})
	w.Hub.Push("gh-reviewer", "edit", w.trustingFiles())
	w.Hub.Open("gh-sales-rep", "edit", "Trust new-bot more")
	w.Hub.SetDraft(1, true)
	w.sync()
	w.Hub.SetDraft(1, false)
	w.sync("imported github/pr-1")
	w.Dolt("policy", "branch", "earlier", "github/pr-1~1")
	w.Refused("changes nothing", "reviewer").ApproveAndMerge("earlier")
	w.As("reviewer-2").ApproveAndMerge("github/pr-1")
	testkit.Holds(t, w.As("reviewer").Log().Get("0"), "Merge github/pr-1: Trust new-bot more", `"authors":["reviewer","sales-rep"]`)
}

func TestACoauthorStaysOneAfterTheirSignatureIsMerged(t *testing.T) {
	w := newMirror(t, nil)
	w.sync("followed main")
	w.Hub.Push("gh-sales-rep", "edit", map[string]string{"policy/note.yaml": "# A start\n"})
	w.Hub.Push("gh-reviewer", "edit", w.trustingFiles())
	w.Hub.Open("gh-sales-rep", "edit", "Trust new-bot more")
	w.sync("imported github/pr-1")
	w.Dolt("policy", "branch", "harmless", "github/pr-1~1")
	w.Propose("reviewer", "harmless", testkit.Searches(19))
	w.As("reviewer-2").ApproveAndMerge("harmless")
	w.Refused("is an author", "reviewer").ApproveAndMerge("github/pr-1")
	w.As("reviewer-2").ApproveAndMerge("github/pr-1")
	w.As("reviewer").Verify()
}

func TestATitleWithASecretIsRefused(t *testing.T) {
	w := newMirror(t, nil)
	w.sync("followed main")
	w.Hub.Push("gh-sales-rep", "edit", w.trustingFiles())
	w.Hub.Open("gh-sales-rep", "edit", "Use ghp_"+strings.Repeat("aB3", 12))
	w.sync("refused github/pr-1")
	w.Says(1, "without a secret")
}
