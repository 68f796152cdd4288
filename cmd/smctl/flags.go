package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/review"
)

// usageError points from a mistake in a command line to the command's help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// positional accepts the arguments that a command's Use line names: NAME must be
// there, [NAME] may be, and NAME... may be repeated.
func positional(cmd *cobra.Command, args []string) error {
	least, most := 0, 0
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if strings.HasPrefix(word, "-") || strings.HasPrefix(word, "[-") {
			break
		}
		most++
		if !strings.HasPrefix(word, "[") {
			least++
		}
		if strings.Contains(word, "...") {
			most = len(args) + least
		}
	}
	switch {
	case len(args) < least || len(args) > most:
		return usageError(cmd, fmt.Errorf("usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]")))
	case slices.Contains(args, ""):
		return usageError(cmd, errors.New("an argument is empty"))
	}
	return nil
}

// prepare runs before every command.
func (c *cli) prepare(cmd *cobra.Command, _ []string) error {
	err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), checkFlagValues(cmd))
	if format := cmd.Flag("format"); format != nil && format.Changed {
		if format.Value.String() == "json" {
			c.json = true
		} else if c.json {
			err = fmt.Errorf("--json and --format %s ask for two formats; give one", format.Value)
		}
	}
	if err != nil {
		return usageError(cmd, err)
	}
	return nil
}

// checkFlagValues refuses an empty flag, because an unset shell
// variable would otherwise lift a limit, or have a command check main in place of a branch.
func checkFlagValues(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		switch _, allowed := flag.Annotations[emptyAllowed]; {
		case !allowed && (len(values) == 0 || slices.Contains(values, "")):
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		case strings.HasPrefix(flag.Value.Type(), "int") && strings.HasPrefix(values[0], "-"):
			err = fmt.Errorf("--%s cannot be negative", flag.Name)
		}
	})
	return err
}

const emptyAllowed = "empty allowed"

// allowEmpty marks a flag that may safely be empty, such as a message.
func allowEmpty(cmd *cobra.Command, flag string) {
	if err := cmd.Flags().SetAnnotation(flag, emptyAllowed, nil); err != nil {
		panic(err)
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

// refFlag adds --ref, which picks the policy that a command reads.
func (c *cli) refFlag(cmd *cobra.Command, ref *string) {
	cmd.Flags().StringVar(ref, "ref", "", "read the policy at this branch or `commit` (default: main)")
	_ = cmd.RegisterFlagCompletionFunc("ref", c.completeBranchFlag) // the flag exists
}

// branchFlag adds --branch, which a command needs to commit a proposal.
func (c *cli) branchFlag(cmd *cobra.Command, branch *string) {
	cmd.Flags().StringVar(branch, "branch", "", "the `branch` to commit on; a new one starts from main")
	_ = cmd.RegisterFlagCompletionFunc("branch", c.completeBranchFlag) // the flag exists
	require(cmd, "branch")
}

// failOnFlag adds --fail-on, for a command that checks a branch.
func failOnFlag(cmd *cobra.Command, findings *[]string) {
	choices := []string{"gained", "lost", "widens"}
	cmd.Flags().StringSliceVar(findings, "fail-on", nil, "also fail on these `findings`: "+strings.Join(choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// completeBranch completes the name of a branch under review.
func (c *cli) completeBranch(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	list, _ := reviewing.Branches.Do(ctx, c.client(), ops.None{}) // without a repository there is nothing to offer
	var names []cobra.Completion
	for _, branch := range list.Branches {
		if branch.Kind != review.KindMain && len(args) == 0 {
			names = append(names, cobra.CompletionWithDesc(branch.Name, branch.Status))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *cli) completeBranchFlag(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.completeBranch(cmd, nil, typed)
}
