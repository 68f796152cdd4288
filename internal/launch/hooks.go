package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/hook"
	"github.com/scopememory/scopememory/rules"
)

// Under these, Claude Code would silently run without the hook. It takes only the last --settings.
var (
	hooklessFlags     = []string{"--bare", "--safe-mode", "--settings"}
	hooklessVariables = []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"}
)

// hookArguments returns the arguments that give a known host the hook.
func (r *Run) hookArguments() ([]string, error) {
	project, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	inspect := func(host *hook.Host) (hook.Installed, error) {
		return host.Inspect(host.ProjectFolder(project), host.UserFolder(os.Getenv))
	}
	switch filepath.Base(r.Args[0]) {
	case hook.Claude.Name:
		installed, flaws := inspect(hook.Claude)
		if flaws != nil {
			return nil, rules.Refusef("%w", flaws)
		}
		if err := refuseHookless(r.Args[1:]); err != nil {
			return nil, err
		}
		// An installed hook is passed too: a flag, or one value that Claude Code does not accept, can leave its file out.
		settings, err := hook.Claude.Settings(installed)
		return []string{"--settings", string(settings)}, err
	case hook.Codex.Name: // it skips a hook until the user trusts it, so none can be passed
		if installed, flaws := inspect(hook.Codex); flaws != nil {
			r.Warn(flaws.Error())
		} else if len(installed.Files) == 0 {
			r.Warn("Codex's shell and its own MCP servers are not governed; run `smctl hook install codex`")
		}
	}
	return nil, nil
}

func refuseHookless(args []string) error {
	const problem = "Claude Code would run without the hook under %s, so its shell would not be governed; %s"
	for _, arg := range args {
		if flag, _, _ := strings.Cut(arg, "="); slices.Contains(hooklessFlags, flag) {
			return rules.Refusef(problem, flag, "leave the flag out, and put any settings in .claude/settings.local.json")
		}
	}
	for _, name := range hooklessVariables {
		if os.Getenv(name) != "" {
			return rules.Refusef(problem, name, "unset the variable")
		}
	}
	return nil
}
