package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/gateway"
	"github.com/scopememory/scopememory/internal/hook"
	"github.com/scopememory/scopememory/internal/mcpwire"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/rules/secrets"
)

// writeConfig writes a .mcp.json that lists only the gateway. It names the token's variable, so it holds no secret.
func writeConfig(endpoint string) (path string, err error) {
	file, err := os.CreateTemp("", "smctl-*.mcp.json")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(file, `{"mcpServers": {%q: {"type": "http", "url": %s, "headers": {"Authorization": "Bearer ${SMCTL_TOKEN}"}}}}`+"\n",
		gateway.Name, []byte(mcpwire.Quote(endpoint)))
	return file.Name(), errors.Join(err, file.Close())
}

// wiring returns the arguments that point a known host at the gateway. They go before the user's own.
func (r *Run) wiring(endpoint, config string) ([]string, error) {
	switch filepath.Base(r.Args[0]) {
	case hook.Claude.Name:
		// Strict leaves out the user's own servers, which would bypass the gateway.
		wiring := []string{"--mcp-config", config, "--strict-mcp-config"}
		if r.hasHook(hook.Claude) {
			return wiring, nil
		}
		program, err := hook.Program()
		settings, settingsErr := hook.Claude.Settings(program)
		return append(wiring, "--settings", string(settings)), errors.Join(err, settingsErr)
	case hook.Codex.Name:
		if !r.hasHook(hook.Codex) { // Codex skips a hook until the user trusts it, so none can be passed
			r.Warn("Codex's shell and its own MCP servers are not governed; run `smctl hook install codex`")
		}
		server := "mcp_servers." + gateway.Name
		return []string{"-c", fmt.Sprintf("%s.url=%q", server, endpoint), "-c", server + `.bearer_token_env_var="SMCTL_TOKEN"`}, nil
	}
	return nil, nil
}

func (r *Run) hasHook(host *hook.Host) bool {
	files, flaws := host.Inspect(host.ProjectFolder("."), host.UserFolder(os.Getenv))
	if flaws != nil {
		r.Warn(flaws.Error())
	}
	return len(files) > 0
}

// hostEnvironment leaves out the daemon's secrets, its servers', and the user's keys: with those, an agent could sign its own approvals.
func (r *Run) hostEnvironment(environ []string, session *app.Delegated, config string) []string {
	withheld := []string{"SSH_AUTH_SOCK", "SMCTL_KEY"}
	if r.Daemon.Upstreams != "" {
		withheld = append(withheld, upstream.SecretVariables(r.Daemon.Upstreams)...)
	}
	return append(slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		isSecret := slices.Contains(withheld, name) || secrets.IsDaemonVariable(name) || strings.HasPrefix(name, "SMCTL_GITHUB_")
		return isSecret && !slices.Contains(r.KeepEnv, name)
	}), "SMCTL_URL="+session.URL, "SMCTL_TOKEN="+session.Token, "SMCTL_SESSION="+session.Session, "SMCTL_MCP_CONFIG="+config)
}
