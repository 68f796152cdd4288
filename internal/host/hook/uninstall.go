package hook

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Removal says what [Host.Uninstall] did.
type Removal struct {
	Host string `json:"host"`
	// Files are those that had the hook.
	Files   []string `json:"files"`
	Changed bool     `json:"changed"`
}

// Uninstall takes the hook out of a folder of settings, with any list or object that held nothing else. Every other byte stays.
func (h *Host) Uninstall(folder string) (*Removal, error) {
	done := &Removal{Host: h.Name}
	for _, name := range h.hookFiles {
		file := filepath.Join(folder, name)
		var before, after []byte
		err := readSettings(file, func(text []byte) error {
			before, after = text, h.cutHooks(text)
			return json.Unmarshal(text, new(jsontext.Value))
		})
		if err != nil {
			return nil, err
		}
		if bytes.Equal(before, after) {
			continue
		}
		if err := replaceKeepingMark(file, after); err != nil {
			return nil, err
		}
		done.Files, done.Changed = append(done.Files, file), true
	}
	return done, nil
}

// replaceKeepingMark is replaceFile for text that was read without the file's byte order mark.
func replaceKeepingMark(file string, text []byte) error {
	mark := []byte("\uFEFF")
	stored, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(stored, mark) {
		text = slices.Concat(mark, text)
	}
	return replaceFile(file, text)
}

// cutHooks returns settings without this host's hook.
func (h *Host) cutHooks(text []byte) []byte {
	return h.cutEvent(h.cutEvent(text, promptEventName), eventName)
}

func (h *Host) cutEvent(text []byte, event string) []byte {
	for {
		path := h.findHook(text, &jsonItem{end: len(text)}, []string{"hooks", event, "", "hooks", ""})
		if path == nil {
			return text
		}
		const top, groupDepth = 0, 2
		depth := len(path) - 1
		if path[depth].isAlone() {
			depth = groupDepth
			for depth > top && path[depth].isAlone() {
				depth--
			}
		}
		text = path[depth].cutFrom(text)
	}
}

// findHook returns the items that lead from a parent to a handler of the hook, by their keys. An element of a list has the key "".
func (h *Host) findHook(text []byte, parent *jsonItem, keys []string) []*jsonItem {
	for _, item := range parent.children(text) {
		if item.key != keys[0] {
			continue
		}
		if len(keys) > 1 {
			if rest := h.findHook(text, item, keys[1:]); rest != nil {
				return append([]*jsonItem{item}, rest...)
			}
			continue
		}
		var entry handler
		if json.Unmarshal(text[item.valueStart:item.end], &entry) == nil && h.owns(entry) {
			return []*jsonItem{item}
		}
	}
	return nil
}

// UninstallCommands returns, for each place from which the host takes the hook in a folder, the command that removes it.
func (h *Host) UninstallCommands(dir string, getenv func(string) string) (commands []string) {
	installed, _ := h.Inspect(dir, getenv) // a faulty hook can be removed too
	for _, file := range installed.Files {
		folder := filepath.Dir(file)
		if folder == filepath.Clean(h.UserFolder(getenv)) {
			commands = append(commands, fmt.Sprintf("`smctl hook uninstall %s --user`", h.Name))
		} else {
			commands = append(commands, fmt.Sprintf("`smctl hook uninstall %s` in %s", h.Name, filepath.Dir(folder)))
		}
	}
	return slices.Compact(commands)
}

// adviceWithoutSession is for a host that was started without `smctl run`, in which the hook blocks every call.
func (h *Host) adviceWithoutSession(dir string, getenv func(string) string) string {
	commands := h.UninstallCommands(dir, getenv)
	if len(commands) == 0 {
		commands = []string{fmt.Sprintf("`smctl hook uninstall %s`", h.Name)}
	}
	return fmt.Sprintf("Tell the user to restart %s with `smctl run -- %s` or, to work without ScopeMemory, to run %s.",
		h.Title, h.Name, strings.Join(commands, " and "))
}
