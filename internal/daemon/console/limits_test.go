package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
	"github.com/scopememory/scopememory/rules"
)

func TestWhatIfAndShadowSeeWhatOtherSessionsUsed(t *testing.T) {
	t.Parallel()
	searches := func(most rules.JSON) func(*rules.Policy) {
		return func(p *rules.Policy) {
			p.Limits["searches"] = rules.Limit{
				Tools: rules.Set{
					"linear.search_issues",
				},
				Per:    rules.PerUser,
				Window: rules.Duration(time.Hour),
				Max:    most,
				Then:   rules.ThenDeny,
			}
			clear(p.Tests)
		}
	}
	w := testkit.New(t, searches("1"))
	w.Serve()
	_, token := w.Delegate()
	w.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	w.Propose("sales-rep", "more", searches("2"))
	reviewer := web.SignedIn(w, "reviewer")
	form := reviewer.Get("/whatif").Form("/whatif", "team", "sales", "user", "sales-rep", "agent", "renewal-bot", "recipe", "renewal-prep",
		"tool", "linear.search_issues", "arguments", testkit.SearchSales, "branch", "more")
	reviewer.Post("/whatif", form).Is(http.StatusOK, "Under mainDenied", "Under moreAutomatic")

	testkit.Do(w.As("reviewer"), reviewing.Shadow, reviewing.ShadowRequest{Branch: "more"})
	_, token = w.Delegate()
	for range 2 {
		w.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.Deny)
	}
	reviewer.Get("/proposals/more").Is(http.StatusOK, "2 live calls: 1 gained, 0 lost", "because of limit searches")
	web.SignedIn(w, "sales-lead").Get("/proposals/more").Lacks("live calls")
}
