package main

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
)

// TestDemoConsole also gives each page odd addresses and fields: none may fail, or come back as markup.
func TestDemoConsole(t *testing.T) {
	t.Parallel()
	demo := exec.Command("smctl", "demo", "--serve")
	output := bufio.NewScanner(must(demo.StdoutPipe()))
	must(0, demo.Start())
	t.Cleanup(func() {
		must(0, demo.Process.Signal(os.Interrupt))
		if demo.Wait() != nil {
			t.Errorf("the demo ended with %s", demo.ProcessState)
		}
	})
	var people []*web.Visitor
	for output.Scan() && !strings.HasPrefix(output.Text(), "Ctrl-C") {
		if address, code, isLink := strings.Cut(output.Text(), "/signin?code="); isLink {
			person := web.Stranger(&testkit.World{T: t, URL: address})
			person.Post("/signin", url.Values{"code": {code}}).Is(http.StatusOK, "Blocking now", "Predicted", "high risk")
			people = append(people, person)
		}
	}
	if len(people) != 2 {
		t.Fatalf("the demo printed %d links", len(people))
	}
	people[1].Get("/proposals/more-issues").Is(http.StatusOK, "cannot merge while a test fails")
	people[1].Get("/proposals/price-list").Is(http.StatusOK, "3 gained", "tests passed")

	const tag = `"><injected>`
	odd := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"", tag, "'", `\`, "\x00", "\xff", "-1", "1", "p1", "p5", "9223372036854775807", "main", "MAIN", "price-list",
		"PRICE-LIST", "request/", "request/x-r1", "branch:main", "sales", "sales-rep", "renewal-bot", "linear.create_issue",
		strings.Repeat("x", 5000),
	}))
	rapid.Check(t, func(t *rapid.T) {
		person := rapid.SampledFrom(people).Draw(t, "person")
		fields := person.Get("/whatif").Form("/whatif")
		for _, name := range []string{"q", "team", "before", "from", "branch", "decision", "session", "user", "agent", "recipe", "tool", "arguments", "id", "code"} {
			if rapid.Bool().Draw(t, "has "+name) {
				fields.Set(name, odd.Draw(t, name))
			}
		}
		method, path, _ := strings.Cut(rapid.SampledFrom([]string{
			"GET /", "GET /requests/*", "GET /proposals/*", "GET /compare/*", "GET /sessions", "GET /sessions/*",
			"GET /decisions", "GET /proofs/*", "GET /recipes", "GET /recipes/*", "GET /charts", "GET /whatif", "GET /signin",
			"POST /whatif", "POST /approve", "POST /reject", "POST /revoke",
		}).Draw(t, "route"), " ")
		page := person.Do(method, strings.Replace(path, "*", url.PathEscape(odd.Draw(t, "id")), 1)+"?"+fields.Encode(), fields)
		if page.Status >= http.StatusInternalServerError || strings.Contains(page.HTML, "<injected") {
			t.Fatalf("%s %.300s: status %d: %s", method, page.Path, page.Status, page.Text())
		}
	})
}
