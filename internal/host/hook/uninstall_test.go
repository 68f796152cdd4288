package hook

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/mcp/hosttool"
)

func TestUninstallLeavesEveryOtherByte(t *testing.T) {
	const (
		ours   = `{"command": "'/a b/smctl' hook claude --gateway x || exit 2"}`
		others = `{"command":"echo smctl hook claude"},  {"command": "smctl hook codex"}`
	)
	settings := func(groups string) string {
		return "\uFEFF{\r\n\t\"z\": 1.50, \"hooks\": {\"Stop\": [ ],\n\"PreToolUse\": [" + groups + "] }\r\n}"
	}
	for before, after := range map[string]string{
		settings(`{"hooks": [` + ours + ", " + others + "]}"):                           settings(`{"hooks": [` + others + "]}"),
		settings(`{"hooks": [` + others + ",\n" + ours + "," + ours + "]}"):             settings(`{"hooks": [` + others + "]}"),
		settings(`{"hooks": []}, {"matcher": ".*", "hooks": [` + ours + `]}, 7`):        settings(`{"hooks": []}, 7`),
		settings(`{"hooks": [` + ours + "]}"):                                           "\uFEFF{\r\n\t\"z\": 1.50, \"hooks\": {\"Stop\": [ ] }\r\n}",
		"{\n  \"hooks\": {\"PreToolUse\": [{\"hooks\": [" + ours + "]}]}\n}\n":          "{}\n",
		`{"hooks": {"PostToolUse": [{"hooks": [` + ours + `]}], "PreToolUse": [] } }  `: "",
	} {
		file := filepath.Join(t.TempDir(), "settings.local.json")
		write(t, file, before)
		done, err := Claude.Uninstall(filepath.Dir(file))
		got, _ := os.ReadFile(file)
		if err != nil || done.Changed != (after != "") || string(got) != after && (after != "" || string(got) != before) {
			t.Errorf("%s\n\tbecame %s (%v)", before, got, err)
		}
	}
}

func TestUninstallUndoesInstall(t *testing.T) {
	const before = "{\n  \"model\": \"x\",\n  \"env\": {\n    \"A\": \"1\"\n  }\n}\n"
	for _, host := range Hosts {
		file := filepath.Join(t.TempDir(), host.hookFiles[0])
		write(t, file, before)
		install(t, host, filepath.Dir(file), "/a folder/smctl")
		_, err := host.Uninstall(filepath.Dir(file))
		if after, _ := os.ReadFile(file); err != nil || string(after) != before {
			t.Errorf("%s: got %v, %s", host.Name, err, after)
		}
		write(t, file, "{\n,")
		if _, err := host.Uninstall(filepath.Dir(file)); err == nil || !strings.Contains(err.Error(), ":2: fix the JSON") {
			t.Errorf("a broken file: got %v", err)
		}
	}
}

func TestAHostWithoutASessionIsToldTheWayOut(t *testing.T) {
	r := newRig(t, Claude)
	r.Ask = func(context.Context, *hosttool.Question) (*hosttool.Answer, error) {
		return nil, errors.New("no token")
	}
	install(t, Claude, filepath.Join(r.home, ".claude"), "smctl")
	r.expect("Bash", `{"command":"ls"}`,
		"`smctl run -- claude` or, to work without ScopeMemory, to run `smctl hook uninstall claude --user`.")
	install(t, Claude, Claude.ProjectFolder(r.project), "smctl")
	r.expect("Bash", `{"command":"ls"}`, "`smctl hook uninstall claude` in "+r.project+" and ")
}

func FuzzCutHooks(f *testing.F) {
	f.Add([]byte(`{"hooks":{"PreToolUse":[{"hooks":[{"command":"smctl hook claude"},1]},{"hooks":[{"command":"smctl hook claude"}]}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if after := Claude.cutHooks(text); jsontext.Value(text).IsValid() && !jsontext.Value(after).IsValid() {
			t.Errorf("%s became %s", text, after)
		}
	})
}
