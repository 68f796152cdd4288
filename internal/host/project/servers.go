package project

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"mvdan.cc/sh/v3/syntax"

	"github.com/scopememory/scopememory/internal/host/hook"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules"
)

// Server is one MCP server of a project.
type Server struct {
	// ID starts its tools' ids. It is the server's name, unless another project's server has that for other tools.
	ID string `json:"id"`
	// Source is the file that defined it.
	Source string `json:"source"`
	// Definition has a variable in place of each secret that the file spells out. See [Defined.Secrets].
	Definition  upstream.Server `json:"definition"`
	OnlyTools   []string        `json:"only_tools,omitzero"`
	ExceptTools []string        `json:"except_tools,omitzero"`
	// Tools are the names that it offered when it was last confirmed, and Steps the keys of the starter steps for them.
	Tools rules.Set `json:"tools,omitzero"`
	Steps rules.Set `json:"steps,omitzero"`
}

// Offers reports whether the user's settings leave a tool of the server on.
func (s *Server) Offers(tool string) bool {
	return (s.OnlyTools == nil || slices.Contains(s.OnlyTools, tool)) && !slices.Contains(s.ExceptTools, tool)
}

// SameDefinition reports whether two servers start, or are reached, in the same way.
func (s *Server) SameDefinition(other *Server) bool {
	ours, ourErr := json.Marshal(s.Definition, json.Deterministic(true))
	theirs, theirErr := json.Marshal(other.Definition, json.Deterministic(true))
	return ourErr == nil && theirErr == nil && bytes.Equal(ours, theirs)
}

// Describe says all that decides which program the server is, much as a shell would have it, and without its secrets.
func (s *Server) Describe() string {
	d := &s.Definition
	var words []string
	for _, name := range rules.Names(d.Env) {
		words = append(words, quote(name)+"="+quote(d.Env[name]))
	}
	for _, word := range slices.Concat([]string{cmp.Or(d.Command, d.URL)}, d.Args) {
		words = append(words, quote(word))
	}
	for _, name := range rules.Names(d.Headers) {
		words = append(words, "with", quote(name+": "+d.Headers[name]))
	}
	if d.Dir != "" {
		words = append(words, "in", quote(d.Dir))
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	word = secretReference.ReplaceAllString(word, "***")
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil {
		return fmt.Sprintf("%q", word)
	}
	return quoted
}

// Defined is what a project's settings and the user's say now.
type Defined struct {
	Servers map[string]*Server
	// Secrets has NAME=value for each secret that they spell out. The name is a digest of the value, so a
	// stored definition holds no secret, and still works for as long as the settings have the same one.
	Secrets []string
}

const secretPrefix = "SMCTL_WRITTEN_"

var secretReference = regexp.MustCompile(`\$\{` + secretPrefix + `[0-9A-F]+\}`)

// ReadSettings returns the servers that the project would have if it were set up now. It starts none.
func (p *Project) ReadSettings() (Defined, error) {
	entries, err := p.entries()
	if err != nil {
		return Defined{}, err
	}
	defined, seen := Defined{Servers: map[string]*Server{}}, map[string]bool{}
	for _, entry := range entries {
		if seen[entry.Name] || entry.IsGateway() {
			continue
		}
		seen[entry.Name] = true
		if entry.Disabled {
			continue
		}
		definition, secrets := withoutSecrets(entry.Server, p.Folder)
		defined.Secrets = append(defined.Secrets, secrets...)
		defined.Servers[entry.Name] = &Server{
			Source: entry.File, Definition: definition, OnlyTools: entry.OnlyTools, ExceptTools: entry.ExceptTools,
		}
	}
	return defined, nil
}

// entries lists the project's own servers before the user's.
func (p *Project) entries() ([]hook.DefinedServer, error) {
	if p.Upstreams != "" {
		if _, err := os.Stat(p.Upstreams); err != nil {
			return nil, fmt.Errorf("read the upstreams: %w", err)
		}
		entries, err := hook.ServersInFile(p.Upstreams)
		if err == nil && len(entries) == 0 {
			err = fmt.Errorf(`%s lists no server; write it like {"mcpServers": {"files": {"command": "…"}}}`, p.Upstreams)
		}
		return entries, err
	}
	claude, err := hook.ClaudeServers(p.Folder, os.Getenv)
	if err != nil {
		return nil, err
	}
	codex, err := hook.CodexServers([]string{p.Folder}, os.Getenv)
	return append(claude, codex...), err
}

func withoutSecrets(server upstream.Server, salt string) (stored upstream.Server, variables []string) {
	secrets := upstream.Config{"": &server}.Secrets()
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	var pairs []string
	for _, secret := range secrets {
		if !strings.Contains(secret, "${") {
			sum := sha256.Sum256([]byte(salt + "\x00" + secret))
			name := fmt.Sprintf("%s%X", secretPrefix, sum[:16])
			pairs, variables = append(pairs, secret, "${"+name+"}"), append(variables, name+"="+secret)
		}
	}
	hide := strings.NewReplacer(pairs...).Replace
	stored = server
	stored.URL, stored.Args = hide(server.URL), slices.Clone(server.Args)
	stored.Env, stored.Headers = maps.Clone(server.Env), maps.Clone(server.Headers)
	for i, arg := range stored.Args {
		stored.Args[i] = hide(arg)
	}
	for _, values := range []map[string]string{stored.Env, stored.Headers} {
		for name, value := range values {
			values[name] = hide(value)
		}
	}
	return stored, variables
}

// Environ returns a terminal's environment, with what the project's definitions need besides.
func (p *Project) Environ(terminal []string, defined Defined) []string {
	return slices.Concat(terminal, defined.Secrets, []string{"CLAUDE_PROJECT_DIR=" + p.Folder})
}

// UpstreamsText returns an upstreams file of the servers that can start in an environment, and why each other cannot, by name.
func (p *Project) UpstreamsText(environ []string) (text []byte, problems map[string]string, err error) {
	usable, problems := upstream.Config{}, map[string]string{}
	for name, server := range p.Servers {
		alone, err := marshalUpstreams(upstream.Config{server.ID: &server.Definition})
		if err == nil {
			_, err = upstream.ParseFor(server.Source, alone, p.Folder, environ)
		}
		switch {
		case err == nil:
			usable[server.ID] = &server.Definition
		case strings.Contains(err.Error(), secretPrefix):
			problems[name] = server.Source + " no longer has the secret that was confirmed for it; run `smctl setup`"
		default:
			problems[name] = err.Error()
		}
	}
	text, err = marshalUpstreams(usable)
	return text, problems, err
}

func marshalUpstreams(servers upstream.Config) ([]byte, error) {
	return json.Marshal(struct {
		Servers upstream.Config `json:"mcpServers"`
	}{Servers: servers}, json.Deterministic(true))
}
