package hook

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func install(t *testing.T, host *Host, folder, program string) (*Installation, string) {
	t.Helper()
	done, err := host.Install(folder, program, DefaultGateway)
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(done.File)
	if err != nil {
		t.Fatal(err)
	}
	return done, string(content)
}

func TestInstallLosesNothing(t *testing.T) {
	const (
		head  = `{"z":18014398509481985,"env":{"a":"\u00e9 <&>","A":"2"},"hooks":{"Stop":[],"PreToolUse":[{"matcher":"Bash","x":1,"hooks":[{"command":"lint \u00e9"}`
		stale = `,{"type":"command","command":"smctl hook claude"}`
		added = `,{"matcher":".*","hooks":[{"type":"command","command":"smctl hook claude --deny-by-status || { echo 'The ScopeMemory hook did not pass this call.' >&2; exit 2; }","timeout":10,"onFailure":"block"}]}`
		tail  = `],"UserPromptSubmit":[{"hooks":[{"type":"command","command":"smctl hook claude --prompt >/dev/null 2>&1 || true","timeout":10}]}]},"a":null}`
	)
	folder, shared := t.TempDir(), filepath.Join(t.TempDir(), "settings.json")
	write(t, shared, "\uFEFF"+head+stale+"]}"+tail+"\r\n")
	if err := os.Symlink(shared, filepath.Join(folder, "settings.json")); err != nil {
		t.Fatal(err)
	}
	done, content := install(t, Claude, folder, "smctl")
	compact := jsontext.Value(content)
	if err := compact.Compact(); err != nil || !done.Changed || string(compact) != head+"]}"+added+tail {
		t.Errorf("got %v, %s", err, compact)
	}
	if info, err := os.Stat(shared); err != nil || info.Mode().Perm() != 0o600 || info.Size() != int64(len(content)) {
		t.Errorf("the link or the mode was lost: %v, %v", info, err)
	}
	if again, same := install(t, Claude, folder, "smctl"); again.Changed || same != content {
		t.Errorf("a second run changed it to %s", same)
	}
}

func TestInstallLeavesABrokenFileAlone(t *testing.T) {
	for content, problem := range map[string]string{
		"{\n// a comment\n}": "hooks.json:2: fix the JSON", `{"a":1,"a":2}`: "duplicate", `[]`: "must be a JSON object",
		`{"hooks":[]}`: "must be an object", `{"hooks":{"PreToolUse":{}}}`: "must be a list",
	} {
		file := filepath.Join(t.TempDir(), "hooks.json")
		write(t, file, content)
		_, err := Codex.Install(filepath.Dir(file), "smctl", DefaultGateway)
		if after, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), problem) || string(after) != content {
			t.Errorf("%s: got %v, and the file holds %s", content, err, after)
		}
	}
}

func TestInstalledCommandBlocksWhenTheProgramFails(t *testing.T) {
	crashing := filepath.Join(t.TempDir(), "a folder", "smctl")
	write(t, crashing, "#!/bin/sh\nexit 1\n")
	if err := os.Chmod(crashing, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, program := range []string{crashing, "/missing/smctl"} {
		entry, _ := Codex.newGroup(program, "a name")
		_, err := exec.Command("sh", "-c", entry.Handlers[0].Command).Output()
		if exit, failed := errors.AsType[*exec.ExitError](err); !failed || exit.ExitCode() != 2 || len(exit.Stderr) == 0 {
			t.Errorf("%s: got %v", program, err)
		}
	}
}

func TestInspect(t *testing.T) {
	program := filepath.Join(t.TempDir(), "smctl")
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	project, userFolder := t.TempDir(), t.TempDir()
	getenv := func(string) string { return userFolder }
	done, sound := install(t, Claude, Claude.ProjectFolder(project), program)
	for problem, edit := range map[string][2]string{
		"": {}, "only some tools": {`".*"`, `"Bash"`}, "when it fails": {"exit 2", "exit 0"}, "cut off": {`"timeout": 10`, `"timeout": 1`},
		"cannot be found": {program, "/missing/smctl"}, "turns the hook off": {"{", `{"disableAllHooks":true,`}, "is not heard": {" --deny-by-status", ""},
	} {
		write(t, done.File, strings.Replace(sound, edit[0], edit[1], 1))
		if found, err := Claude.Inspect(project, getenv); len(found.Files) != 1 || (err == nil) != (problem == "") ||
			err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, %v; want %q", found.Files, err, problem)
		}
	}
	write(t, filepath.Join(project, ".git"), "")
	subfolder := filepath.Join(project, "a", "b")
	if found, err := Claude.Inspect(subfolder, getenv); len(found.Files) > 0 || err != nil {
		t.Errorf("Claude Code does not read %v from a subfolder: %v", found.Files, err)
	}
	install(t, Codex, Codex.ProjectFolder(project), program)
	install(t, Codex, userFolder, program)
	if _, err := Codex.Inspect(subfolder, getenv); err == nil || !strings.Contains(err.Error(), "more than once") {
		t.Errorf("got %v", err)
	}
}
