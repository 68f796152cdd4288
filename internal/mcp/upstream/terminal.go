package upstream

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ParseFor is [Parse] for servers that are to run as if a terminal with that folder and environment had started them.
func ParseFor(name string, text []byte, dir string, environ []string) (Config, error) {
	config, err := Parse(name, text, func(variable string) (string, bool) { return lookUp(environ, variable) })
	if err != nil {
		return nil, err
	}
	for _, server := range config {
		server.environ = append([]string{}, environ...)
		if !filepath.IsAbs(server.Dir) {
			server.Dir = filepath.Join(dir, server.Dir)
		}
	}
	return config, nil
}

func lookUp(environ []string, variable string) (value string, set bool) {
	for _, entry := range slices.Backward(environ) {
		if value, set = strings.CutPrefix(entry, variable+"="); set {
			return value, true
		}
	}
	return "", false
}

// program finds the server's command on the PATH of its terminal. Like os/exec, it passes over relative folders.
func (s *Server) program() (string, error) {
	if s.environ == nil || strings.Contains(s.Command, "/") {
		return s.Command, nil
	}
	folders, _ := lookUp(s.environ, "PATH")
	for _, folder := range filepath.SplitList(folders) {
		found, err := exec.LookPath(filepath.Join(folder, s.Command))
		if err == nil && filepath.IsAbs(folder) {
			return found, nil
		}
	}
	return "", fmt.Errorf("%q: %w", s.Command, exec.ErrNotFound)
}
