package main

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestADamagedJournalIsRefusedUntilItIsSalvaged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	if recovery := w.ok("reviewer", "salvage").Get("recovery.folder"); recovery != "" {
		t.Fatalf("a sound repository was recovered into %s", recovery)
	}
	key := w.ok("reviewer", "key", "create", "--team", "sales", "--scope", "memory:read").Get("key")
	var token, link string
	// The daemon empties its journal each second, so a slow machine may need another try.
	for tries := 0; ; tries++ {
		daemon := w.on(must(startServer(w.Dir, os.Environ(), "--repo", w.Dir)))
		_, token = daemon.delegate()
		link = must(url.Parse(w.ok("sales-lead", "console").Get("url"))).Query().Get("code")
		if status, reply := daemon.API(key, "POST /v1/recall", `{"query":"x"}`); status != http.StatusOK {
			t.Fatalf("the key does not work: %s", reply)
		}
		daemon.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
		_ = daemon.server.stop(os.Kill) // it reports the signal
		for _, file := range must(filepath.Glob(w.Path(".smctl", "journal-*"))) {
			content := must(os.ReadFile(file))
			content[0] ^= 0x40
			must(0, os.WriteFile(file, content, 0o600))
		}
		status, stdout, stderr := w.smctl("reviewer", "verify")
		if status != 0 && strings.Contains(stderr+string(stdout), "smctl salvage") {
			break
		} else if tries == 5 {
			t.Fatalf("verify: exit status %d\n%s%s", status, stderr, stdout)
		}
	}

	folder := w.ok("reviewer", "salvage").Get("recovery.folder")
	if kept := must(filepath.Glob(w.Path(".smctl", folder, "journal-*"))); len(kept) == 0 {
		t.Errorf("the damaged files are not in %q", folder)
	}
	if reported := w.ok("reviewer", "verify").Get("recoveries.0.folder"); reported != folder {
		t.Errorf("verify reports the recovery %q", reported)
	}
	reopened := must(testkit.Open(t.Context(), w.Dir))
	if _, err := reopened.ReadLink(link); err == nil {
		t.Error("an earlier link still signs in")
	}
	must(0, reopened.Close())
	w.serve()
	for _, credential := range []string{token, key} {
		if status, reply := w.API(credential, "POST /v1/recall", `{"query":"x"}`); status != http.StatusUnauthorized {
			t.Errorf("an earlier credential gets status %d: %s", status, reply)
		}
	}
	_, token = w.Delegate()
	w.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
}
