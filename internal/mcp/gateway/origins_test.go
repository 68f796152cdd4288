package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/origins"
	"github.com/scopememory/scopememory/rules"
)

// TestALargeResultIsKnownToTheNextCall also logs what reading it adds to the call: run it with -v on an idle machine.
func TestALargeResultIsKnownToTheNextCall(t *testing.T) {
	const calls = 40
	var records strings.Builder
	for i := 0; records.Len() < 230<<10; i++ {
		fmt.Fprintf(&records, `{"id":%d,"sender":"user%[1]d@example.com","body":"The report for week %[1]d is ready for review."},`, i)
	}
	result := `"result":{"content":[{"type":"text","text":` + string(mcpwire.Quote("["+records.String()+`{"id":"last"}]`)) + `}]}`
	server := newScripted(t, plainTools("list"))
	server.answer = func(string) string { return result }
	var trees origins.Trees
	tree := ""
	plain := newRig(t, open("app.list"), server.as("app"))
	reading := newRig(t, open("app.list"), server.as("app"), func(options *Options, _ *upstream.Options) {
		options.NoteResult = func(_ *grants.Result, arguments, result []byte) {
			trees.Read(tree, origins.Result{JSON: result, Arguments: arguments, Trust: origins.AllRecords})
		}
	})
	var without, with, untilKnown []time.Duration
	for i := range calls {
		tree = fmt.Sprint(i)
		start := time.Now()
		plain.call("app.list", "{}")
		without = append(without, time.Since(start))

		start = time.Now()
		reading.call("app.list", "{}")
		with = append(with, time.Since(start))
		trees.With(tree, func(memory *origins.Memory) {
			call := origins.Call{Tool: "app.edit", Resources: rules.Set{"item:last"}, Arguments: &origins.Arguments{}}
			equal(t, "the origin of the last id", memory.Trace(&rules.Policy{}, call).Of("item:last"), rules.FromField)
		})
		untilKnown = append(untilKnown, time.Since(start))
	}
	median := func(times []time.Duration) time.Duration { return slices.Sorted(slices.Values(times))[calls/2] }
	t.Logf("a result of %d KiB takes %s, and %s with origins, which are known after %s",
		len(result)>>10, median(without), median(with), median(untilKnown))
}
