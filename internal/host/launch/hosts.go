package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/host/hook"
	"github.com/scopememory/scopememory/internal/mcp/gateway"
	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules/secrets"
)

// writeConfig writes a .mcp.json that lists only the gateway. It names the token's variable, so it holds no secret.
func writeConfig(endpoint string) (path string, err error) {
	file, err := os.CreateTemp("", "smctl-*.mcp.json")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(
		file,
		`{"mcpServers": {%q: {"type": "http", "url": %s, "headers": {"Authorization": "Bearer ${SMCTL_TOKEN}"}}}}`+"\n",
		gateway.Name,
		[]byte(mcpwire.Quote(endpoint)),
	)
	return file.Name(), errors.Join(err, file.Close())
}

// gatewayArguments returns the arguments that point a known host at the gateway.
func (r *Run) gatewayArguments(endpoint, config string) []string {
	switch filepath.Base(r.Args[0]) {
	case hook.Claude.Name:
		// Strict leaves out the user's own servers, which would bypass the gateway.
		return []string{"--mcp-config", config, "--strict-mcp-config"}
	case hook.Codex.Name:
		server := "mcp_servers." + gateway.Name
		return []string{"-c", fmt.Sprintf("%s.url=%q", server, endpoint), "-c", server + `.bearer_token_env_var="SMCTL_TOKEN"`}
	}
	return nil
}

// hostEnvironment leaves out the daemon's secrets, its servers', and the user's keys: with those, an agent could sign its own approvals.
func (r *Run) hostEnvironment(environ []string, session *authority.Delegated, config string) []string {
	withheld := []string{"SSH_AUTH_SOCK", "SMCTL_KEY"}
	if r.Daemon.UpstreamsFile != "" {
		withheld = append(withheld, upstream.SecretVariables(r.Daemon.UpstreamsFile)...)
	}
	return append(slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		isSecret := slices.Contains(withheld, name) || secrets.IsDaemonVariable(name) || strings.HasPrefix(name, "SMCTL_GITHUB_")
		return isSecret && !slices.Contains(r.KeepEnv, name)
	}), "SMCTL_URL="+session.URL, "SMCTL_TOKEN="+session.Token, "SMCTL_SESSION="+session.Session, "SMCTL_MCP_CONFIG="+config)
}
