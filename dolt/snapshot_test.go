package dolt

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

func TestReadingEveryTableGivesWhatAdvancingDoes(t *testing.T) {
	s, first := newStore(t)
	head, _ := propose(t, s, "edit", first, func(p *rules.Policy) { p.Rules["long.mg"] = strings.Repeat("# é\n", 50_000) })
	grants := GrantChanges(nil, []rules.Grant{{ID: "s1-r1-g1", User: "sales-rep", Tool: "a.b", Resources: rules.Set{"file:/a"}, Calls: 2}})
	head = must(s.Commit(t.Context(), "edit", head, grants, Note{Message: "Grant"}))
	advanced := must(s.Snapshot(t.Context(), head))
	s.snapshots = snapshotCache{}
	read := must(s.Snapshot(t.Context(), head))
	if len(read.Grants) != 1 || !reflect.DeepEqual(read.Grants, advanced.Grants) || !reflect.DeepEqual(read.Policy, advanced.Policy) {
		t.Errorf("read %.40v\nadvanced %.40v", read.Policy, advanced.Policy)
	}
	s.snapshots = snapshotCache{}
	if _, err := s.Snapshot(t.Context(), strings.Repeat("a", len(head))); err == nil {
		t.Error("a commit that does not exist has a policy")
	}
}

func TestASnapshotDoesNotKeepTheOneBeforeIt(t *testing.T) {
	before := emptySnapshot()
	earlier := weak.Make(before)
	after := must(Apply(before, PolicyChanges(before.Policy, examples.Policy())))
	runtime.GC()
	if earlier.Value() != nil {
		t.Error("a daemon would hold every policy that it ever served")
	}
	runtime.KeepAlive(after)
}
