package learning_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/advice/learning"
	"github.com/scopememory/scopememory/internal/ops/audit"
	"github.com/scopememory/scopememory/internal/ops/insight"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func start(w *testkit.World, user, goal string) (session, token string) {
	started := w.As(user).Delegate(rules.Delegation{Agent: "renewal-bot", Team: "sales", Goal: goal})
	return started.Get("session"), started.Get("token")
}

func TestAPromptAsksAheadAndGrantsNothing(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.Serve()
	session, token := start(w, "sales-rep", "")
	report := func(text string, want int) {
		t.Helper()
		if status, reply := w.API(token, "POST /v1/prompts", fmt.Sprintf(`{"text":%q}`, text)); status != want {
			t.Fatalf("got %d, %s", status, reply)
		}
	}
	report("Prepare the renewal follow-up for Zanzibar and file the next steps in Linear", http.StatusOK)
	testkit.Eventually(t, "a request is opened ahead", func() bool { return w.As("reviewer").Branches().Get("branches.0.name") != "" })
	// Under the recipe that the prompt matches, this call would run at once.
	waiting := w.Authorize(token, "linear.search_issues", `{"team":"SALES"}`, rules.Escalate)
	w.As("sales-lead").ApproveAndMerge(waiting.Get("request.branch"))
	report("thanks", http.StatusOK)
	report(" ", http.StatusBadRequest)
	report(strings.Repeat("x", 2001), http.StatusBadRequest)

	records := string(testkit.Must(json.Marshal(testkit.Must(w.Daemon.Repo.Store.Records(t.Context(), session)))))
	testkit.Holds(t, records, `"origin":"prediction"`, `"type":"prompt"`)
	if strings.Contains(records+w.Log.String(), "Zanzibar") || strings.Contains(records, "renewal-prep") {
		t.Errorf("the prompt was kept, or bound a recipe: %s", records)
	}
	total := testkit.Do(w.As("reviewer"), audit.Stats, audit.StatsRequest{}).At("total")
	if total.Get("tasks") != "2" || total.Get("approvals_per_task") != "0.5" {
		t.Errorf("got %s", total)
	}
	w.As("reviewer").Verify()
	w.As("sales-rep").SetStatus(session, rules.Paused)
	if status, _ := w.API(token, "POST /v1/prompts", `{"text":"more"}`); status == http.StatusOK {
		t.Error("a paused session reported a prompt")
	}
}

func TestApprovalsInAFolderBecomeAStandingStep(t *testing.T) {
	t.Parallel()
	const read, write = "files.read_multiple_files", "files.write_file"
	w := testkit.New(t, func(p *rules.Policy) {
		p.Users["other-rep"] = rules.User{Teams: rules.Set{"sales"}}
		p.Tools[write] = rules.Tool{Scope: "linear:write", Access: rules.Write, Risk: rules.Medium, Resources: rules.Set{"file:{path}"}}
	})
	w.Serve()
	ask := func(token, tool, arguments string) string {
		return w.Authorize(token, tool, arguments, rules.Escalate).Get("request.branch")
	}
	for i, goal := range []string{"Fix the rounding bug", "Rename the checkout helper", "", "Document the coupons"} {
		_, token := start(w, []string{"sales-rep", "other-rep"}[i%2], goal)
		for _, call := range [][2]string{
			{read, fmt.Sprintf(`{"paths":["/srv/shop/src/%d.go","/srv/shop/docs/%d.md"]}`, i, i)},
			{write, fmt.Sprintf(`{"path":"/srv/shop/src/%d.go"}`, i)},
			{write, `{"path":"/srv/shop/src/main.go","force":true}`},
		} {
			w.As("sales-lead").ApproveAndMerge(ask(token, call[0], call[1]))
			w.Authorize(token, call[0], call[1], rules.Allow)
		}
	}
	learn := func(dryRun bool) testkit.Document {
		return testkit.Do(w.As("sales-lead"), insight.Learn, learning.Job{Team: "sales", DryRun: dryRun})
	}
	result := learn(false)
	if result.Get("proposals.0.owns.0") != "file:/srv/shop/**" || result.Get("proposals.1") != "" {
		t.Fatalf("got %s", result)
	}
	_, token := start(w, "sales-rep", "Tidy up")
	w.As("sales-lead").Reject(ask(token, write, `{"path":"/srv/shop/deploy.sh"}`), "Not that one")
	if after := learn(true); after.Get("proposals.0.steps.1") != "" || !strings.Contains(string(after), "a person refused it") {
		t.Errorf("after a rejection: %s", after)
	}

	w.As("reviewer").ApproveAndMerge(result.Get("proposals.0.branch"))
	_, token = start(w, "sales-rep", "Translate the error messages")
	w.Authorize(token, read, `{"paths":["/srv/shop/locales/de.json"]}`, rules.AutoApprove)
	w.Authorize(token, write, `{"path":"/srv/shop/locales/fr.json"}`, rules.AutoApprove)
	w.Authorize(token, write, `{"path":"/srv/shop/src/main.go","force":true}`, rules.Escalate)
}
