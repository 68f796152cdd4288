package catalog

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/protected"
)

// unhinted describes a tool whose arguments are all required texts.
func unhinted(name, arguments string) Definition {
	var properties []string
	for argument := range strings.FieldsSeq(arguments) {
		properties = append(properties, `"`+argument+`":TEXT`)
	}
	return Definition{Name: name, InputSchema: schemaOf(object(arguments, strings.Join(properties, ",")))}
}

func TestKnowledgeAppliesOnlyWhereItFits(t *testing.T) {
	others := []Definition{unhinted("list_tables", ""), unhinted("write_query", "query"), unhinted("describe_table", "table_name")}
	destructive, writing := unhinted("read_query", "query"), unhinted("read_query", "query")
	destructive.Annotations.Destructive, writing.Annotations.ReadOnly = new(true), new(false)
	for _, c := range []struct {
		tool       Definition
		beside     []Definition
		want, note string
	}{
		{unhinted("read_query", "query"), others, "read low", "model-labelled"},
		{unhinted("read_query", "query"), nil, "write high", "not known ones"},
		{unhinted("read_query", "query command"), others, "write high", "not known ones"},
		{unhinted("read_query", ""), others, "write high", "not known ones"},
		{destructive, others, "write high", "its own hints are worse"},
		{writing, others, "write high", "its own hints are worse"},
	} {
		policy, summary := Import(emptyPolicy(), "mine", append([]Definition{c.tool}, c.beside...))
		tool := policy.Tools["mine.read_query"]
		if got := fmt.Sprint(tool.Access, " ", tool.Risk); got != c.want || !strings.Contains(fmt.Sprint(summary.Notes), c.note) {
			t.Errorf("%s: got %s, want %s and %q in %v", c.tool.InputSchema, got, c.want, c.note, summary.Notes)
		}
		steps := StarterSteps(policy, "mine", Project{Folder: "/shop", Team: "team"}).Steps
		hasStep := slices.ContainsFunc(steps, func(step rules.Step) bool { return step.Tool == "mine.read_query" })
		if hasStep != (tool.Access == rules.Read) {
			t.Errorf("%s is a %s, and the steps are %v", c.tool.InputSchema, tool.Access, steps)
		}
	}
}

func TestEveryKnownServerMakesAValidPolicy(t *testing.T) {
	for _, server := range knownServers() {
		var definitions []Definition
		for name, tool := range server.Tools {
			definitions = append(definitions, unhinted(name, strings.ReplaceAll(tool.Takes, "!", "")))
		}
		policy, _ := Import(emptyPolicy(), "s", definitions)
		addStarter(policy, "s", Project{Folder: "/sh[o]p", Team: "team", MayEdit: true, Repositories: []string{"acme/shop"}})
		if warnings := validate(t, policy).Policy.Warnings(emptyPolicy()); len(warnings) > 0 {
			t.Errorf("%s: %v", server.Source, warnings)
		}
		for name, tool := range server.Tools {
			if entry := policy.Tools["s."+name]; fmt.Sprint(entry.Access, " ", entry.Risk) != tool.Is {
				t.Errorf("%s: %s is %s %s", server.Source, name, entry.Access, entry.Risk)
			}
		}
	}
}

func TestFilesAndURLsGetTheirForms(t *testing.T) {
	definitions := []Definition{
		define("read", object("repo_path files", `"repo_path":TEXT,"files":LIST`)), define("get", object("url", `"url":TEXT`)),
		define("get_stored", object("filename folder_id", `"filename":TEXT,"folder_id":TEXT`)),
	}
	policy, summary := Import(emptyPolicy(), "s", definitions)
	got := fmt.Sprint(
		policy.Kinds["file"].Form,
		policy.Kinds["url"].Form,
		policy.Tools["s.read"].Resources,
		policy.Tools["s.get_stored"].Resources,
	)
	if got != "pathurl[file:{repo_path} file:{repo_path}/{files}] [s_file:{filename} s_file:{folder_id}]" ||
		!strings.Contains(fmt.Sprint(summary.Notes), "it gets `form: path`") {
		t.Errorf("got %s, with the notes %v", got, summary.Notes)
	}
	relative := emptyPolicy()
	relative.Resources = map[string]rules.Resource{"file:docs/**": {Team: "team"}}
	policy, summary = Import(relative, "s", definitions)
	validate(t, policy)
	got = fmt.Sprint(policy.Kinds["file"].Form, policy.Tools["s.read"].Resources)
	if got != "[file:{files} file:{repo_path}]" || !strings.Contains(fmt.Sprint(summary.Notes), "rewrite file:docs/**") {
		t.Errorf("got %s, with the notes %v", got, summary.Notes)
	}
}

func TestAFormThatWouldBreakATestIsOnlySuggested(t *testing.T) {
	current := emptyPolicy()
	current.Tools = map[string]rules.Tool{
		"old.read": {Scope: "old:read", Access: rules.Read, Risk: rules.Low, Resources: rules.Set{"file:{p}"}},
	}
	current.Tests = map[string]rules.Test{"dots": {Steps: []rules.TestStep{{Call: "old.read", Arguments: `{"p":"/a/../b"}`}}}}
	policy, summary := Import(current, "s", []Definition{define("read", object("path", `"path":TEXT`))})
	if policy.Kinds["file"].Form != "" || !strings.Contains(fmt.Sprint(summary.Notes), "rewrite the test dots") {
		t.Errorf("got %v, with the notes %v", policy.Kinds, summary.Notes)
	}
}

func addStarter(policy *rules.Policy, server string, project Project) {
	starter := StarterSteps(policy, server, project)
	for pattern, entry := range starter.Resources {
		policy.Resources[pattern] = entry
	}
	policy.Recipes[server] = rules.Recipe{Team: project.Team, Standing: true, Steps: starter.Steps}
}

// listReal asks a server that `make mcp-tools` installs for its tools.
func listReal(t *testing.T, program string, args ...string) []Definition {
	t.Helper()
	program, _ = filepath.Abs("../../../cmd/smctl/testdata/mcp/node_modules/.bin/" + program)
	if _, err := os.Stat(program); err != nil {
		t.Skip("run `make mcp-tools` first")
	}
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = t.TempDir()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(list.Tools) // a failure leaves nothing to parse
	page, err := Parse(program, text)
	if err != nil {
		t.Fatal(err)
	}
	return page.Tools
}

// starterCases holds calls, each with the least that a project must allow for it to run unasked.
var starterCases = []struct{ needs, tool, arguments string }{
	{"read", "fs.read_text_file", `{"path":"package.json"}`},
	{"read", "fs.list_directory", `{"path":"."}`},
	{"read", "fs.list_allowed_directories", `{}`},
	{"edit", "fs.write_file", `{"path":"src/new/a.js","content":""}`},
	{"edit", "fs.move_file", `{"source":"a","destination":"b"}`},
	{"ask", "fs.read_text_file", `{"path":"away/x"}`},
	{"ask", "fs.read_text_file", `{"path":".env"}`},
	{"ask", "fs.write_file", `{"path":".git/hooks/pre-commit","content":""}`},
	{"ask", "fs.write_file", `{"path":"lib/.git","content":""}`},
	{"read", "git.git_set_working_dir", `{"path":"."}`},
	{"read", "git.git_status", `{"path":"."}`},
	{"read", "git.git_diff", `{"path":".","target":"origin/main","paths":["src/a.js"]}`},
	{"read", "git.git_show", `{"path":".","object":"HEAD~1"}`},
	{"read", "git.git_branch", `{"path":"."}`},
	{"edit", "git.git_add", `{"path":".","paths":["src/a.js"]}`},
	{"edit", "git.git_commit", `{"path":".","message":"m"}`},
	{"edit", "git.git_checkout", `{"path":".","target":"fix/cart","createBranch":true}`},
	{"edit", "git.git_reset", `{"path":"."}`},
	{"ask", "git.git_reset", `{"path":".","mode":"hard"}`},
	{"ask", "git.git_push", `{"path":".","force":true}`},
	{"edit", "git.git_branch", `{"path":".","mode":"delete","branchName":"b"}`},
	{"ask", "git.git_branch", `{"path":".","mode":"delete","branchName":"b","force":true}`},
	{"edit", "git.git_commit", `{"path":".","message":"m","amend":true}`},
	{"edit", "git.git_fetch", `{"path":".","remote":"origin"}`},
	{"edit", "git.git_merge", `{"path":".","branch":"origin/main"}`},
	{"ask", "git.git_merge", `{"path":".","branch":"b","abort":true}`},
	{"edit", "git.git_tag", `{"path":".","mode":"create","tagName":"v1.0"}`},
	{"ask", "git.git_tag", `{"path":".","mode":"create","tagName":"v1.0","force":true}`},
	{"ask", "git.git_diff", `{"path":".","source":"/dev/null","target":"/etc/hosts"}`},
	{"ask", "git.git_log", `{}`},
	{"ask", "git.git_set_working_dir", `{"path":"src"}`},
	{"read", "notes.search_nodes", `{"query":"cart"}`},
	{"edit", "notes.create_entities", `{"entities":[]}`},
	{"read", "db.describe_table", `{"table_name":"orders"}`},
	{"read", "db.read_query", `{"query":"SELECT count(*) FROM orders"}`},
	{"edit", "db.write_query", `{"query":"UPDATE orders SET paid = 1"}`},
	{"edit", "db.create_table", `{"query":"CREATE TABLE a (id INTEGER PRIMARY KEY)"}`},
	{"ask", "db.read_query", `{"query":"SELECT 1; DELETE FROM orders"}`},
	{"read", "db.read_query", `{"query":"SELECT * FROM pragma_foreign_key_list('orders')"}`},
	{"edit", "db.write_query", `{"query":"ALTER TABLE orders ADD note TEXT"}`},
	{"ask", "db.write_query", `{"query":"ALTER TABLE orders DROP note"}`},
	{"ask", "db.write_query", `{"query":"DROP TABLE orders"}`},
	{"ask", "db.write_query", `{"query":"VACUUM INTO '.git/hooks/x'"}`},
	{"read", "shared.read_query", `{"query":"SELECT 1"}`},
	{"ask", "shared.write_query", `{"query":"DELETE FROM orders"}`},
}

func TestStarterStepsForRealServers(t *testing.T) {
	folder := t.TempDir()
	if err := os.Symlink(t.TempDir(), folder+"/away"); err != nil {
		t.Fatal(err)
	}
	sqlite := listReal(t, "mcp-server-sqlite-npx", "shop.db")
	lists := map[string][]Definition{
		"fs": listReal(t, "mcp-server-filesystem", folder), "git": listReal(t, "git-mcp-server"),
		"notes": listReal(t, "mcp-server-memory"), "db": sqlite, "shared": sqlite,
	}
	machine := &protected.Machine{Places: protected.Locate(folder, os.Getenv), Servers: map[string]protected.Server{}}
	for _, allowed := range [][]string{{"read"}, {"read", "edit"}} {
		policy := emptyPolicy()
		policy.Agents, policy.Users = map[string]rules.Agent{"coder": {Trust: 90}}, map[string]rules.User{"dev": {Teams: rules.Set{"team"}}}
		for server, definitions := range lists {
			policy, _ = Import(policy, server, definitions)
			args := map[string][]string{"db": {"shop.db"}, "shared": {"../all.db"}}[server]
			addStarter(policy, server, Project{Folder: folder, Team: "team", MayEdit: len(allowed) > 1, ServerArgs: args})
			if err := GiveScopes(policy, server, []string{"team"}, []string{"coder"}); err != nil {
				t.Fatal(err)
			}
			machine.Servers[server] = machine.LocalServer(folder, nil, nil)
		}
		engine := validate(t, policy)
		tree := rules.NewTree(rules.Session{
			ID: "s", User: "dev", Team: "team", Agents: []string{"coder"}, Scopes: policy.Teams["team"].Scopes, Started: 1, Expires: 1000,
		})
		for _, c := range starterCases {
			call := engine.ReadOn(machine, c.tool, []byte(c.arguments), nil)
			decision := engine.Decide(tree, tree.Root(), &call, 2)
			if decision.Outcome.Runs() != slices.Contains(allowed, c.needs) || decision.Outcome == rules.Repair {
				t.Errorf("with %v, %s %s: %s %v %v", allowed, c.tool, c.arguments, decision.Outcome, decision.Reasons, call.Fault)
			}
		}
	}
}
