package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops/policies"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// Each archive in testdata/formats is a repository, with its throw-away keys, as
// a release left it after a crash. Add one for each new format, and never rewrite one.
func unpackRepository(t *testing.T, archive string) *world {
	w := emptyWorld(t)
	if output, err := exec.Command("tar", "--no-same-owner", "-xzf", archive, "-C", w.Dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return w
}

func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	archives := must(filepath.Glob("testdata/formats/*.tar.gz"))
	if len(archives) == 0 {
		t.Fatal("there is no stored repository")
	}
	for _, archive := range archives {
		w := unpackRepository(t, archive)
		want := strings.TrimSpace(string(must(os.ReadFile(w.Path("decisions")))))
		if got := w.ok("reviewer", "verify").Get("decisions"); got != want {
			t.Errorf("%s: %s decisions verify, of %s", archive, got, want)
		}
		w.ok("reviewer", "export", w.Path("now"))
		for name, then := range must(policies.ReadFolder(w.Path("exported"))) {
			if now := must(os.ReadFile(w.Path("now", name))); string(now) != string(then) {
				t.Errorf("%s: %s has changed", archive, name)
			}
		}
		if branch := w.ok("reviewer", "branch").
			At("branches.0"); branch.Get("name") != "approved" ||
			branch.Get("approvers.0") != "reviewer" {
			t.Errorf("%s: the open proposal is %s", archive, branch)
		}
		w.ok("reviewer", "merge", "approved") // on the approval that was stored
		w.serve()
		_, token := w.Delegate()
		w.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
		// The stored key's record has no seal, so nothing shows that its scopes are the ones that it was given.
		stored := strings.TrimSpace(string(must(os.ReadFile(w.Path("api-key")))))
		for key, want := range map[string]string{stored: "is unsealed", w.Key("sales", "memory:read"): "renews in March"} {
			if status, reply := w.API(key, "POST /v1/recall", `{"query":"Acme"}`); !strings.Contains(string(reply), want) {
				t.Errorf("%s: recall: status %d, want %q: %s", archive, status, want, reply)
			}
		}
		w.ok("reviewer", "verify")
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	for name, upgrade := range map[string]func(*world){
		"databases": func(w *world) { w.Dolt("ledger", "sql", "-q", "UPDATE meta SET value = '3' WHERE name = 'format'") },
		"files": func(w *world) {
			path := repository.HomeOf(w.Dir).Path("config.json")
			must(0, os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), `"format": 2`, `"format": 3`, 1)), 0o600))
		},
	} {
		w := newWorld(t, nil)
		upgrade(w)
		if status, _, stderr := w.smctl("reviewer", "log"); status != exitError || !strings.Contains(stderr, "has format 3") ||
			!strings.Contains(stderr, "upgrade smctl") {
			t.Errorf("newer %s: exit status %d: %s", name, status, stderr)
		}
	}
}
