package main

import (
	"context"
	"time"

	"github.com/scopememory/scopememory/rules"
)

func init() { register("policy", benchPolicy) }

// benchPolicy times the work that grows with the size of a policy.
func benchPolicy(_ context.Context, env *environment) ([]row, error) {
	policy := env.Workload.Policy
	var files rules.Files
	var rows []row
	for _, step := range []struct {
		work string
		run  func() error
	}{
		{"Policy: compile", func() (err error) { _, err = rules.Compile(policy, nil); return err }},
		{"Policy: validate and compile", func() (err error) { _, err = rules.Validate(policy, nil); return err }},
		{"Policy: export as files", func() (err error) { files, err = rules.Export(policy); return err }},
		{"Policy: load from files", func() (err error) { _, _, err = rules.Load(files, rules.BuiltinRules); return err }},
	} {
		start := time.Now()
		if err := step.run(); err != nil {
			return nil, err
		}
		rows = append(rows, row{Work: step.work, Ours: took(time.Since(start))})
	}
	return rows, nil
}
