// Package command runs the operator's command-line programs for `smctl exec`.
//
// Policy names a tool and says who may call it. Which program that is, and its
// arguments, is the operator's setting: neither a merge nor an agent can aim a
// credential at a program. A call only fills the placeholders that the operator left.
package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules"
)

// Set holds the operator's commands by tool id.
type Set map[string]*Command

// Command is the program behind one tool.
type Command struct {
	// Program is found on PATH, or from the file's folder, once, when the file is read.
	Program string `json:"command"`
	// Args and Stdin may hold placeholders, as {name} or {name?}.
	Args  []string          `json:"args"`
	Stdin string            `json:"stdin"`
	Env   map[string]string `json:"env"`
	// Dir defaults to a new, empty folder, so that the program reads no settings that an agent wrote.
	Dir     string         `json:"cwd"`
	Timeout rules.Duration `json:"timeout"`
}

// Load reads a file of commands.
func Load(path string) (Set, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = io.ReadAll(rules.DecodeText(bytes.NewReader(text)))
	}
	if err != nil {
		return nil, fmt.Errorf("read the commands: %w", err)
	}
	var file struct {
		Commands Set `json:"commands"`
	}
	const shape = `write it like {"commands": {"gh.issue_list": {"command": "gh", "args": ["issue", "list", "--repo={repo}"]}}}`
	if err := json.Unmarshal(text, &file, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true)); err != nil {
		return nil, fmt.Errorf("%s: %w; %s", path, err, shape)
	} else if file.Commands == nil {
		return nil, fmt.Errorf(`%s: it has no "commands"; %s`, path, shape)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	problems := []error{err}
	for _, id := range rules.Names(file.Commands) {
		if err := file.Commands[id].prepare(id, folder); err != nil {
			problems = append(problems, fmt.Errorf("%s: command %q: %w", path, id, err))
		}
	}
	return file.Commands, errors.Join(problems...)
}

func (c *Command) prepare(id, folder string) (err error) {
	if !strings.Contains(id, ".") {
		return errors.New("its name must be a tool's id, like gh.issue_list")
	}
	if c == nil || c.Program == "" {
		return errors.New(`give its program as "command"`)
	}
	if hasPlaceholder(c.Program) || hasPlaceholder(c.Dir) || slices.ContainsFunc(rules.Names(c.Env), func(name string) bool { return hasPlaceholder(c.Env[name]) }) {
		return errors.New(`only "args" and "stdin" may hold placeholders`)
	}
	if err := c.checkCodeIsFixed(); err != nil {
		return err
	}
	for i, template := range c.Args {
		if slices.ContainsFunc(placeholders(template), isOptional) && !c.isElastic(i) {
			return fmt.Errorf("if %s were left out, the other arguments would change their meaning; join it to its option, as in --name={name?}, or put it last, after --", template)
		}
	}
	if c.Dir != "" && !filepath.IsAbs(c.Dir) {
		c.Dir = filepath.Join(folder, c.Dir)
	}
	if strings.Contains(c.Program, "/") && !filepath.IsAbs(c.Program) {
		c.Program = filepath.Join(folder, c.Program)
	}
	if c.Program, err = exec.LookPath(c.Program); err != nil {
		return fmt.Errorf("install the program, or give its full path: %w", err)
	}
	return nil
}

// checkCodeIsFixed catches the usual ways of letting a call choose the program by mistake.
func (c *Command) checkCodeIsFixed() error {
	fixed := c.Args
	switch name := strings.TrimRight(filepath.Base(c.Program), "0123456789."); name {
	case "env", "xargs", "sudo", "nice", "nohup", "timeout", "ssh", "npx", "uvx":
	case "sh", "bash", "zsh", "dash", "python", "node", "ruby", "perl", "awk":
		// The first operand is the code or its file. Those after it are data.
		code := slices.IndexFunc(c.Args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && arg != "pipefail" })
		if fixed = c.Args[:code+1]; code < 0 {
			fixed = append(slices.Clip(c.Args), c.Stdin)
		}
	default:
		return nil
	}
	if slices.ContainsFunc(fixed, hasPlaceholder) {
		return fmt.Errorf("a placeholder there would let an agent choose what %s runs; name a script of yours, and pass it the value as an argument", filepath.Base(c.Program))
	}
	return nil
}
