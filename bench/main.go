// Command bench measures ScopeMemory against its speed targets, beside other
// tools that do the same work. Each target is a ratio within one run.
//
// A benchmark is a file of its own that calls [register].
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/rules"
)

// benchmark measures one kind of work. It fails if ours and a peer disagree.
type benchmark func(ctx context.Context, env *environment) ([]row, error)

var benchmarks = map[string]benchmark{}

// register adds a benchmark, under the name by which -rows chooses it.
func register(name string, run benchmark) { benchmarks[name] = run }

// environment is what each benchmark starts from.
type environment struct {
	// Workload is shared between benchmarks: do not change it.
	Workload *workload.Workload
	// Factor is the workload's size as a part of the large one. Scale other counts by it too.
	Factor float64
	Seed   uint64
	// Dir is an empty folder, which is removed afterwards.
	Dir string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var env environment
	chosen := flag.String("rows", strings.Join(rules.Names(benchmarks), ","), "the benchmarks to run, separated by commas")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Float64Var(&env.Factor, "scale", 1, "the workload's size, as a part of the large one")
	flag.Uint64Var(&env.Seed, "seed", 1, "the workload's seed")
	flag.Parse()
	names := strings.Split(*chosen, ",")
	for _, name := range names {
		if benchmarks[name] == nil {
			return fmt.Errorf("there is no benchmark %q; choose from %s", name, strings.Join(rules.Names(benchmarks), ", "))
		}
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt ends the program at once
	env.Workload = workload.New(workload.Large.Times(env.Factor), env.Seed)
	fmt.Printf("workload %+v, seed %d\n\n", env.Workload.Scale, env.Seed)
	rows, err := measure(ctx, env, names)
	printTable(os.Stdout, rows)
	if slices.ContainsFunc(rows, row.missed) {
		err = errors.Join(err, errors.New("a target was missed"))
	}
	return err
}

// measure runs the benchmarks in turn. One that fails does not stop the others.
func measure(ctx context.Context, env environment, names []string) (rows []row, failures error) {
	for _, name := range names {
		fmt.Fprintf(os.Stderr, "running %s\n", name)
		var err error
		if env.Dir, err = os.MkdirTemp("", "smctl-bench-"); err != nil {
			return rows, err
		}
		measured, err := benchmarks[name](ctx, &env)
		if err = errors.Join(err, os.RemoveAll(env.Dir)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
		rows = append(rows, measured...)
		if ctx.Err() != nil {
			return rows, errors.Join(failures, ctx.Err())
		}
	}
	return rows, failures
}
