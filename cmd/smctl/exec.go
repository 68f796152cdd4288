package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/mcp/command"
)

func init() { register(groupAgents, (*cli).execCommand) }

func (c *cli) execCommand() *cobra.Command {
	return &cobra.Command{
		Use: "exec TOOL [NAME=TEXT...]", Short: "Call a command-line tool, which the daemon runs with its credential", Args: positional,
		Long: `Ask the daemon at SMCTL_URL, with SMCTL_TOKEN, to decide a call and run the program that
its operator set for the tool. It prints the program's output, scrubbed of secrets.

NAME=TEXT gives an argument as a string, and NAME:=JSON as a number, a boolean or a list.`,
		Example: `  smctl exec gh.issue_list repo=acme/api limit:=5 'labels:=["bug","p1"]'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := command.ParseArguments(args[1:])
			if err != nil {
				return err
			}
			agent := client.FromEnv()
			agent.Hold = client.MaxHold
			reply, err := agent.Exec(cmd.Context(), &client.AuthorizeBody{Tool: args[0], Arguments: arguments})
			if err != nil {
				return err
			}
			return c.showCheck(reply, reply.Output != nil && reply.ExitCode == 0, func(*printer) { c.printExec(reply) })
		},
	}
}

func (c *cli) printExec(reply *client.ExecReply) {
	if reply.Output == nil {
		c.err.relay(reply.Failure + "\n")
		return
	}
	c.out.relay(reply.Stdout)
	c.err.relay(reply.Stderr)
}
