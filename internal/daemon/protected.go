package daemon

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/scopememory/scopememory/rules/protected"
)

// protectFiles tells the deciding step where the repository is, and how each local program reads a path.
func protectFiles(d *Daemon) error {
	workingDir, err := os.Getwd()
	if err != nil {
		return err
	}
	repository := protected.Absolute(workingDir, string(d.Repo.Home))
	machine := &protected.Machine{
		Places:  protected.Locate(workingDir, os.Getenv),
		Servers: map[string]protected.Server{},
		Dirs:    slices.Compact([]string{protected.Resolve(workingDir), protected.Resolve(filepath.Dir(repository))}),
	}
	machine.Places.AddRepository(repository)
	for name, server := range d.upstreams {
		if server.Command != "" {
			machine.Servers[name] = machine.LocalServer(protected.Absolute(workingDir, cmp.Or(server.Dir, ".")), server.Args, server.Env)
		}
	}
	for tool, program := range d.Commands {
		// Without a folder of its own, a program starts in a new one there, so that is where ".." leads.
		dir := cmp.Or(program.Dir, filepath.Join(os.TempDir(), "empty"))
		machine.Servers[tool] = machine.LocalServer(dir, program.Args, program.Env)
	}
	d.Authority.Grants.Machine = machine
	return nil
}
