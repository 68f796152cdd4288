package main

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
)

// trustingFiles is an edit of the policy in git.
func (w *mirrorWorld) trustingFiles() map[string]string {
	return map[string]string{"policy/org.yaml": strings.Replace(w.hub.File("main", "policy/org.yaml"), "trust: 60", "trust: 70", 1)}
}

func TestGitHubACommitKeepsItsAuthorWhoeverPushesItAgain(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.Propose("reviewer", "mine", testkit.TrustNewBot(69))
	w.sync("followed main", "opened mine")

	// The reviewer's commit names nobody, and its branch is gone.
	w.hub.PushAs("gh-reviewer", "nobody", "first", w.trustingFiles())
	w.hub.Branch("gh-sales-rep", "stacked", "first")
	w.hub.Git("branch", "-D", "first")
	w.edit("sales-rep", "stacked", "org.yaml", "trust: 92", "trust: 91")
	w.hub.Open("gh-sales-rep", "stacked", "On top of another's work")
	// This one came by way of a rebase or a fork, so only its own fields name the reviewer.
	w.hub.PushAs("gh-sales-rep", "gh-reviewer", "rebased", w.trustingFiles())
	w.hub.Open("gh-sales-rep", "rebased", "Another's work")
	w.hub.Branch("gh-sales-rep", "copied", "smctl/mine")
	w.hub.Open("gh-sales-rep", "copied", "What smctl wrote for another")
	w.sync("imported github/pr-2", "imported github/pr-3", "refused github/pr-4")
	w.says(4, "a commit that smctl wrote")

	w.approve(2, "reviewer")
	w.approve(3, "reviewer")
	w.sync()
	w.says(2, "reviewer is an author")
	w.says(3, "reviewer is an author")

	// Anyone can name a reviewer in a commit, and that must not silence them.
	w.hub.Review(3, "gh-reviewer", "CHANGES_REQUESTED", "")
	w.approve(3, "reviewer-2")
	w.sync()
	w.says(3, "reviewer asks for changes")
}

func TestGitHubNoCommitHoldsAnEditWithoutAllItsAuthors(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.hub.Push("gh-sales-rep", "edit", map[string]string{"policy/note.yaml": "# A start\n"})
	w.hub.Push("gh-reviewer", "edit", w.trustingFiles())
	w.hub.Open("gh-sales-rep", "edit", "Trust new-bot more")
	w.hub.SetDraft(1, true)
	w.sync()
	w.hub.SetDraft(1, false)
	w.sync("imported github/pr-1")
	w.Dolt("policy", "branch", "earlier", "github/pr-1~1")
	w.refused("changes nothing", "reviewer", "approve", "earlier", "--merge")
	w.ok("reviewer-2", "approve", "github/pr-1", "--merge")
	testkit.Holds(
		t,
		w.ok("reviewer", "log").Get("commits.0"),
		"Merge github/pr-1: Trust new-bot more",
		`"authors":["reviewer","sales-rep"]`,
	)
}

func TestGitHubACoauthorStaysOneAfterTheirSignatureIsMerged(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.hub.Push("gh-sales-rep", "edit", map[string]string{"policy/note.yaml": "# A start\n"})
	w.hub.Push("gh-reviewer", "edit", w.trustingFiles())
	w.hub.Open("gh-sales-rep", "edit", "Trust new-bot more")
	w.sync("imported github/pr-1")
	w.Dolt("policy", "branch", "harmless", "github/pr-1~1")
	w.Propose("reviewer", "harmless", testkit.Searches(19))
	w.ok("reviewer-2", "approve", "harmless", "--merge")
	w.refused("is an author", "reviewer", "approve", "github/pr-1", "--merge")
	w.ok("reviewer-2", "approve", "github/pr-1", "--merge")
	w.ok("reviewer", "verify")
}

func TestGitHubATitleWithASecretIsRefused(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.hub.Push("gh-sales-rep", "edit", w.trustingFiles())
	w.hub.Open("gh-sales-rep", "edit", "Use ghp_"+strings.Repeat("aB3", 12))
	w.sync("refused github/pr-1")
	w.says(1, "without a secret")
}
