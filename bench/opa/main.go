// Command opa times the Open Policy Agent on the questions of the decision
// benchmark. It is a module of its own, because OPA and Dolt need different
// versions of the same libraries.
//
// It reads {data, questions} on its standard input and writes {answers, cpu}.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
)

//go:embed policy.rego
var policy string

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "opa:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var job struct {
		Data      map[string]any `json:"data"`
		Questions []any          `json:"questions"`
	}
	if err := json.NewDecoder(os.Stdin).Decode(&job); err != nil {
		return err
	}
	store := inmem.NewFromObjectWithOpts(job.Data, inmem.OptReturnASTValuesOnRead(true))
	query, err := rego.New(rego.Query("data.access.rank"), rego.Module("policy.rego", policy), rego.Store(store)).PrepareForEval(ctx)
	if err != nil {
		return err
	}
	inputs := make([]ast.Value, len(job.Questions))
	for i, question := range job.Questions {
		if inputs[i], err = ast.InterfaceToValue(question); err != nil {
			return err
		}
	}
	var result struct {
		Answers []any `json:"answers"`
		CPU     int64 `json:"cpu"` // in nanoseconds
	}
	runtime.GC()
	start := cpuTime()
	for i, input := range inputs {
		found, err := query.Eval(ctx, rego.EvalParsedInput(input))
		if err != nil || len(found) != 1 {
			return fmt.Errorf("question %d has %d answers: %w", i, len(found), err)
		}
		result.Answers = append(result.Answers, found[0].Expressions[0].Value)
	}
	result.CPU = cpuTime() - start
	return json.NewEncoder(os.Stdout).Encode(result)
}

func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return usage.Utime.Nano() + usage.Stime.Nano()
}
