package guard

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// An access is a set of ways to use a file.
type access uint8

const (
	list access = 1 << iota // its name and size, or use as a key by a program that does not show it
	read
	write
)

// A protection is a kind of file, and the ways in which an agent may not use it.
type protection struct {
	from access
	why  string
}

const useTheGateway = "use a tool of the gateway or `smctl exec`, which add credentials for you"

var (
	repositoryFile = &protection{list | read | write, "belongs to the ScopeMemory repository, which agents may not touch; ask for access with the auth.* tools"}
	credentialFile = &protection{read | write, "holds credentials; " + useTheGateway}
	dotenvFile     = &protection{read, credentialFile.why}
	hostSettings   = &protection{write, "says which hooks and MCP servers the host uses; ask the user to change it"}
)

const repositoryFolder = ".smctl"

// credentialPaths hold credentials wherever they are. A folder stands for all that is in it.
var credentialPaths = []string{
	".ssh", ".gnupg", ".azure", ".op", ".password-store", ".aws/credentials", ".aws/sso/cache", ".aws/cli/cache",
	".config/op", ".config/gcloud", ".config/gh/hosts.yml", ".config/glab-cli/config.yml", ".config/sops/age",
	".kube/config", ".docker/config.json", ".cargo/credentials.toml", ".gem/credentials", ".dolt/creds",
	".terraform.d/credentials.tfrc.json", ".claude/.credentials.json", ".claude.json", ".codex/auth.json",
	".netrc", ".git-credentials", ".pgpass", ".pypirc", ".vault-token", ".local/share/keyrings", "library/keychains",
}

var settingsPaths = []string{
	".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml", ".mcp.json", "managed-settings.json",
}

// movedBy gives, for each variable that moves protected files, the path under the home folder that it stands in for.
var movedBy = map[string]string{
	"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex", "XDG_CONFIG_HOME": ".config", "GH_CONFIG_DIR": ".config/gh",
	"CLOUDSDK_CONFIG": ".config/gcloud", "GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud", "AZURE_CONFIG_DIR": ".azure",
	"AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials", "KUBECONFIG": ".kube/config", "DOCKER_CONFIG": ".docker",
	"GNUPGHOME": ".gnupg", "PASSWORD_STORE_DIR": ".password-store", "NETRC": ".netrc", "SMCTL_KEY": ".ssh",
}

// locate finds where the user's and the project's protected files are, also where a link or a variable has moved them.
func (g *Guard) locate() {
	add := func(place, usual string) {
		if exists(place) {
			place = resolve(place)
		}
		if g.places = append(g.places, place); !strings.HasSuffix(place, "/"+usual) {
			g.moved[place] = "/" + usual
		}
	}
	home, project := resolve(g.environment["HOME"]), resolve(g.dir)
	add(path.Join(project, repositoryFolder), repositoryFolder)
	if repository := g.environment["SMCTL_REPO"]; repository != "" {
		add(path.Join(absolute(g.dir, repository), repositoryFolder), repositoryFolder)
	}
	for _, usual := range settingsPaths {
		add(path.Join(project, usual), usual)
	}
	for _, usual := range slices.Concat(credentialPaths, settingsPaths) {
		add(path.Join(home, usual), usual)
		for variable, folder := range movedBy {
			for _, place := range filepath.SplitList(g.environment[variable]) {
				if rest, isUnder := strings.CutPrefix(usual+"/", folder+"/"); isUnder && place != "" && place != os.DevNull {
					add(path.Join(absolute(g.dir, place), rest), usual)
				}
			}
		}
	}
}

// protectionOf goes by a clean path, and by any that the file would usually have. The strictest counts.
func (g *Guard) protectionOf(file string) *protection {
	strictest := g.protectionByName(file)
	for place, usual := range g.moved {
		if rest, isUnder := strings.CutPrefix(file+"/", place+"/"); isUnder {
			if p := g.protectionByName(path.Join(usual, rest)); strictest == nil || p != nil && p.from&read > strictest.from&read {
				strictest = p
			}
		}
	}
	return strictest
}

// protectionByName goes by a clean path's spelling alone. Letter case is ignored, as some file systems ignore it.
func (g *Guard) protectionByName(file string) *protection {
	lower := strings.ToLower(file)
	name := path.Base(lower)
	within := func(part string) bool { return strings.Contains(lower+"/", "/"+part+"/") }
	switch {
	case within(repositoryFolder):
		return repositoryFile
	case within(".ssh") && (strings.HasSuffix(name, ".pub") || strings.HasPrefix(name, "known_hosts") || name == "config"):
		return &protection{write, "is part of the user's SSH setup; ask the user to change it"}
	case slices.ContainsFunc(credentialPaths, within), among(name, "id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk"),
		hasSuffix(name, ".p12", ".pfx", ".ppk", ".kdbx"), lower == "/etc/shadow",
		strings.HasPrefix(lower, "/proc/") && among(name, "environ mem"),
		file == g.environment["HOME"]+"/.npmrc":
		return credentialFile
	case isDotenv(file, name):
		return dotenvFile
	case slices.ContainsFunc(settingsPaths, within), among(name, ".claude .codex"):
		return hostSettings
	}
	return nil
}

// isDotenv leaves out templates, a folder such as a Python environment, and process.env in a line of code.
func isDotenv(file, name string) bool {
	named := name == ".env" || strings.HasPrefix(name, ".env.")
	if !named && !strings.HasSuffix(name, ".env") {
		return false
	}
	isTemplate := slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return among(part, "example sample template tpl dist defaults") })
	info, err := os.Stat(file)
	return !isTemplate && (err == nil && !info.IsDir() || err != nil && named)
}

// checkPath checks one use of a file, by its name, by where its links lead and by what it holds.
func (g *Guard) checkPath(dir, file string, use access) error {
	const longestPath = 4096
	if file == "" || len(file) > longestPath {
		return nil
	}
	full := absolute(dir, file)
	target := resolve(full)
	for _, p := range []*protection{g.protectionOf(path.Clean(full)), g.protectionOf(target)} {
		if p != nil && p.from&use != 0 {
			return fmt.Errorf("%s %s", shown(file), p.why)
		}
	}
	if use&read != 0 && isPrivateKey(target) {
		return fmt.Errorf("%s is a private key; %s", shown(file), useTheGateway)
	}
	return nil
}

// resolve follows the symbolic links in a path, or in its folder if the file is yet to be made.
func resolve(file string) string {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		return target
	}
	dir, name := path.Split(file)
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return path.Join(target, name)
	}
	return path.Clean(file)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func isFolder(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.IsDir()
}

// head returns the start of a regular file, or "". Reading anything else might never end.
func head(file string, limit int64) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, limit))
	return string(start)
}

// isPrivateKey looks at how a file starts. In a bundle, certificates may come first.
func isPrivateKey(file string) bool {
	isBundle, limit := hasSuffix(strings.ToLower(file), ".pem", ".key"), int64(256)
	if isBundle {
		limit = 64 << 10
	}
	text, _ := io.ReadAll(rules.DecodeText(strings.NewReader(head(file, limit)))) // as far as it is text
	for line := range strings.Lines(strings.TrimSpace(string(text))) {
		if isKey := strings.HasPrefix(line, "-----BEGIN ") && strings.Contains(line, "PRIVATE KEY"); isKey || !isBundle {
			return isKey
		}
	}
	return false
}
