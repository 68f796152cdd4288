package daemon

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/mcp/command"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules/protected"
)

// machineFor tells the deciding step where the repository is, and how each program that starts from a folder reads a path.
func (d *Daemon) machineFor(
	workingDir string,
	environ broker.Environment,
	upstreams upstream.Config,
	commands command.Set,
) *protected.Machine {
	data := protected.Absolute(workingDir, string(d.Repo.Home))
	machine := &protected.Machine{
		Places:  protected.Locate(workingDir, environ.Get),
		Servers: map[string]protected.Server{},
		Dirs:    slices.Compact([]string{protected.Resolve(workingDir), protected.Resolve(filepath.Dir(data))}),
	}
	machine.Places.AddRepository(data)
	for _, folder := range repository.UserFolders() { // they say which servers are started
		machine.Places.AddRepository(folder)
	}
	for name, server := range upstreams {
		if server.Command != "" {
			machine.Servers[name] = machine.LocalServer(protected.Absolute(workingDir, cmp.Or(server.Dir, ".")), server.Args, server.Env)
		}
	}
	for tool, program := range commands {
		// Without a folder of its own, a program starts in a new one there, so that is where ".." leads.
		dir := cmp.Or(program.Dir, filepath.Join(os.TempDir(), "empty"))
		machine.Servers[tool] = machine.LocalServer(dir, program.Args, program.Env)
	}
	return machine
}
