// Smctl manages a ScopeMemory repository and runs its daemon. This package holds
// flags and printing only: each command hands its work to internal/app.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/rules"
)

// version is set by the build.
var version = "dev"

// Exit statuses.
const (
	exitRefused = 1 // a refusal, or a check that failed
	exitError   = 2 // bad usage, bad input or an error
)

// exitStatus ends a command that has printed all that it has to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// errFailed ends a command whose output shows a check that failed.
const errFailed = exitStatus(exitRefused)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole CLI, and the one place that picks an exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &cli{stdin: stdin, out: newPrinter(stdout), err: newPrinter(stderr)}
	root := c.rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	c.endProgress()
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	}
	c.printError(err)
	if errors.Is(err, rules.ErrRefused) {
		return exitRefused
	}
	return exitError
}

// The groups of commands in the help text.
const (
	groupStart   = "Getting started"
	groupPolicy  = "Writing policy"
	groupReview  = "Reviewing"
	groupAgents  = "Running agents"
	groupHistory = "History and audit"
	groupOperate = "Operating"
)

type registration struct {
	group string
	build func(*cli) *cobra.Command
}

var commands []registration

// register adds top-level commands. Each file registers its own.
func register(group string, builders ...func(*cli) *cobra.Command) {
	for _, build := range builders {
		commands = append(commands, registration{group, build})
	}
}

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "smctl",
		Short: "Least-privilege access for AI agents, reviewed like code",
		Long: `ScopeMemory gives AI agents the least access that their task needs, asks for it
before they block, and lets reviewers treat every change of access like a change of code.

Exit status: 0 success; 1 a refusal, or a check that failed; 2 bad usage, bad input or an error.`,
		Example: `  smctl demo
  smctl init && smctl export policy`,
		Version: version, SilenceErrors: true, SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.repoFlag, "repo", "", "the repository's `folder` (or SMCTL_REPO; default: the current folder)")
	flags.StringVar(&c.keyFlag, "key", "", "your OpenSSH private key `file` (or SMCTL_KEY, or ssh-agent)")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	for _, group := range []string{groupStart, groupPolicy, groupReview, groupAgents, groupHistory, groupOperate} {
		root.AddGroup(&cobra.Group{ID: group, Title: group + ":"})
	}
	for _, r := range commands {
		cmd := r.build(c)
		cmd.GroupID = r.group
		root.AddCommand(cmd)
	}
	return root
}

// positional accepts the arguments that a command's Use line names: NAME must be
// there, [NAME] may be, and NAME... may be repeated.
func positional(cmd *cobra.Command, args []string) error {
	least, most := 0, 0
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if strings.HasPrefix(word, "-") || strings.HasPrefix(word, "[-") {
			break
		}
		if most++; !strings.HasPrefix(word, "[") {
			least++
		}
		if strings.Contains(word, "...") {
			most = len(args) + least
		}
	}
	if len(args) < least || len(args) > most {
		return fmt.Errorf("usage: %s; see `%s --help`", strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.CommandPath())
	}
	return nil
}

// parent returns a command that only holds others. Run alone, it is bad usage.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		names := make([]string, len(children))
		for i, child := range children {
			names[i] = child.Name()
		}
		return fmt.Errorf("`%s` takes one of: %s; see `%[1]s --help`", cmd.CommandPath(), strings.Join(names, ", "))
	}}
	cmd.AddCommand(children...)
	return cmd
}

// refuseEmpty is for flags that set a limit, where an unset shell variable would otherwise lift it.
func refuseEmpty(flags ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range flags {
			if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == flag.DefValue {
				return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
			}
		}
		return nil
	}
}

// require marks flags that a command cannot do without.
func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		if err := cmd.MarkFlagRequired(name); err != nil {
			panic(err)
		}
	}
}
