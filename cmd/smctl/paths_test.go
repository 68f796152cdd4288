package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestPathsOnARealFileServer(t *testing.T) {
	t.Parallel()
	program := officialTool(t, "node_modules/.bin") + "/mcp-server-filesystem"
	w, top := newWorld(t, func(p *rules.Policy) {
		p.Kinds["file"] = rules.Kind{Form: rules.PathForm}
		delete(p.Tests, "every-resource-of-a-call-counts") // it expects REPAIR for ".."
	}), must(filepath.EvalSymlinks(t.TempDir()))
	for _, folder := range []string{"shop", "other"} {
		must(0, os.Mkdir(filepath.Join(top, folder), 0o700))
		must(0, os.WriteFile(filepath.Join(top, folder, "notes.md"), []byte("notes of "+folder), 0o600))
	}
	must(0, os.Symlink("shop", top+"/linked"))
	must(0, os.Symlink("../other", top+"/shop/away"))
	project := "file:" + top + "/linked/**"
	w.adopt(fmt.Sprintf(`"fs":{"command":%q,"args":[%q,%q]}`, program, top+"/linked", top+"/other"), func(p *rules.Policy) {
		p.Resources[project] = rules.Resource{Team: "sales"}
		p.Recipes["real"] = rules.Recipe{Team: "sales", Steps: []rules.Step{automatic("fs.read_text_file", 9, project)}}
	})
	_, token := w.delegate("--recipe", "real")
	for _, path := range []string{"notes.md", "./test/../notes.md", top + "/shop/notes.md", top + "/linked/notes.md"} {
		w.mentions(w.callTool(token, "fs.read_text_file", fmt.Sprintf(`{"path":%q}`, path)), "notes of shop")
	}
	reply := w.callTool(token, "fs.read_text_file", `{"path":"away/notes.md"}`)
	w.mentions(reply, "file:"+top+"/other/notes.md")
	if strings.Contains(string(reply), "notes of other") {
		t.Errorf("a link led out of the project: %s", reply)
	}
	must(0, os.RemoveAll(top))
	w.ok("reviewer", "verify")
	w.Propose("reviewer-2", "close", func(p *rules.Policy) { p.Resources[project] = rules.Resource{Team: "finance"} })
	if report := w.ok("reviewer", "replay", "close"); report.Get("lost") != "4" || report.Get("indeterminate") != "0" {
		t.Errorf("the four reads of the project should be lost: %s", report)
	}
}
