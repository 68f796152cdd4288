package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/dolt"
)

// version is set by the build.
var version = "dev"

func init() { register(groupOperate, (*cli).versionCommand) }

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  smctl version --json", Args: positional,
		RunE: func(*cobra.Command, []string) error {
			result := struct {
				Version string `json:"version"`
				Format  int    `json:"format"`
				Go      string `json:"go"`
			}{version, dolt.Format, runtime.Version()}
			return c.show(result, func(p *printer) {
				p.line("smctl %s (repository format %d, %s)", result.Version, result.Format, result.Go)
			})
		},
	}
}
