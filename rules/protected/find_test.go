package protected

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// project is a folder with a repository, keys, secrets and links, which the server "fs" has as its root.
type project struct {
	dir, signer string
	machine     *Machine
}

func newKey() (private, public string) {
	_, key, _ := ed25519.GenerateKey(nil)
	line := ssh.MarshalAuthorizedKey(must(ssh.NewSignerFromKey(key)).PublicKey())
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))), strings.TrimSpace(string(line))
}

func newProject(t testing.TB) *project {
	top := Resolve(t.TempDir())
	signing, signer := newKey()
	other, _ := newKey()
	for name, text := range map[string]string{
		"app/store/secret": "s", "app/store/pins.json": "{}", "app/.env": "A=1", "app/api/.env.local": "A=1", "app/.env.example": "A=",
		"app/src/a.js": "", "app/py/.env/bin/python": "", "app/keys/mine": signing, "app/tls/server.pem": other, "app/prod.env": "A=1",
		"app/my dir/.env": "A=1", "app/old/secret": "s", "app/old/config.json": `{"first_commit": "x"}`, "home/.aws/credentials": "s",
		"home/.npmrc": "s", "app/.mcp.json": "{}", "app/.envrc": "export A=1", "app/src/b.js": "",
		"app/.npmrc": "save-exact=true\n//r.example/:_authToken=${TOKEN}\n", "app/api/.npmrc": "a=1\r\n//r.example/:_authToken = abc\r\n",
	} {
		must(0, os.MkdirAll(filepath.Dir(top+"/"+name), 0o700))
		must(0, os.WriteFile(top+"/"+name, []byte(text), 0o600))
	}
	for link, target := range map[string]string{
		"notes": ".env", "data": "store", "later": "store/new", "up": "api/../src", "loop": "loop", "cafe\u0301": ".env", "inner": "py/.env",
	} {
		must(0, os.Symlink(target, top+"/app/"+link))
	}
	for link, target := range map[string]string{"py/h1": "store/secret", "h2": ".env", "py/h3": "../home/.aws/credentials", "h4": "src/b.js"} {
		must(0, os.Link(top+"/app/"+target, top+"/app/"+link))
	}
	machine := &Machine{Places: Locate(top, func(name string) string { return map[string]string{"HOME": top + "/home"}[name] })}
	machine.Places.AddRepository(top + "/app/store")
	machine.Servers = map[string]Server{"fs": machine.LocalServer(top, []string{"--root=app"}, nil)}
	return &project{dir: top + "/app", signer: signer, machine: machine}
}

func (p *project) find(machine *Machine, tool, arguments string) []File {
	call := Call{
		Server: "fs",
		Tool:   tool,
		Writes: !strings.HasPrefix(tool, "read"),
		Signs:  func(key string) bool { return key == p.signer },
	}
	must(0, json.Unmarshal([]byte(strings.ReplaceAll(arguments, "$", p.dir)), &call.Arguments))
	return Find(&call, machine)
}

func TestFind(t *testing.T) {
	p := newProject(t)
	for _, c := range []struct {
		tool, arguments string
		want            Kind
	}{
		{"read", `{"path":"$/store/secret"}`, Repository},
		{"read", `{"path":"store/pins.json"}`, Repository},
		{"read", `{"path":"$/STORE/pins.json"}`, Repository},
		{"read", `{"path":"/elsewhere/.SMCTL/owner_key"}`, Repository},
		{"read", `{"path":"data/pins.json"}`, Repository},
		{"read", `{"path":"old/secret"}`, Repository},
		{"write", `{"path":"later"}`, Repository},
		{"write", `{"path":"data/a/b/c"}`, Repository},
		{"read", `{"path":"src/missing/../../data/secret"}`, Repository},
		{"read", `{"path":"inner/../../data/secret"}`, Repository},
		{"read", `{"thing":"keys/mine"}`, SigningKey},
		{"read", `{"path":"tls/server.pem"}`, Credentials},
		{"read", `{"path":"~/.npmrc"}`, Credentials},
		{"read", `{"path":"api/.npmrc"}`, Credentials},
		{"read", `{"path":".envrc"}`, Dotenv},
		{"read", `{"path":"py/h1"}`, Repository},
		{"read", `{"path":"h2"}`, Dotenv},
		{"read", `{"path":"py/h3"}`, Credentials},
		{"read", `{"paths":[".npmrc","h4"]}`, ""},
		{"read", `{"directory":"~/.aws","filename":"credentials"}`, Credentials},
		{"read", `{"uri":"file://localhost$/%2Eenv?x"}`, Dotenv},
		{"read", `{"input":"notes"}`, Dotenv},
		{"read", `{"path":"caf\u00e9"}`, Dotenv},
		{"read", `{"path":" '.env' "}`, Dotenv},
		{"read", `{"what":"my dir/.env"}`, Dotenv},
		{"read", `{"what":"prod.env"}`, Dotenv},
		{"read", `{"jobs":[{"options":{"filePaths":["src/a.js","api\\.env.local"]}}]}`, Dotenv},
		{"write", `{"files":{"new/.env":"A=2"}}`, Dotenv},
		{"run", `{"command":"head -1 <.env"}`, Dotenv},
		{"run", `{"args":["--env-file=.env"]}`, Dotenv},
		{"git_show", `{"repo_path":"$","revision":"HEAD:.env"}`, Dotenv},
		{"read", `{"paths":"src/a.js,notes"}`, Dotenv},
		{"read", `{"path":"` + strings.Repeat("src/../", 1000) + `notes"}`, Dotenv},
		{"remove", `{"target":"api"}`, Dotenv},
		{"write", `{"path":".mcp.json"}`, HostSettings},
		{"move_file", `{"source":".env","destination":"a.txt"}`, Dotenv},
		{"move_file", `{"source":"src/a.js","destination":".env"}`, Dotenv},
		{"move_file", `{"source":"$","destination":"/tmp/b"}`, Repository},
		{"change", `{"oldPath":"api","newPath":"b"}`, Dotenv},
		{"manage", `{"action":"delete","path":"keys"}`, SigningKey},
		{"renameFolder", `{"path":"~/.aws","name":"b"}`, Credentials},

		{"read", `{"path":"$"}`, ""},
		{"read", `{"paths":[".",".env.example","py/.env","py/.env/bin/python","up/a.js","loop",".mcp.json"]}`, ""},
		{"read", `{"path":".","pattern":".env","excludePaths":[".env",".smctl"]}`, ""},
		{"read", `{"url":"https://example.com/.env","symbol":"process.env","status":"do not commit api/.env"}`, ""},
		{"write", `{"path":".gitignore","content":".env","edits":[{"oldText":".smctl","newText":"$/.env"}]}`, ""},
		{"git_commit", `{"repo_path":"$","message":".env"}`, ""},
		{"git_branch", `{"path":"$","mode":"delete","name":"old-one"}`, ""},
		{"run", `{"command":"git commit -m 'ignore .env' ."}`, ""},
		{"move_file", `{"source":"src","destination":"lib"}`, ""},
		{"copy_file", `{"source":"src/a.js","destination":"$"}`, ""},
	} {
		found := p.find(p.machine, c.tool, c.arguments)
		if c.want == "" && len(found) > 0 || c.want != "" && !slices.ContainsFunc(found, func(f File) bool { return f.Kind == c.want }) {
			t.Errorf("%s %s: found %v, want %q", c.tool, c.arguments, found, c.want)
		}
	}
}

func TestALinkIsNoNameOfItsTarget(t *testing.T) {
	p := newProject(t)
	found := p.find(p.machine, "read", `{"path":"notes"}`)
	if len(found) != 1 || !slices.Equal(found[0].Names, []string{p.dir + "/.env"}) {
		t.Errorf("found %v", found)
	}
}

func TestAChannelIsNoFolder(t *testing.T) {
	p := newProject(t)
	p.machine.Servers["fs"] = p.machine.LocalServer(p.dir, []string{"-y", "chat-server"}, map[string]string{"TEAM": ""})
	if found := p.find(p.machine, "archive_channel", `{"channel":"api"}`); len(found) > 0 {
		t.Errorf("found %v", found)
	}
}

func TestTooManyFilesCannotBeOpened(t *testing.T) {
	var paths []any
	for i := range 2 * MaxFiles {
		paths = append(paths, fmt.Sprint(".env.", i))
	}
	found := Find(&Call{Arguments: map[string]any{"paths": paths}}, nil)
	if len(found) != MaxFiles+1 || !slices.ContainsFunc(found, func(f File) bool { return !f.Kind.MayBeOpened() }) {
		t.Errorf("found %v", found)
	}
}

// However a path is spelt, if the system opens the repository's secret or .env by it, it is found.
func TestEveryPathToASecretIsFound(t *testing.T) {
	p := newProject(t)
	detours := []string{"./", "src/../", "up/../", "data/../", "inner/../../", "../app/", "api//../", "py/.env/../../"}
	rapid.Check(t, func(t *rapid.T) {
		file := rapid.SampledFrom([]string{"", p.dir + "/", "~/../app/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(rapid.SampledFrom(detours), 0, 5).Draw(t, "detours"), "") +
			rapid.SampledFrom([]string{".env", "notes", "data/secret", "store/secret", "src/a.js"}).Draw(t, "end")
		content := must(os.ReadFile(Absolute(p.dir, expandHome(file, p.dir+"/../home"))))
		found := p.find(p.machine, "read", fmt.Sprintf(`{%q:[%q]}`, rapid.SampledFrom([]string{"path", "item"}).Draw(t, "argument"), file))
		if isSecret := len(content) > 0; isSecret != (len(found) > 0) {
			t.Fatalf("%s: found %v", file, found)
		}
	})
}

func FuzzFind(f *testing.F) {
	f.Add("filePath", "file://localhost/%2e")
	f.Add("cmd", `a "b`)
	f.Fuzz(func(t *testing.T, name, value string) {
		commandWords(value)
		found := Find(&Call{Arguments: map[string]any{name: value, "to": map[string]any{"path": ".smctl/secret"}}}, nil)
		if !slices.ContainsFunc(found, func(f File) bool { return f.Kind == Repository }) {
			t.Errorf("another argument hid the repository: %v", found)
		}
	})
}

func BenchmarkFind(b *testing.B) {
	p := newProject(b)
	for server, arguments := range map[string]map[string]any{
		"chat": {"channel": "C024BE91L", "text": "See .env", "limit": 20},
		"fs":   {"path": p.dir + "/src/a.js"},
	} {
		b.Run(server, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Find(&Call{Server: server, Tool: "read_it", Arguments: arguments}, p.machine)
			}
		})
	}
}
