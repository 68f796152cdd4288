package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

// The real filesystem server has the repository's own folder as its root, and the recipe has steps for all of that.
func TestTheGatewayGuardsProtectedFiles(t *testing.T) {
	t.Parallel()
	programs := officialTool(t, "node_modules/.bin")
	w := newWorld(t, nil)
	project := must(filepath.EvalSymlinks(w.Dir))
	must(0, os.Mkdir(w.Path("api"), 0o700))
	for _, name := range []string{".env", "api/.env", "notes.md"} {
		must(0, os.WriteFile(w.Path(name), []byte("the text of "+name), 0o600))
	}
	must(0, os.Symlink(".smctl/secret", w.Path("link")))
	w.adopt(fmt.Sprintf(`"fs":{"command":%q,"args":[%q]}`, programs+"/mcp-server-filesystem", project), func(p *rules.Policy) {
		p.Resources["file:"+project+"/**"] = rules.Resource{Team: "sales"}
		recipe := rules.Recipe{Team: "sales"}
		for _, name := range []string{"read_text_file", "read_multiple_files", "list_directory", "search_files", "write_file", "move_file"} {
			tool, step := p.Tools["fs."+name], automatic("fs."+name, 100, "file:"+project+"/**")
			if name == "read_multiple_files" {
				tool.Resources, step.Resources = nil, nil
			}
			tool.Risk = rules.Low
			p.Tools["fs."+name], recipe.Steps = tool, append(recipe.Steps, step)
		}
		p.Recipes["code"] = recipe
	})
	_, token := w.delegate("--recipe", "code")
	inProject := strings.NewReplacer("$", project).Replace
	runs := func(tool, arguments, want string) {
		t.Helper()
		result := w.callTool(token, "fs."+tool, inProject(arguments))
		if result.Get("isError") == "true" || !strings.Contains(string(result), want) {
			t.Errorf("%s %s: %s", tool, arguments, result)
		}
	}
	denied := func(tool, arguments string) {
		t.Helper()
		w.mentions(w.callTool(token, "fs."+tool, inProject(arguments)), "DENY (protected_file)")
		w.Authorize(token, "fs."+tool, inProject(arguments), rules.Deny)
		asked := fmt.Sprintf(`{"tool":"fs.%s","arguments":%s}`, tool, inProject(arguments))
		w.mentions(w.callTool(token, "auth.request_scope", asked), "DENY")
	}

	runs("list_directory", `{"path":"$"}`, "notes.md")
	runs("search_files", `{"path":"$","pattern":".env"}`, ".env")
	runs("write_file", `{"path":"$/.gitignore","content":".env"}`, "Successfully")
	runs("move_file", `{"source":"$/notes.md","destination":"$/read.md"}`, "Successfully")
	for _, path := range []string{"$/.smctl/secret", ".smctl/secret", "$/link", "link", "$/.env", "$/keys/reviewer"} {
		denied("read_text_file", `{"path":"`+path+`"}`)
		denied("read_multiple_files", `{"paths":["$/read.md","`+path+`"]}`)
		denied("write_file", `{"path":"`+path+`","content":""}`)
		denied("move_file", `{"source":"`+path+`","destination":"$/harmless"}`)
	}
	denied("move_file", `{"source":"$/api","destination":"$/other"}`)
	denied("move_file", `{"source":"$","destination":"$/other"}`)

	w.Propose("reviewer-2", "open", func(p *rules.Policy) {
		for _, name := range []string{".env", ".smctl/secret", "keys/reviewer", "link"} {
			p.Resources["file:"+project+"/"+name] = rules.Resource{Team: "sales"}
		}
	})
	w.mentions(w.ok("reviewer", "replay", "open"), `"gained"`, project+"/.env")
	w.ok("reviewer", "approve", "open", "--merge")
	runs("read_text_file", `{"path":"$/.env"}`, "the text of .env")
	runs("read_multiple_files", `{"paths":[".env"]}`, "the text of .env")
	for _, path := range []string{".smctl/secret", "keys/reviewer", "link", "api/.env"} {
		denied("read_text_file", `{"path":"$/`+path+`"}`)
	}
	proof := w.Authorize(token, "fs.read_text_file", inProject(`{"path":"$/link"}`), rules.Deny).Get("proof")
	if explained := w.ok("reviewer", "explain", proof); explained.Get("verified") != "true" {
		t.Errorf("the denial is not derived again: %s", explained)
	}
	w.ok("reviewer", "verify")
}
