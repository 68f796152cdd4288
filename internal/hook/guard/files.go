package guard

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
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

// protectionOf goes by a clean path's spelling alone. Letter case is ignored, as some file systems ignore it.
func (g *Guard) protectionOf(file string) *protection {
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
		file == g.environment["HOME"]+"/.npmrc", g.environment["SMCTL_KEY"] != "" && file == path.Clean(absolute(g.dir, g.environment["SMCTL_KEY"])):
		return credentialFile
	case isDotenv(file, name):
		return dotenvFile
	case slices.ContainsFunc(settingsPaths, within):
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

func isPrivateKey(file string) bool {
	line, _, _ := strings.Cut(strings.TrimSpace(head(file, 64)), "\n")
	return strings.HasPrefix(line, "-----BEGIN ") && strings.Contains(line, "PRIVATE KEY")
}

// A sweep is a use of the files under a folder.
type sweep struct {
	access           access
	only, except     []string // globs of names
	obeysIgnoreFiles bool
}

// checkTree checks a sweep against the protected places that are known to be under a folder.
func (g *Guard) checkTree(dir string, s sweep) error {
	for _, place := range g.placesUnder(dir) {
		if file := g.firstReached(place, s); file != "" {
			return fmt.Errorf("it would reach %s, which %s. Name a narrower folder, or exclude %s", shown(file), g.protectionOf(file).why, path.Base(place))
		}
	}
	for _, name := range s.only { // asked for by name, it may be at any depth
		if err := g.checkPath(dir, name, s.access&read); err != nil {
			return err
		}
	}
	return nil
}

// placesUnder returns the places under a folder where protected files are known to be kept.
func (g *Guard) placesUnder(dir string) []string {
	if dir = resolve(dir); !isFolder(dir) {
		return nil
	}
	places := []string{path.Join(dir, repositoryFolder), path.Join(resolve(g.dir), repositoryFolder)}
	if repository := g.environment["SMCTL_REPO"]; repository != "" {
		places = append(places, path.Join(resolve(absolute(g.dir, repository)), repositoryFolder))
	}
	home, project := resolve(g.environment["HOME"]), resolve(g.dir)
	for _, file := range slices.Concat(credentialPaths, settingsPaths) {
		places = append(places, path.Join(home, file))
	}
	for _, file := range settingsPaths {
		places = append(places, path.Join(project, file))
	}
	return slices.DeleteFunc(places, func(place string) bool { return !strings.HasPrefix(place, strings.TrimSuffix(dir, "/")+"/") })
}

// firstReached returns a protected file at or under a place that the sweep would use, or "".
func (g *Guard) firstReached(place string, s sweep) (reached string) {
	if s.obeysIgnoreFiles && strings.TrimSpace(head(place+"/.ignore", 64)) == "*" {
		return ""
	}
	_ = filepath.WalkDir(place, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what the hook cannot open, the agent cannot either
			return fs.SkipDir
		case matchesAny(s.except, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir(), matchesAny(s.except, entry.Name()), len(s.only) > 0 && !matchesAny(s.only, entry.Name()):
			return nil
		}
		if p := g.protectionOf(file); p != nil && p.from&s.access != 0 {
			reached = file
			return fs.SkipAll
		}
		return nil
	})
	return reached
}

// matchesAny compares a name with the last part of each glob.
func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := doublestar.Match(strings.ToLower(path.Base(glob)), strings.ToLower(name))
		return matches
	})
}
