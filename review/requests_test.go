package review_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

func TestAGrantThatAnApproverLeftOutStaysOut(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, testkit.TwoHumanSteps)
	w.Serve()
	_, token := w.Delegate()
	_, plan := w.API(token, "POST /v1/preflight", "{}")
	branch := plan.Get("request.branch")
	w.As("sales-lead").Answer(reviewing.ApproveRequest{Branch: branch, Ruling: review.Ruling{Only: []string{"1"}}})
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate)
	w.As("sales-lead").Merge(branch)
	_, plan = w.API(token, "POST /v1/preflight", "{}")
	if plan.Get("steps.2.status") != "approved" || plan.Get("steps.3.status") != "on_call" {
		t.Errorf("the plan: %s", plan)
	}
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Allow)
	w.Authorize(token, "linear.create_issue", testkit.NewIssue, rules.Escalate)
}

func TestAPredictionDoesNotRideOnAnApprovalOfWhatWasShown(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	a := testkit.Must(testkit.Open(t.Context(), w.Dir))
	session := testkit.Must(a.Grants.Start(t.Context(), testkit.RenewalPrep))
	branch := testkit.Must(a.Grants.Preflight(t.Context(), session.ID)).Request.Branch()
	testkit.Check(a.Close())
	w.As("sales-lead").Diff(branch)

	a = testkit.Must(testkit.Open(t.Context(), w.Dir))
	testkit.Must(
		a.Grants.Request(t.Context(), session.ID, rules.FromPrediction, "", func(current *grants.SessionState) ([]rules.Grant, error) {
			grant, _ := current.AskAhead(current.State.Tree, current.Session, &current.Policy.Recipes["renewal-prep"].Steps[3], current.Now)
			return []rules.Grant{grant}, nil
		}),
	)
	testkit.Check(a.Close())
	w.Refused("has gained", "sales-lead").ApproveAndMerge(branch)
	w.As("sales-lead").Diff(branch)
	if merged := w.As("sales-lead").ApproveAndMerge(branch); merged.Get("grants.1.tool") != "linear.create_issue" {
		t.Errorf("got %s", merged)
	}
}

func TestAnApproverSeesEveryDigit(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.Serve()
	_, token := w.Delegate("crm:write", "actions:execute")
	const account = "18014398509481985.0"
	branch := w.Authorize(token, "crm.issue_credit", `{"amount":50,"account":`+account+`}`, rules.Escalate).Get("request.branch")
	if shown := w.As("sales-lead").Diff(branch).Get("arguments.account"); shown != account {
		t.Errorf("the approver is shown %s", shown)
	}
}

func TestHighRiskArgumentsAreShownAndNotStored(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.Serve()
	_, token := w.Delegate("crm:write", "actions:execute")
	const marker = "zq8wk1xv7mpl3"
	credit := `{"amount":50,"memo":"` + marker + `"}`
	branch := w.Authorize(token, "crm.issue_credit", credit, rules.Escalate).Get("request.branch")
	if shown := w.As("sales-lead").Diff(branch).Get("arguments.memo"); shown != marker {
		t.Errorf("the approver is shown %q", shown)
	}
	w.As("sales-lead").ApproveAndMerge(branch)
	w.Authorize(token, "crm.issue_credit", `{"amount":50,"memo":"another"}`, rules.Escalate)
	w.Authorize(token, "crm.issue_credit", credit, rules.Allow)
	testkit.Check(filepath.WalkDir(string(repository.HomeOf(w.Dir)), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(string(testkit.Must(os.ReadFile(path))), marker) {
			t.Errorf("%s holds the argument", path)
		}
		return err
	}))
}

func TestLapsedRequestsAndGrantsAreTidied(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	a := testkit.Must(testkit.Open(t.Context(), w.Dir))
	defer a.Close()
	keyring := w.Keyring("sales-lead")
	var sessions []*rules.Session
	for range 2 {
		delegation := rules.Delegation{
			User:   "sales-rep",
			Team:   "sales",
			Agent:  "renewal-bot",
			Goal:   "x",
			Recipe: "renewal-prep",
			TTL:    rules.Duration(3 * time.Second),
		}
		sessions = append(sessions, testkit.Must(a.Grants.Start(t.Context(), delegation)))
	}
	merged := testkit.Must(a.Grants.Preflight(t.Context(), sessions[0].ID)).Request
	waiting := testkit.Must(a.Grants.Preflight(t.Context(), sessions[1].ID)).Request
	testkit.Must(a.Gate.Approve(t.Context(), merged.Branch(), review.Ruling{}, keyring))
	testkit.Must(a.Gate.Merge(t.Context(), merged.Branch(), review.Seen{}, keyring, nil))
	if status := testkit.Must(a.Grants.Wait(t.Context(), sessions[1].ID, waiting.ID, time.Minute)).Status; status != rules.RequestExpired {
		t.Errorf("the unanswered request is %s", status)
	}
	testkit.Check(errors.Join(a.Gate.CloseLapsed(t.Context(), ""), a.Gate.Prune(t.Context()), a.Gate.Main.Verify(t.Context(), nil)))
	if branches, grants := testkit.Must(a.Gate.Branches(t.Context())), testkit.Must(a.Main(t.Context())).Grants; len(branches) != 1 ||
		len(grants) != 0 {
		t.Errorf("left over: %v, %v", branches, grants)
	}
}
