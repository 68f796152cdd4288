package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/wording"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules/datalog"
)

func init() { register(groupHistory, (*cli).explainCommand) }

func (c *cli) explainCommand() *cobra.Command {
	var facts bool
	cmd := &cobra.Command{
		Use:     "explain PROOF",
		Short:   "Show why a call got its decision",
		Long:    "Derive a recorded decision again at its own commit, and show its context path and its whole derivation.",
		Example: "  smctl explain p42 --facts",
		Args:    positional,
		RunE: func(cmd *cobra.Command, args []string) error {
			proof, err := app.Explain.Do(cmd.Context(), c.client(), args[0])
			if err == nil {
				err = c.show(proof, func(p *printer) { printProof(p, proof, facts) })
			}
			if err == nil && !proof.Verified {
				return errFailed
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&facts, "facts", false, "also list every fact that the rules were given")
	return cmd
}

func printProof(p *printer, proof *proofs.Proof, facts bool) {
	p.line("%s  %s", p.outcome(proof.Outcome), proof.Summary)
	verified := p.paint(green, "derived again, with the same result")
	if !proof.Verified {
		verified = p.paint(red, "DOES NOT VERIFY")
	}
	rows := [][]any{
		{"Proof", safe(fmt.Sprintf("%s, %s", clean(proof.ID), verified))},
		{"When", fmt.Sprintf("%s, at commit %s", proof.At, wording.Short(proof.Commit))},
		{"Goal", proof.Session.Goal},
		{"Path", drawPath(proof.ContextPath)},
	}
	for _, row := range [][]any{{"Reasons", strings.Join(proof.Reasons, ", ")}, {"Request", proof.Request}, {"Rule error", proof.RuleError}} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	p.table(nil, rows)
	p.line("")
	for _, derivation := range proof.Derivations {
		printDerivation(p, derivation, "", "")
	}
	if facts {
		p.line("\n%s", p.paint(bold, "Facts"))
		for _, fact := range proof.Facts {
			p.line("  %s", fact)
		}
	}
}

// drawPath points the arrows from both ends towards the team.
func drawPath(path []string) string {
	var drawn strings.Builder
	arrow := " → "
	for i, node := range path {
		if strings.HasPrefix(node, "user:") {
			arrow = " ← "
		}
		if i > 0 {
			drawn.WriteString(arrow)
		}
		drawn.WriteString(node)
	}
	return drawn.String()
}

func printDerivation(p *printer, d datalog.Derivation, branch, indent string) {
	note := string(d.Ground)
	if d.Ground == datalog.Derived {
		note = d.Rule
	}
	p.line("%s%s  %s", p.paint(faint, branch), d.Fact, p.paint(faint, "["+note+"]"))
	for i, premise := range d.Premises {
		if i < len(d.Premises)-1 {
			printDerivation(p, premise, indent+"├─ ", indent+"│  ")
		} else {
			printDerivation(p, premise, indent+"└─ ", indent+"   ")
		}
	}
}
