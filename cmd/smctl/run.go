package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/host/launch"
	"github.com/scopememory/scopememory/internal/mcp/gateway"
)

func init() { register(groupAgents, (*cli).runCommand, (*cli).mcpCommand) }

func (c *cli) runCommand() *cobra.Command {
	run := launch.Run{Daemon: daemon.Options{Version: version}}
	cmd := &cobra.Command{
		Use:   "run --goal TEXT -- COMMAND [ARG]...",
		Short: "Run an agent host under a session of its own",
		Long: `Delegate a goal, run the command, and end the session when it exits, with its exit status.
If no daemon is running, one serves this run alone.

claude and codex are pointed at the gateway. Any command gets SMCTL_URL, SMCTL_TOKEN, and in
SMCTL_MCP_CONFIG the path of a .mcp.json. It gets neither your keys nor the daemon's secrets.`,
		Example: `  smctl run --upstreams .mcp.json --goal "Tidy the release notes" -- claude
  smctl run --agent renewal-bot --team sales --goal "Prepare the Acme renewal follow-up" -- codex exec "Go ahead"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the agent's command after --, as in: smctl run --goal TEXT -- claude")
			}
			run.Client, run.Args, run.Stdin, run.Stdout, run.Stderr = c.client(), args, c.stdin, c.out.w, c.err.w
			run.Daemon.KeyFile = c.keyPath()
			_, run.Interactive = terminalOf(c.stdin)
			run.Started = func(session authority.Delegated) {
				c.describeSession(session)
				c.out.used = true // by the host, from here on
			}
			run.Warn = func(text string) {
				for line := range strings.SplitSeq(text, "\n") {
					c.err.warn("%s", line)
				}
			}
			status, err := run.Do(cmd.Context())
			if err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		},
	}
	delegationFlags(cmd, &run.Delegation)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&run.Daemon.UpstreamsFile, "upstreams", "", "if no daemon is running, serve the MCP servers of this `file`")
	flags.StringVar(&run.Daemon.CommandsFile, "commands", "", "if no daemon is running, serve the programs of this `file`")
	flags.StringSliceVar(&run.KeepEnv, "keep-env", nil, "pass on this `variable`, which would be withheld")
	return cmd
}

func (c *cli) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		Short:   "Bridge a host that speaks MCP only over stdio to the gateway",
		Long:    "Relay MCP between standard input and output and the daemon at SMCTL_URL, as the session of SMCTL_TOKEN.",
		Example: `  smctl mcp   # in a host's settings: {"mcpServers": {"scopememory": {"command": "smctl", "args": ["mcp"]}}}`,
		Args:    positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			agent := client.FromEnv()
			if err := agent.Check(); err != nil {
				return err
			}
			bridge := &gateway.Bridge{URL: agent.URL + daemon.MCPPath, Token: agent.Token}
			c.out.used = true // by the protocol
			return bridge.Run(cmd.Context(), c.stdin, c.out.w)
		},
	}
}
