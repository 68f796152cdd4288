// Package confine starts a program from which some files and folders are hidden.
//
// On Linux the program gets a user namespace and a mount namespace of its own, in which each hidden path is
// empty and read-only. It keeps its user, terminal, network and process ids, and can make sandboxes of its own.
// The kernel lets it neither undo the mounts nor look into a process outside, as through /proc/PID/root.
//
// Landlock would not do. It can only list what is allowed, which stops new files beside a hidden one,
// and it forbids the mounts that the sandboxes of Claude Code and Codex make.
package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// AgentVariable names the socket of an ssh-agent.
const AgentVariable = "SSH_AUTH_SOCK"

// Check returns why this system cannot hide files, or nil if it can. It tries once.
var Check = sync.OnceValue(probe)

// Start starts a command that cannot reach some paths, of which at least one must be a folder. A path that does not exist is skipped.
// So is an ssh-agent's socket that the command's own environment names, since someone chose to pass it on.
//
// With no paths, or where [Check] fails, it starts the command as it is. Callers tell the user of the latter.
func Start(command *exec.Cmd, hidden []string) error {
	if len(hidden) == 0 || command.Err != nil || Check() != nil {
		return command.Start()
	}
	environ := command.Environ()
	hidden = slices.DeleteFunc(slices.Clone(hidden), func(path string) bool { return slices.Contains(environ, AgentVariable+"="+path) })
	paths, err := outermost(hidden)
	if err != nil {
		return fmt.Errorf("hide the repository and the signing keys: %w", err)
	}
	return start(command, paths)
}

// outermost returns the paths that exist and are not inside another, absolute and without links.
func outermost(paths []string) ([]string, error) {
	var resolved []string
	for _, path := range paths {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		target, err := filepath.EvalSymlinks(absolute)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case errors.Is(err, fs.ErrPermission) && isClosedByAnotherUser(absolute):
		case err != nil:
			return nil, err
		default:
			resolved = append(resolved, target)
		}
	}
	slices.Sort(resolved) // a folder comes before what it holds
	var kept []string
	for _, path := range resolved {
		holdsPath := func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }
		if !slices.ContainsFunc(kept, holdsPath) {
			kept = append(kept, path)
		}
	}
	return kept, nil
}

// isClosedByAnotherUser reports whether the folder that bars the way to a path is someone else's. The command could open one of its own again.
func isClosedByAnotherUser(path string) bool {
	info, err := os.Stat(path)
	for err != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		info, err = os.Stat(path)
	}
	if err != nil {
		return false
	}
	status, known := info.Sys().(*syscall.Stat_t)
	return known && int(status.Uid) != os.Geteuid()
}
