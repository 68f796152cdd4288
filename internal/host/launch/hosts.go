package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/daemon"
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
// In a project that is set up, the host does not ask again about calls that the gateway decides.
func (r *Run) gatewayArguments(endpoint, config string) ([]string, error) {
	switch filepath.Base(r.Args[0]) {
	case hook.Claude.Name:
		// Strict leaves out the user's own servers, which would bypass the gateway.
		args := []string{"--mcp-config", config, "--strict-mcp-config"}
		if r.IsSetUp {
			args = append(args, "--allowedTools=mcp__"+gateway.Name) // the hook's flag follows, and ends the list
		}
		return args, nil
	case hook.Codex.Name:
		return r.codexGatewayArguments(endpoint)
	}
	return nil, nil
}

func (r *Run) codexGatewayArguments(endpoint string) ([]string, error) {
	server := "mcp_servers." + gateway.Name
	settings := []string{fmt.Sprintf("%s.url=%q", server, endpoint), server + `.bearer_token_env_var="SMCTL_TOKEN"`}
	// Its own limit is a minute or less, of which a held call may spend 45 seconds before the tool starts.
	settings = append(settings, server+".tool_timeout_sec=300")
	if !r.IsSetUp {
		return codexFlags(settings...), nil
	}
	dir, err := codexFolder(r.Args[1:])
	if err != nil {
		return nil, err
	}
	serversOff, err := hook.CodexServersOff(dir, os.Getenv)
	if err != nil {
		return nil, err
	}
	// The table of servers comes first, since it would replace the gateway's entry.
	return codexFlags(slices.Concat([]string{serversOff}, settings, []string{server + `.default_tools_approval_mode="approve"`})...), nil
}

func codexFlags(settings ...string) (args []string) {
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return args
}

func codexFolder(args []string) (string, error) {
	return filepath.Abs(cmp.Or(valuesOf(args, "-C", "--cd")...))
}

// hostEnvironment leaves out the daemon's secrets, its servers', and the user's keys: with those, an agent could sign its own approvals.
func (r *Run) hostEnvironment(environ []string, session *authority.Delegated, project *daemon.Project, config string) []string {
	withheld := append(upstream.SecretVariables(project.Upstreams), "SSH_AUTH_SOCK", "SMCTL_KEY")
	return append(slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		isSecret := slices.Contains(withheld, name) || secrets.IsDaemonVariable(name) || strings.HasPrefix(name, "SMCTL_GITHUB_")
		return isSecret && !slices.Contains(r.KeepEnv, name)
	}), "SMCTL_URL="+session.URL, "SMCTL_TOKEN="+session.Token, "SMCTL_SESSION="+session.Session, "SMCTL_MCP_CONFIG="+config)
}
