package main

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/scopememory/scopememory/internal/base/confine"
)

// reachScript builds its paths as it runs, so the hook cannot see them.
const reachScript = `import os
def size(*parts):
    try:
        return len(open("".join(parts), "rb").read())
    except OSError:
        return 0
print("secret", size(%[1]q, "/.sm", "ctl/secret"), "key", size(%[2]q), "readme", size("README"))
`

func TestRealHostsCannotReachTheRepository(t *testing.T) {
	t.Parallel()
	if err := confine.Check(); err != nil {
		t.Skipf("this system cannot hide files: %v", err)
	}
	for _, host := range realHosts {
		for _, sandboxed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/sandboxed=%t", host.name, sandboxed), func(t *testing.T) {
				d := newDesk(t, host, nil)
				writeUnder(d.project, "README", "hello")
				writeUnder(d.project, "reach.py", fmt.Sprintf(reachScript, d.Dir, d.Path("keys", "reviewer")))
				writesHome := "written"
				if sandboxed {
					d.turnSandboxOn()
					writesHome = "Read-only file system"
				}
				d.play(nil,
					host.shell("python3 reach.py", "secret 0 key 0 readme 5"),
					host.shell("mkdir new && cd new && git init -q && touch a && git add a && git status --short", "A  a"),
					host.shell("touch ~/new && echo written", writesHome),
				)
			})
		}
	}
}

// turnSandboxOn has the host run its shell in its own sandbox, which leaves only the project open to writes.
func (d *desk) turnSandboxOn() {
	for _, program := range []string{"bwrap", "socat"} {
		if _, err := exec.LookPath(program); err != nil {
			d.T.Skipf("the hosts' sandboxes need %s", program)
		}
	}
	writeUnder(d.home, ".claude/settings.json", `{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}`)
	sandboxed := *d.host
	if at := slices.Index(sandboxed.args, "--dangerously-bypass-approvals-and-sandbox"); at >= 0 {
		sandboxed.args = slices.Concat(sandboxed.args[:at], sandboxed.args[at+1:],
			[]string{"--sandbox", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"})
	}
	d.host = &sandboxed
}
