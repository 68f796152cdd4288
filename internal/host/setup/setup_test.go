package setup

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/scopememory/scopememory/internal/host/project"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
)

func TestRemotesAreTheHostedRepositories(t *testing.T) {
	folder := t.TempDir()
	for _, args := range [][]string{
		{"init"},
		{"remote", "add", "origin", "git@github.com:acme/shop.git"},
		{"remote", "add", "fork", "https://ann:password@github.com/ann/shop.js/"},
		{"remote", "add", "disk", "/srv/shop"},
		{"remote", "add", "glob", "https://github.com/acme/*"},
	} {
		if output, err := exec.Command("git", append([]string{"-C", folder}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
	if got := remotesOf(t.Context(), folder); !slices.Equal(got, []string{"acme/shop", "ann/shop.js"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyANewVersionOfTheSameProgramRedefinesSharedTools(t *testing.T) {
	projectWith := func(command string, confirmed ...string) *project.Project {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, "own.sh"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		server := &project.Server{ID: "db", Definition: upstream.Server{Command: command, Args: []string{folder}}, Tools: confirmed}
		return &project.Project{Folder: folder, Servers: map[string]*project.Server{"db": server}}
	}
	for name, c := range map[string]struct {
		ours, theirs *project.Project
		want         bool
	}{
		"the same program":     {ours: projectWith("sqlite", "query"), theirs: projectWith("sqlite"), want: true},
		"unused elsewhere":     {ours: projectWith("sqlite"), theirs: &project.Project{}, want: true},
		"another program":      {ours: projectWith("sqlite", "query"), theirs: projectWith("postgres")},
		"never confirmed here": {ours: projectWith("sqlite"), theirs: projectWith("sqlite")},
		"each project's file":  {ours: projectWith("./own.sh", "query"), theirs: projectWith("./own.sh")},
	} {
		if got := mayRedefine(c.ours, c.ours.Servers["db"], []*project.Project{c.theirs}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
