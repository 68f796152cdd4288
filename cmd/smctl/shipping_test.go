package main

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules/secrets"
)

func projectFile(name string) string { return string(must(os.ReadFile(filepath.Join("../..", name)))) }

// capture returns what the first group of a pattern matches in each line of a project's file.
func capture(t *testing.T, name, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(projectFile(name), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", name, pattern)
	}
	return found
}

func TestDeploymentsNameWhatExists(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	var image []string
	must(0, yaml.Unmarshal([]byte(projectFile("deploy/compose.yaml")), &compose))
	must(0, yaml.Unmarshal([]byte(capture(t, "Dockerfile", `^ENTRYPOINT \["smctl"\]\nCMD (.*)`)[0]), &image))
	unit := strings.Fields(capture(t, "deploy/scopememory.service", `^ExecStart=\S+/smctl (.*) \$SMCTL_FLAGS`)[0])
	for _, args := range [][]string{image, compose.Services["smctl"].Command, unit} {
		if err := checkCommandLine(args); err != nil || !slices.Contains(args, "serve") {
			t.Errorf("smctl %s: %v", args, err)
		}
	}
	for name := range compose.Services["smctl"].Environment {
		if !slices.Contains(
			[]string{repository.DSNVariable, secrets.MemgraphVariable, secrets.QdrantVariable, safeurl.AllowVariable, "GOMEMLIMIT"},
			name,
		) {
			t.Errorf("the daemon does not read %s", name)
		}
	}
	testkit.Holds(t, projectFile("Dockerfile"), "http://"+daemon.DefaultListen+"/healthz",
		"FROM golang:"+capture(t, "go.mod", `^go (.*)`)[0]+"-") // that image fetches no other Go
	for _, target := range strings.Fields(capture(t, "Dockerfile", `^RUN make ([a-z -]+)`)[0]) {
		testkit.Holds(t, projectFile("Makefile"), "\n"+target+":")
	}
	// The live tests run against the servers that people are given.
	testkit.Holds(t, projectFile(".github/workflows/test.yml"), capture(t, "deploy/compose.graph.yaml", `(image: .*)`)...)
}

func TestTheReleaseHoldsAllThatItsDocsLinkTo(t *testing.T) {
	shipped := strings.Fields(capture(t, "Makefile", `^SHIPPED := (.*)`)[0])
	pages := []string{"README.md", "CHANGELOG.md"}
	for _, page := range must(filepath.Glob("../../docs/*.md")) {
		pages = append(pages, "docs/"+filepath.Base(page))
	}
	links := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`)
	for _, page := range pages {
		for _, link := range links.FindAllStringSubmatch(projectFile(page), -1) {
			target := path.Join(path.Dir(page), link[1])
			_, err := os.Stat(filepath.Join("../..", target))
			if err != nil || !slices.ContainsFunc(shipped, func(part string) bool { return strings.HasPrefix(target+"/", part+"/") }) {
				t.Errorf("%s links to %s, which is not in the release: %v", page, target, err)
			}
		}
	}
}
