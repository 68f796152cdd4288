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
	Timeout rules.Duration `json:"timeout,omitzero"`
	// Environ is the environment of which the program gets a part. Nil stands for the daemon's own.
	Environ []string `json:"-"`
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
	if hasPlaceholder(c.Program) || hasPlaceholder(c.Dir) ||
		slices.ContainsFunc(rules.Names(c.Env), func(name string) bool { return hasPlaceholder(c.Env[name]) }) {
		return errors.New(`only "args" and "stdin" may hold placeholders`)
	}
	if err := c.checkCodeIsFixed(); err != nil {
		return err
	}
	for i, template := range c.Args {
		if slices.ContainsFunc(placeholders(template), isOptional) && !c.isElastic(i) {
			return fmt.Errorf(
				"if %s were left out, the other arguments would change their meaning; join it to its option, as in --name={name?}, or put it last, after --",
				template,
			)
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

// launchers run whatever their arguments name.
var launchers = strings.Fields("env xargs sudo doas su nice nohup setsid timeout watch busybox ssh npx uvx")

// interpreters gives the options of each that take a value, other than its code.
var interpreters = map[string]string{
	"sh": "o", "bash": "oO", "zsh": "o", "dash": "o", "ksh": "o", "fish": "", "pwsh": "",
	"python": "WX", "node": "r", "ruby": "Ir", "perl": "I", "php": "d", "lua": "l", "awk": "vF", "gawk": "vF", "mawk": "vF",
}

// checkCodeIsFixed catches the usual ways of letting a call choose the program by mistake.
func (c *Command) checkCodeIsFixed() error {
	var code []string
	name := strings.TrimRight(filepath.Base(c.Program), "0123456789.")
	if valued, isInterpreter := interpreters[name]; isInterpreter {
		code = c.code(valued)
	} else if slices.Contains(launchers, name) {
		code = c.Args
	}
	if slices.ContainsFunc(code, hasPlaceholder) {
		return fmt.Errorf(
			"a placeholder there would let an agent choose what %s runs; name a script of yours, and pass it the value as an argument",
			filepath.Base(c.Program),
		)
	}
	return nil
}

// code returns all that an interpreter reads before its data: its options, and its code or the file that holds it.
func (c *Command) code(valued string) []string {
	for i := 0; i < len(c.Args); i++ {
		arg, isGroup := c.Args[i], len(c.Args[i]) > 1 && strings.ContainsAny(c.Args[i][:1], "-+") && c.Args[i][1] != '-'
		switch {
		case arg == "-" || arg == "-s" || arg == "/dev/stdin":
			return append(slices.Clone(c.Args[:i]), c.Stdin)
		case isGroup && strings.ContainsAny(arg[len(arg)-1:], valued), slices.Contains([]string{"--require", "--import", "--rcfile"}, arg):
			i++
		case isGroup || strings.HasPrefix(arg, "--"):
		case i > 0 && strings.HasSuffix(c.Args[i-1], "e") && i+1 < len(c.Args) && c.Args[i+1] == "-e": // more code follows
		default:
			return c.Args[:i+1]
		}
	}
	return append(slices.Clone(c.Args), c.Stdin)
}
