package web

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/scopememory/scopememory/internal/testkit"
)

// Browser is a tab of headless Chromium.
type Browser struct {
	T   *testing.T
	Ctx context.Context
}

// NewBrowser skips the test unless Chromium is on PATH, or named by SMCTL_CHROMIUM.
func NewBrowser(t *testing.T) *Browser {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("SMCTL_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip("no browser: install chromium, or name one in SMCTL_CHROMIUM")
	}
	options := append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, giveUp := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); giveUp() })
	return &Browser{T: t, Ctx: ctx}
}

// Do takes some steps.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	if err := chromedp.Do(b.Ctx, steps...); err != nil {
		b.T.Fatal(err)
	}
}

// Follow does something that loads another page.
func (b *Browser) Follow(step chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	if _, err := chromedp.RunResponse(b.Ctx, step); err != nil {
		b.T.Fatal(err)
	}
}

// Await waits until an expression is true in the page.
func (b *Browser) Await(expression string) {
	b.T.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if holds, err := chromedp.Run(b.Ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		} else if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.Ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.T.Fatalf("never true (%v): %s\n%s", err, expression, text)
		}
	}
}

// SignIn signs in as a user.
func (b *Browser) SignIn(w *testkit.World, user string) {
	b.T.Helper()
	b.Do(chromedp.Navigate(w.As(user).ConsoleLink().Get("url")))
	b.Follow(chromedp.Click("#continue"))
}

// ConfirmKey presses the Approve or Merge button that has the focus.
var ConfirmKey = chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl))

// Has returns an expression that is true if the page has an element.
func Has(selector string) string { return "document.querySelector(" + strconv.Quote(selector) + ")" }

// Evaluate runs a script in the page, and reports whether its last value is true.
func (b *Browser) Evaluate(script string) bool {
	b.T.Helper()
	value, err := chromedp.Run(b.Ctx, chromedp.Evaluate[any](script+" ?? false"))
	if err != nil {
		b.T.Fatal(err)
	}
	return value == true
}

// Point is a place in the browser's window.
type Point struct{ X, Y float64 }

// CentreOf waits until the page's buttons take clicks, and returns where an element is.
func (b *Browser) CentreOf(selector string) Point {
	b.T.Helper()
	b.Await(Has(selector) + " && !" + Has(".settling, [aria-busy]"))
	const centre = "(box => ({X: box.x + box.width / 2, Y: box.y + box.height / 2}))"
	at, err := chromedp.Run(b.Ctx, chromedp.Evaluate[Point](centre+"("+Has(selector)+".getBoundingClientRect())"))
	if err != nil {
		b.T.Fatal(err)
	}
	return at
}

// ClickAt moves the pointer to a place, and clicks.
func (b *Browser) ClickAt(at Point) {
	b.T.Helper()
	b.Do(chromedp.MouseEvent("mouseMoved", at.X, at.Y), chromedp.MouseClickXY(at.X, at.Y))
}

// Shows returns an expression that is true if the page shows a text.
func Shows(text string) string {
	return "document.body.innerText.includes(" + strconv.Quote(text) + ")"
}
