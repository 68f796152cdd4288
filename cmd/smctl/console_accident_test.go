package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// inboxTest is sales-lead's browser, with the requests that a test has opened.
type inboxTest struct {
	*browser
	w      *world
	tokens map[string]string // by request
}

func newInboxTest(t *testing.T) *inboxTest {
	t.Helper()
	it := &inboxTest{browser: newBrowser(t), w: newWorld(t, nil), tokens: map[string]string{}}
	it.w.serve()
	it.do(chromedp.EmulateViewport(1200, 2400))
	it.signIn(it.w, "sales-lead")
	return it
}

// ask opens a request for two calls within an hour.
func (it *inboxTest) ask() (request string) {
	it.t.Helper()
	_, token := it.w.Delegate()
	request = it.w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.id")
	it.tokens[request] = token
	return request
}

func (it *inboxTest) request(id string) testkit.Document {
	it.t.Helper()
	_, reply := it.w.API(it.tokens[id], "GET /v1/requests/"+id, "")
	return reply
}

func (it *inboxTest) awaitStatus(id, want string) {
	it.t.Helper()
	testkit.Eventually(it.t, id+" is "+want, func() bool { return it.request(id).Get("status") != "open" })
	it.wantStatus(id, want)
}

func (it *inboxTest) wantStatus(id, want string) {
	it.t.Helper()
	if got := it.request(id).Get("status"); got != want {
		it.t.Fatalf("request %s is %s, want %s", id, got, want)
	}
}

// withdraw closes a request from outside the browser.
func (it *inboxTest) withdraw(id string) { it.w.ok("sales-lead", "revoke", rules.RootOf(id)) }

func (it *inboxTest) openInbox() { it.do(chromedp.Navigate(it.w.URL)) }

// inCard returns the selector of a part of a request's card.
func inCard(request, part string) string { return fmt.Sprintf("[id=%q] %s", request, part) }

func hasLeft(request string) string { return has(fmt.Sprintf(".gone[id=%q]", request)) }

func TestConsoleSendsTypingToTheReasonBox(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	first, second, third := it.ask(), it.ask(), it.ask()
	it.openInbox()
	it.clickAt(it.centreOf(inCard(first, ".reject summary")))
	it.do(chromedp.KeyEvent("That is too much" + kb.Enter))
	it.awaitStatus(first, "rejected")
	if reply := it.request(first); !strings.Contains(string(reply), "That is too much") {
		t.Errorf("the agent is told: %s", reply)
	}

	// The card leaves in the middle of a reason.
	it.clickAt(it.centreOf(inCard(second, ".reject summary")))
	it.do(chromedp.KeyEvent("Not th"))
	it.withdraw(second)
	it.await(hasLeft(second))
	it.do(chromedp.KeyEvent("at channel, please" + kb.Enter))
	it.await(`document.activeElement.value === "Not that channel, please"`)
	it.wantStatus(third, "open")

	it.do(chromedp.KeyEvent(kb.Escape + "ja" + kb.Enter))
	it.await(shows("press Ctrl+Enter"))
	it.wantStatus(third, "open")
	it.await("!" + has(".settling"))
	it.do(confirmKey)
	it.awaitStatus(third, "approved")
}

// sentence is ordinary typing, rich in the keys that are shortcuts or press buttons.
func sentence(random *rand.Rand) string {
	words := []string{"a", "That", "all", "jak", "lar", "is", "too", "much", "okay", "1", "no,", "why?", "really!", "a/b", "it's", "large."}
	gaps := []string{" ", " ", " ", kb.Enter, kb.Tab, kb.Tab + " ", kb.Tab + kb.Enter}
	var text strings.Builder
	for range 1 + random.IntN(3) {
		text.WriteString(words[random.IntN(len(words))] + gaps[random.IntN(len(gaps))])
	}
	return text.String()
}

func TestConsoleApprovesNothingOnRandomTyping(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	random := rand.New(rand.NewPCG(1, 1))
	it.ask()
	leaving := it.ask()
	it.openInbox()
	// Typing may follow a link, sign out or reject. Those are stopped, so that all of it lands on the inbox.
	it.evaluate(`navigation.addEventListener("navigate", event => event.formData?.has("gained") || event.preventDefault());
		addEventListener("submit", event => event.target.matches('[action="/approve"]') || event.preventDefault(), true)`)

	const controls = `[document.body, ...document.querySelectorAll("a, button:not([hidden]), summary, input:not([type=hidden]), [data-item]")]`
	for i := 0; it.evaluate(fmt.Sprintf("%d < %s.length", i, controls)); i++ {
		it.evaluate(fmt.Sprintf(`document.activeElement.blur();
			(control => (control.parentElement.closest("details")?.setAttribute("open", ""), control.focus()))(%s[%d])`, controls, i))
		it.do(chromedp.KeyEvent(" " + kb.Enter + sentence(random)))
		if i == 16 || i == 32 {
			it.evaluate(fmt.Sprintf("document.querySelector(%q).focus()", inCard(leaving, "[data-key=a]")))
			it.withdraw(leaving)
			next := it.ask()
			it.await(hasLeft(leaving) + " && " + has(inCard(next, "button")) + " && !" + has(".settling"))
			it.do(chromedp.KeyEvent(sentence(random) + "a "))
			leaving = next
		}
	}
	it.await("!" + has(".sent"))
	if log := string(it.w.ok("reviewer", "log")); strings.Contains(log, rules.RequestPrefix) {
		t.Fatalf("typing approved a request:\n%s", log)
	}
	if len(it.tokens) != 4 {
		t.Fatalf("only %d cards came", len(it.tokens))
	}
	it.wantStatus(leaving, "open")
}

func TestConsoleApprovesNothingOnTypingWithoutScripts(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	request := it.ask()
	it.do(chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		return err
	}))
	it.signIn(it.w, "sales-lead")
	it.do(chromedp.Focus(inCard(request, "aside a:last-child")))
	// Each Enter falls on the next control: Approve less, its tick, its two numbers, and Reject.
	it.do(chromedp.KeyEvent(strings.Repeat(kb.Tab+kb.Enter, 5)))
	it.do(chromedp.WaitVisible("[name=reason]"))
	it.wantStatus(request, "open")
	it.follow(chromedp.Click("[data-key=a]"))
	it.wantStatus(request, "approved")
}

func TestConsoleKeepsCardsInPlace(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	first, second, third := it.ask(), it.ask(), it.ask()
	it.openInbox()
	approve, last := it.centreOf(inCard(first, "[data-key=a]")), it.centreOf(inCard(third, "[data-key=a]"))
	it.clickAt(approve)
	it.await(shows("The agent can go on"))
	it.await(shows("2 open requests")) // by when the other cards have news of a similar request
	time.Sleep(time.Second)
	it.clickAt(approve)
	if now := it.centreOf(inCard(third, "[data-key=a]")); now != last {
		t.Errorf("after an approval, a card moved from %v to %v", last, now)
	}

	// Opening one card's panel leaves another's open, or the first card would jump.
	it.clickAt(it.centreOf(inCard(second, ".less summary")))
	reject := it.centreOf(inCard(third, ".reject summary"))
	it.clickAt(reject)
	it.withdraw(second)
	it.await(hasLeft(second))
	if now := it.centreOf(inCard(third, ".reject summary")); now != reject {
		t.Errorf("a card moved from %v to %v", reject, now)
	}
	it.wantStatus(first, "approved")
	it.wantStatus(third, "open")
}

func TestConsoleApprovesWhatTheFormSays(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	request, other := it.ask(), it.ask()
	it.openInbox()
	it.do(chromedp.KeyEvent("jl" + kb.Tab + "1" + kb.Tab + "5" + kb.Escape))
	it.w.ok("sales-lead", "approve", rules.RequestPrefix+other, "--merge") // which changes the card's list of similar requests
	it.await(hasLeft(other))
	it.clickAt(it.centreOf(inCard(request, "[data-key=a]")))
	it.awaitStatus(request, "approved")
	it.do(chromedp.Navigate(it.w.URL + "/requests/" + request))
	it.await(shows("1 call within 5m"))
}

func TestConsoleKeepsEditsWhenARequestChanges(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t, func(p *rules.Policy) {
		plantOtherTeam(p)
		step := stepOn("files.read_multiple_files", otherFolder, 9)
		step.Resources, step.Approval = rules.NewSet(otherFolder, "file:/docs/sales/**"), rules.Human
		p.Recipes["deals"] = rules.Recipe{Team: "sales", Steps: []rules.Step{step}}
	})
	w.serve()
	_, token := w.delegateAs("both", "sales", "Do the work", "deals")
	_, plan := w.API(token, "POST /v1/preflight", "{}")
	b.do(chromedp.EmulateViewport(1200, 1200))
	b.signIn(w, "sales-lead")
	b.do(chromedp.KeyEvent("jl" + kb.Tab + "2" + kb.Escape))
	w.ok(otherLead, "approve", plan.Get("request.branch"), "--calls", "5")
	b.await(shows("Show the change"))
	b.clickAt(b.centreOf(".show-change"))
	b.await(shows("5 calls within"))
	b.clickAt(b.centreOf("[data-key=a]"))
	b.await(shows("Your approval is recorded"))
	b.do(chromedp.Navigate(w.URL + "/requests/" + plan.Get("request.id")))
	b.await(shows("2 calls within"))
}

func TestConsoleDoesNotMergeOnADoubleClick(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t, nil)
	w.serve()
	w.Propose("sales-rep", "news", searchNews)
	b.do(chromedp.EmulateViewport(1200, 900))
	b.signIn(w, "reviewer")
	b.do(chromedp.Navigate(w.URL + "/proposals/news"))
	b.await("!" + has("[aria-busy], .settling"))
	approve := b.centreOf("#approve")
	b.follow(chromedp.MouseClickXY(approve.X, approve.Y))
	if merge := b.centreOf("#merge"); merge.Y-approve.Y < 40 {
		t.Errorf("Merge is at %v, and Approve was at %v", merge, approve)
	}
	b.clickAt(approve)
	b.do(chromedp.Focus("#merge"), chromedp.KeyEvent(" "+kb.Enter))
	b.await(shows("press Ctrl+Enter") + " && !" + has(".settling"))
	w.ok("reviewer", "diff", "news")
	b.follow(confirmKey)
	b.await(shows("Merged."))
}

func TestConsoleRefusesFormsOfAnOlderPage(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t, nil)
	w.serve()
	_, token := w.Delegate()
	w.Authorize(token, "slack.search_messages", `{"channel":"news"}`, rules.Escalate)
	commitAndApprove := func(channel string) {
		w.Propose("sales-rep", "news", func(p *rules.Policy) {
			searchNews(p)
			p.Resources["slack_channel:"+channel] = rules.Resource{Team: "sales"}
		})
		w.ok("reviewer-2", "diff", "news")
		w.ok("reviewer-2", "approve", "news")
	}
	commitAndApprove("first")
	b.do(chromedp.EmulateViewport(1200, 1200))
	b.signIn(w, "reviewer")
	// Reading a cause holds the page as it is.
	readCause := func() {
		b.do(chromedp.Navigate(w.URL + "/proposals/news"))
		b.clickAt(b.centreOf(".causes summary"))
	}

	readCause()
	commitAndApprove("second")
	b.await(shows("Show the change"))
	b.clickAt(b.centreOf("#merge"))
	b.await(shows("and read it again"))
	// The daemon refuses too, as it must for a page that has not heard of the change yet.
	b.follow(chromedp.Submit(`[action="/merge"]`))
	b.await(shows("That was refused"))

	readCause()
	commitAndApprove("third")
	b.clickAt(b.centreOf("[data-key=r]"))
	b.follow(chromedp.KeyEvent("No" + kb.Enter))
	b.await(shows("That was refused"))

	readCause()
	commitAndApprove("fourth")
	b.await(shows("Show the change"))
	b.clickAt(b.centreOf(".show-change"))
	b.await(shows("slack_channel:fourth"))
	merge := b.centreOf("#merge")
	b.follow(chromedp.MouseClickXY(merge.X, merge.Y))
	b.await(shows("Merged."))
}

func TestConsoleShowsEveryArgument(t *testing.T) {
	t.Parallel()
	it := newInboxTest(t)
	_, token := it.w.Delegate()
	it.w.API(token, "POST /v1/preflight", "{}")
	_, token = it.w.delegate("--scope", "linear:write")
	title := strings.Repeat("unbroken", 40) + strings.Repeat(" and more", 100) + " the very end"
	arguments := fmt.Sprintf(`{"team":"SALES","title":%q}`, title)
	request := it.w.Authorize(token, "linear.create_issue", arguments, rules.Escalate).Get("request.id")

	// No box around the arguments may cut them off or scroll, even on a phone.
	const uncut = `(function fits(box) {
		return box === document.body || box.scrollHeight <= box.clientHeight + 1 && box.scrollWidth <= box.clientWidth + 1 && fits(box.parentElement);
	})(document.querySelector(".arguments"))`
	it.do(chromedp.EmulateViewport(360, 700))
	for _, path := range []string{"/requests/" + request, "/"} {
		it.do(chromedp.Navigate(it.w.URL + path))
		it.await(shows(title) + " && " + uncut)
	}
	it.await(shows("The agent may choose any argument that names no resource"))
}
