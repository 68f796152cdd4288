package main

import (
	"cmp"
	"context"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/scopememory/scopememory/internal/testkit"
)

// visitor uses the console without a browser, and so without its scripts.
type visitor struct {
	t      *testing.T
	url    string
	client *http.Client
	header http.Header
}

// consolePage is a reply of the console.
type consolePage struct {
	t      *testing.T
	status int
	header http.Header
	path   string
	html   string
}

func (w *world) stranger() *visitor {
	return &visitor{w.T, w.URL, &http.Client{Jar: must(cookiejar.New(nil))}, http.Header{}}
}

func (w *world) linkCode(user string) string {
	return must(url.Parse(w.ok(user, "console").Get("url"))).Query().Get("code")
}

func (w *world) signedIn(user string) *visitor {
	w.T.Helper()
	v := w.stranger()
	v.post("/signin", url.Values{"code": {w.linkCode(user)}}).is(http.StatusOK, "Sign out")
	return v
}

func (v *visitor) do(method, path string, form url.Values) consolePage {
	v.t.Helper()
	request := must(http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(form.Encode())))
	request.Header = v.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	return consolePage{
		v.t,
		response.StatusCode,
		response.Header,
		response.Request.URL.RequestURI(),
		string(must(io.ReadAll(response.Body))),
	}
}

func (v *visitor) post(path string, form url.Values) consolePage {
	v.t.Helper()
	return v.do(http.MethodPost, path, form)
}

// Get returns a page once its slow work is done.
func (v *visitor) Get(path string) consolePage {
	v.t.Helper()
	var page consolePage
	testkit.Eventually(v.t, path+" is ready", func() bool {
		page = v.do(http.MethodGet, path, nil)
		return !strings.Contains(page.html, `aria-busy="true"`) && !strings.Contains(page.html, "data-stale")
	})
	return page
}

var (
	markup      = regexp.MustCompile(`<[^>]*>`)
	hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)
)

func (p consolePage) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(p.html, ""))), " ")
}

// is checks the status, and that the page says some things.
func (p consolePage) is(status int, says ...string) consolePage {
	p.t.Helper()
	for _, want := range append(says, "") {
		if p.status != status || !strings.Contains(p.text(), want) {
			p.t.Fatalf("%s: status %d, want %d and %q:\n%s", p.path, p.status, status, want, p.text())
		}
	}
	return p
}

func (p consolePage) lacks(words ...string) consolePage {
	p.t.Helper()
	for _, word := range words {
		if strings.Contains(html.UnescapeString(p.html), word) {
			p.t.Fatalf("%s shows %q:\n%s", p.path, word, p.text())
		}
	}
	return p
}

// form returns the hidden fields of the first form with an action, and further names and values.
func (p consolePage) form(action string, more ...string) url.Values {
	p.t.Helper()
	_, form, found := strings.Cut(p.html, `action="`+action+`"`)
	form, _, _ = strings.Cut(form, "</form>")
	if !found {
		p.t.Fatalf("%s has no form for %s:\n%s", p.path, action, p.text())
	}
	fields := url.Values{}
	for _, match := range hiddenField.FindAllStringSubmatch(form, -1) {
		fields.Set(match[1], html.UnescapeString(match[2]))
	}
	for i := 0; i < len(more); i += 2 {
		fields.Set(more[i], more[i+1])
	}
	return fields
}

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser skips the test unless Chromium is on PATH, or named by SMCTL_CHROMIUM.
func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("SMCTL_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip("no browser: install chromium, or name one in SMCTL_CHROMIUM")
	}
	options := append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag(
			"disable-quic",
			true,
		),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, giveUp := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); giveUp() })
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// follow does something that loads another page.
func (b *browser) follow(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, step); err != nil {
		b.t.Fatal(err)
	}
}

// await waits until an expression is true in the page.
func (b *browser) await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		} else if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("never true (%v): %s\n%s", err, expression, text)
		}
	}
}

func (b *browser) signIn(w *world, user string) {
	b.t.Helper()
	b.do(chromedp.Navigate(w.ok(user, "console").Get("url")))
	b.follow(chromedp.Click("#continue"))
}

// confirmKey presses the Approve or Merge button that has the focus.
var confirmKey = chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl))

// has returns an expression that is true if the page has an element.
func has(selector string) string { return "document.querySelector(" + strconv.Quote(selector) + ")" }

// evaluate runs a script in the page, and reports whether its last value is true.
func (b *browser) evaluate(script string) bool {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[any](script+" ?? false"))
	if err != nil {
		b.t.Fatal(err)
	}
	return value == true
}

// point is a place in the browser's window.
type point struct{ X, Y float64 }

// centreOf waits until the page's buttons take clicks, and returns where an element is.
func (b *browser) centreOf(selector string) point {
	b.t.Helper()
	b.await(has(selector) + " && !" + has(".settling, [aria-busy]"))
	const centre = "(box => ({X: box.x + box.width / 2, Y: box.y + box.height / 2}))"
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[point](centre+"("+has(selector)+".getBoundingClientRect())"))
	if err != nil {
		b.t.Fatal(err)
	}
	return at
}

func (b *browser) clickAt(at point) {
	b.t.Helper()
	b.do(chromedp.MouseEvent("mouseMoved", at.X, at.Y), chromedp.MouseClickXY(at.X, at.Y))
}
