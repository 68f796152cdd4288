package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestConsoleInBrowser(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	w := newWorld(t, func(p *rules.Policy) {
		tool := p.Tools["slack.search_messages"]
		tool.Description = hostile
		p.Tools["slack.search_messages"] = tool
	})
	w.serve()
	approveWaitingAgent(b, w)
	showHostileText(b, w)
	mergeProposal(b, w)
}

func shows(text string) string {
	return "document.body.innerText.includes(" + strconv.Quote(text) + ")"
}

func approveWaitingAgent(b *browser, w *world) {
	b.signIn(w, "sales-lead")
	b.await(shows("Nobody is waiting"))
	_, token := w.Delegate()
	request := w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.id")
	answered := make(chan string, 1)
	go func() {
		for {
			_, reply, err := testkit.Send(b.t.Context(), http.MethodGet, w.URL+"/v1/requests/"+request+"?wait=20s", token, "")
			if status := reply.Get("status"); err != nil || status != "open" {
				answered <- status
				return
			}
		}
	}()
	b.await(shows("Blocking now") + " && !" + has(".settling")) // without a reload
	b.do(chromedp.KeyEvent("ja"), confirmKey)
	b.await(shows("The agent can go on"))
	if status := <-answered; status != "approved" {
		b.t.Fatalf("the waiting agent is told %q", status)
	}
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Allow)
}

const hostile = `"'></title></textarea></svg><script>window.ran=1</script><img id=injected src=x onerror=window.ran=1>{{.}}`

func showHostileText(b *browser, w *world) {
	session, token := w.delegate("--goal", hostile+"\u202egpj.exe", "--recipe", "renewal-prep")
	reply := w.Authorize(token, "slack.search_messages", fmt.Sprintf(`{"channel":%q}`, hostile), rules.Escalate)
	const inert = `!window.ran && !document.getElementById("injected")`
	b.await(
		fmt.Sprintf("document.querySelector('.request:not(.gone)')?.innerText.split(%q).length === 4 && %s", hostile, inert),
	) // the goal, the resource and the description
	b.await(shows(`\u202egpj.exe`))

	b.do(chromedp.KeyEvent("jr"), chromedp.KeyEvent(hostile+kb.Enter))
	b.await(shows("Rejected, with your reason"))
	request := reply.Get("request.id")
	if _, answer := w.API(token, "GET /v1/requests/"+request, ""); !strings.Contains(answer.Get("reason")+answer.Get("message"), hostile) {
		b.t.Errorf("the agent is told: %s", answer)
	}
	for _, path := range []string{"/requests/" + request, "/sessions", "/sessions/" + session, "/decisions", "/proofs/" + reply.Get("proof")} {
		b.do(chromedp.Navigate(w.URL + path))
		b.await(shows("<script>window.ran=1</script>") + " && " + inert)
	}
}

func mergeProposal(b *browser, w *world) {
	_, token := w.Delegate()
	w.Authorize(token, "slack.search_messages", `{"channel":"news"}`, rules.Escalate)
	w.Propose("sales-rep", "news", func(p *rules.Policy) { p.Resources["slack_channel:news"] = rules.Resource{Team: "sales"} })
	b.signIn(w, "reviewer")
	b.do(chromedp.KeyEvent("g"))
	b.follow(chromedp.KeyEvent("p"))
	b.follow(chromedp.Click("[data-open]"))

	w.Propose("sales-rep", "news", searchNews)
	b.await(`document.querySelector(".changed .causes details") && !document.querySelector(".settling")`)
	b.follow(chromedp.Click("#approve"))
	b.await(shows("by console link"))
	b.follow(chromedp.Click("#merge"))
	b.await(shows("Merged."))
	w.Authorize(token, "slack.search_messages", `{"channel":"news"}`, rules.AutoApprove)
}

// A browser gives its cookies to any server on the daemon's host, such as one that an agent has started.
func TestConsoleTakesNoFormOnACookieAlone(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	request := it.ask()
	cookies := make(chan string, 8)
	otherPort := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { cookies <- r.Header.Get("Cookie") }))
	t.Cleanup(otherPort.Close)
	it.do(chromedp.Navigate(otherPort.URL))

	holder := it.w.stranger()
	holder.header.Set("Cookie", <-cookies)
	form := holder.Get("/").form("/approve")
	holder.post("/approve", form).is(http.StatusForbidden, "another browser")
	form.Set("browser_key", "a guess")
	holder.post("/approve", form).is(http.StatusForbidden, "another browser")
	it.wantStatus(request, "open")

	it.openInbox()
	it.clickAt(it.centreOf("[data-key=a]"))
	it.awaitStatus(request, "approved")
}
