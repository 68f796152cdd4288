package hook

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules"
)

// DefinedServer is an MCP server in a host's settings, in the terms of an upstreams file. Its variables are not expanded.
type DefinedServer struct {
	Name, File string
	upstream.Server
	// OnlyTools, unless it is nil, and ExceptTools are the user's choice among its tools.
	OnlyTools, ExceptTools []string
}

// IsGateway reports whether the entry is a way to ScopeMemory itself.
func (s *DefinedServer) IsGateway() bool {
	isBridge := filepath.Base(s.Command) == "smctl" && len(s.Args) > 0 && s.Args[0] == "mcp"
	return isBridge || s.Name == DefaultGateway || s.Headers["Authorization"] == "Bearer ${SMCTL_TOKEN}"
}

type claudeScope struct {
	Servers map[string]upstream.Server `json:"mcpServers"`
	// The user turns servers off for one project in these.
	Disabled []string `json:"disabledMcpServers"`
	Rejected []string `json:"disabledMcpjsonServers"`
}

type claudeSettings struct {
	claudeScope `json:",inline"`

	Projects map[string]claudeScope `json:"projects"`
}

func readClaudeSettings(file string) (settings claudeSettings, err error) {
	err = readSettings(file, func(text []byte) error {
		return json.Unmarshal(text, &settings, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	})
	return settings, err
}

func (s *claudeScope) servers(file string) (servers []DefinedServer) {
	for _, name := range rules.Names(s.Servers) {
		servers = append(servers, DefinedServer{Name: name, File: file, Server: s.Servers[name]})
	}
	return servers
}

// ServersInFile returns the servers of a file shaped like .mcp.json, which may be missing.
func ServersInFile(file string) ([]DefinedServer, error) {
	settings, err := readClaudeSettings(file)
	return settings.servers(file), err
}

// ClaudeServers returns the servers that Claude Code has in a folder. Of two with one name, it takes the first.
func ClaudeServers(dir string, getenv func(string) string) ([]DefinedServer, error) {
	userFile := filepath.Join(cmp.Or(getenv(Claude.folderVariable), getenv("HOME")), ".claude.json")
	user, err := readClaudeSettings(userFile)
	if err != nil {
		return nil, err
	}
	choices, err := readClaudeSettings(filepath.Join(Claude.ProjectFolder(dir), Claude.inheritedFile))
	if err != nil {
		return nil, err
	}
	shared, err := ServersInFile(filepath.Join(dir, ".mcp.json"))
	if err != nil {
		return nil, err
	}
	local := user.Projects[dir]
	shared = slices.DeleteFunc(shared, func(s DefinedServer) bool {
		return slices.Contains(local.Rejected, s.Name) || slices.Contains(choices.Rejected, s.Name)
	})
	servers := slices.Concat(local.servers(userFile), shared, user.servers(userFile))
	for i := range servers {
		servers[i].Disabled = servers[i].Disabled || slices.Contains(local.Disabled, servers[i].Name)
	}
	return servers, nil
}

type codexServer struct {
	Command string            `toml:"command"`
	Args    []string          `toml:"args"`
	Env     map[string]string `toml:"env"`
	// PassedOn holds names, and tables for variables that come from elsewhere.
	PassedOn        []any             `toml:"env_vars"`
	Dir             string            `toml:"cwd"`
	URL             string            `toml:"url"`
	TokenVariable   string            `toml:"bearer_token_env_var"`
	Headers         map[string]string `toml:"http_headers"`
	HeaderVariables map[string]string `toml:"env_http_headers"`
	Enabled         *bool             `toml:"enabled"`
	OnlyTools       []string          `toml:"enabled_tools"`
	ExceptTools     []string          `toml:"disabled_tools"`
}

func (c *codexServer) asUpstream() upstream.Server {
	server := upstream.Server{
		Command: c.Command, Args: c.Args, Dir: c.Dir, URL: c.URL, Disabled: c.Enabled != nil && !*c.Enabled,
		Env: map[string]string{}, Headers: map[string]string{},
	}
	for _, entry := range c.PassedOn {
		if name, isName := entry.(string); isName {
			server.Env[name] = "${" + name + ":-}"
		}
	}
	for header, name := range c.HeaderVariables {
		server.Headers[header] = "${" + name + ":-}"
	}
	if c.TokenVariable != "" {
		server.Headers["Authorization"] = "Bearer ${" + c.TokenVariable + "}"
	}
	maps.Copy(server.Env, c.Env)
	maps.Copy(server.Headers, c.Headers)
	return server
}

// CodexServers returns the servers in the config.toml of some folders, and then those in the user's.
func CodexServers(dirs []string, getenv func(string) string) (servers []DefinedServer, err error) {
	var folders []string
	for _, dir := range dirs {
		folders = append(folders, Codex.ProjectFolder(dir))
	}
	for _, folder := range append(folders, Codex.UserFolder(getenv)) {
		var settings struct {
			Servers map[string]codexServer `toml:"mcp_servers"`
		}
		file := filepath.Join(folder, "config.toml")
		if err := readSettings(file, func(text []byte) error { return toml.Unmarshal(text, &settings) }); err != nil {
			return nil, err
		}
		for _, name := range rules.Names(settings.Servers) {
			entry := settings.Servers[name]
			servers = append(servers, DefinedServer{
				Name: name, File: file, Server: entry.asUpstream(), OnlyTools: entry.OnlyTools, ExceptTools: entry.ExceptTools,
			})
		}
	}
	return servers, nil
}
