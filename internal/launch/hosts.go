package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/broker"
	"github.com/scopememory/scopememory/internal/gateway"
	"github.com/scopememory/scopememory/internal/mcpwire"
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

// hostArguments returns a command's arguments, after those that point a known host at the gateway.
func hostArguments(command []string, endpoint, config string) []string {
	var wiring []string
	switch filepath.Base(command[0]) {
	case "claude":
		// Strict leaves out the user's own servers, which would bypass the gateway.
		wiring = []string{"--mcp-config", config, "--strict-mcp-config"}
	case "codex":
		server := "mcp_servers." + gateway.Name
		wiring = []string{"-c", fmt.Sprintf("%s.url=%q", server, endpoint), "-c", server + `.bearer_token_env_var="SMCTL_TOKEN"`}
	}
	return append(wiring, command[1:]...)
}

// hostEnvironment leaves out the daemon's secrets, and the ssh-agent: with that, an agent could sign its own approvals.
func hostEnvironment(environ, keep []string, session *app.Delegated, config string) []string {
	allowed := broker.Withhold(environ)
	return append(slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(keep, name) && (name == "SSH_AUTH_SOCK" || !slices.Contains(allowed, entry))
	}), "SMCTL_URL="+session.URL, "SMCTL_TOKEN="+session.Token, "SMCTL_SESSION="+session.Session, "SMCTL_MCP_CONFIG="+config)
}
