package hook

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/scopememory/scopememory/internal/atomicfile"
	"github.com/scopememory/scopememory/internal/mcpwire"
)

// A group is one entry under hooks.PreToolUse, as both hosts have it.
type group struct {
	Matcher  string    `json:"matcher"`
	Handlers []handler `json:"hooks"`
}

type handler struct {
	Type      string  `json:"type"`
	Command   string  `json:"command"`
	Timeout   float64 `json:"timeout,omitzero"`
	OnFailure string  `json:"onFailure,omitzero"`
	Async     bool    `json:"async,omitzero"`
}

const everyTool = ".*"

// owns reports whether a handler runs this host's hook.
func (h *Host) owns(entry handler) bool {
	return strings.Contains(entry.Command, "smctl") && strings.Contains(entry.Command, " hook "+h.Name)
}

// newGroup returns the entry to install. If the program is missing or crashes,
// the shell gives the status and the message that a host needs in order to block.
func (h *Host) newGroup(program, gateway string) (group, error) {
	command, err := syntax.Quote(program, syntax.LangPOSIX)
	if command += " hook " + h.Name; err == nil && gateway != DefaultGateway {
		gateway, err = syntax.Quote(gateway, syntax.LangPOSIX)
		command += " --gateway " + gateway
	}
	entry := handler{Type: "command", Command: command + " || { echo 'The ScopeMemory hook failed, so the call is blocked.' >&2; exit 2; }", Timeout: hostTimeout.Seconds()}
	if h.knowsOnFailure {
		entry.OnFailure = "block"
	}
	return group{everyTool, []handler{entry}}, err
}

// Settings returns settings that hold the hook and keep it on. If it is installed too, they have
// the same command, which Claude Code then runs once.
func (h *Host) Settings(installed Installed) (jsontext.Value, error) {
	program, err := Program()
	if err != nil {
		return nil, err
	}
	ours, err := h.newGroup(program, DefaultGateway)
	if err != nil {
		return nil, err
	}
	ours.Handlers[0].Command = cmp.Or(installed.command, ours.Handlers[0].Command)
	return h.merge([]byte(`{"disableAllHooks":false}`), ours)
}

// Installation says what [Host.Install] did.
type Installation struct {
	Host    string `json:"host"`
	File    string `json:"file"`
	Changed bool   `json:"changed"`
}

// Install puts the hook in a folder of settings, in place of any earlier one.
// All else in the file stays, in its order. A file that cannot be read is left as it is.
func (h *Host) Install(folder, program, gateway string) (*Installation, error) {
	ours, err := h.newGroup(program, gateway)
	if err != nil {
		return nil, err
	}
	done := &Installation{Host: h.Name, File: filepath.Join(folder, h.hookFiles[0])}
	var before, after jsontext.Value
	if err := readSettings(done.File, func(text []byte) (err error) {
		if err = json.Unmarshal(text, &before); err == nil {
			after, err = h.merge(before, ours)
		}
		return err
	}); err != nil {
		return nil, err
	}
	if before == nil {
		after, err = h.merge(nil, ours)
	} else {
		err = errors.Join(before.Compact(), after.Compact())
	}
	if done.Changed = string(before) != string(after); err != nil || !done.Changed {
		return done, err
	}
	if err := after.Indent(jsontext.WithIndent("  ")); err != nil {
		return nil, err
	}
	return done, replaceFile(done.File, append(after, '\n'))
}

func (h *Host) merge(text []byte, ours group) (jsontext.Value, error) {
	settings, err := mcpwire.ParseObject(text, "hooks")
	if err != nil {
		return nil, fmt.Errorf("the settings must be a JSON object: %w", err)
	}
	hooks, err := mcpwire.ParseObject(settings.Get("hooks"), eventName)
	if err != nil {
		return nil, fmt.Errorf(`"hooks" must be an object: %w`, err)
	}
	var groups []jsontext.Value
	if list := hooks.Get(eventName); list != nil && json.Unmarshal(list, &groups) != nil {
		return nil, fmt.Errorf(`"hooks.%s" must be a list`, eventName)
	}
	var kept []jsontext.Value
	for _, g := range groups {
		if g = h.withoutHook(g); g != nil {
			kept = append(kept, g)
		}
	}
	added, addErr := json.Marshal(ours)
	list, listErr := json.Marshal(append(kept, added), jsontext.PreserveRawStrings(true))
	return settings.With("hooks", hooks.With(eventName, list).JSON()).JSON(), errors.Join(addErr, listErr)
}

// withoutHook takes this host's hook out of a group, and returns nil if that was all it had.
func (h *Host) withoutHook(raw jsontext.Value) jsontext.Value {
	object, err := mcpwire.ParseObject(raw)
	var handlers []jsontext.Value
	if err != nil || json.Unmarshal(object.Get("hooks"), &handlers) != nil {
		return raw
	}
	others := slices.DeleteFunc(slices.Clone(handlers), func(raw jsontext.Value) bool {
		var entry handler
		return json.Unmarshal(raw, &entry) == nil && h.owns(entry)
	})
	list, err := json.Marshal(others, jsontext.PreserveRawStrings(true))
	switch {
	case err != nil || len(others) == len(handlers):
		return raw
	case len(others) == 0:
		return nil
	}
	return object.With("hooks", list).JSON()
}

// replaceFile writes a file whole or not at all, and keeps its mode and any link to it.
func replaceFile(file string, content []byte) error {
	mode := os.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(file, content, mode)
}

// Installed is the hook as a host's settings have it.
type Installed struct {
	// Files are those that run it.
	Files   []string
	command string
}

// Inspect finds the hook in some folders of settings. The error is what would keep it from blocking.
func (h *Host) Inspect(folders ...string) (installed Installed, err error) {
	var problems []error
	commands := map[string]bool{}
	for _, folder := range slices.Compact(folders) {
		for _, name := range h.hookFiles {
			file := filepath.Join(folder, name)
			problems = append(problems, readSettings(file, func(text []byte) error {
				found, err := h.inspectFile(text, commands)
				if found {
					installed.Files = append(installed.Files, file)
				}
				return err
			}))
		}
	}
	if len(commands) > 1 || len(installed.Files) > 1 && h != Claude { // Claude Code runs identical commands once
		problems = append(problems, fmt.Errorf("the hook runs more than once (%s), which charges each call again; keep one", strings.Join(installed.Files, ", ")))
	}
	for command := range commands {
		installed.command = command
	}
	return installed, errors.Join(problems...)
}

func (h *Host) inspectFile(text []byte, commands map[string]bool) (found bool, problem error) {
	var settings struct {
		Disabled bool `json:"disableAllHooks"`
		Hooks    struct {
			Groups []group `json:"PreToolUse"`
		} `json:"hooks"`
	}
	if err := json.Unmarshal(text, &settings); err != nil {
		return false, err
	}
	if settings.Disabled {
		problem = errors.New("disableAllHooks turns the hook off; remove it")
	}
	for _, g := range settings.Hooks.Groups {
		for _, entry := range g.Handlers {
			if !h.owns(entry) {
				continue
			}
			found, commands[entry.Command] = true, true
			if flaw := flawOf(g.Matcher, entry); flaw != "" {
				problem = fmt.Errorf("the hook %s; run `smctl hook install %s`", flaw, h.Name)
			}
		}
	}
	return found, problem
}

func flawOf(matcher string, entry handler) string {
	words, _ := shell.Fields(strings.Split(entry.Command, " hook ")[0], nil)
	switch {
	case matcher != everyTool && matcher != "*" && matcher != "":
		return "sees only some tools"
	case entry.Async || !strings.Contains(entry.Command, "exit 2"):
		return "lets calls run when it fails"
	case entry.Timeout != 0 && entry.Timeout <= deadline.Seconds():
		return "may be cut off before it can block"
	case len(words) == 1 && !isInstalled(words[0]):
		return fmt.Sprintf("runs %s, which cannot be found", words[0])
	}
	return ""
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Program returns how settings should name this program: by its name if that finds it, as a project's settings are shared.
func Program() (string, error) {
	if isInstalled("smctl") {
		return "smctl", nil
	}
	return os.Executable()
}
