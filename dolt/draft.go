package dolt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// ErrInvalid marks a commit whose tables do not hold a usable policy.
var ErrInvalid = errors.New("the commit does not hold a valid policy")

// draft is a snapshot with row changes being applied to it. It copies a map of
// its base only when a row changes that map, so that snapshots share the rest.
type draft struct {
	base   *rules.Snapshot
	policy rules.Policy
	grants map[string][]rules.Grant
}

func emptySnapshot() *rules.Snapshot {
	return &rules.Snapshot{Engine: &rules.Engine{Policy: (&rules.Policy{}).Clone()}, Grants: map[string][]rules.Grant{}}
}

func writable[V any](d *draft, in section[V]) map[string]V {
	if in.same(&d.policy, d.base.Policy) {
		*in(&d.policy) = maps.Clone(*in(&d.policy))
	}
	return *in(&d.policy)
}

// setGrant replaces the grant with the id, or removes it.
func (d *draft) setGrant(id string, grant *rules.Grant) {
	if rules.SameMap(d.grants, d.base.Grants) {
		d.grants = maps.Clone(d.grants)
	}
	root := rules.RootOf(id)
	grants := slices.DeleteFunc(slices.Clone(d.grants[root]), func(g rules.Grant) bool { return g.ID == id })
	if grant != nil {
		grants = append(grants, *grant)
		slices.SortFunc(grants, func(a, b rules.Grant) int { return cmp.Compare(a.ID, b.ID) })
	}
	if d.grants[root] = grants; len(grants) == 0 {
		delete(d.grants, root)
	}
}

// checkChildless refuses to remove an entry that rows of other tables still belong to.
func checkChildless(entry any, ownFields []any) error {
	for _, field := range ownFields {
		reflect.ValueOf(field).Elem().SetZero()
	}
	if !reflect.ValueOf(entry).Elem().IsZero() {
		return errors.New("it is removed, but other tables still have rows for it")
	}
	return nil
}

// Apply returns a snapshot after some row changes. Its Commit is empty. An error is [ErrInvalid].
func Apply(base *rules.Snapshot, changes Changes) (*rules.Snapshot, error) {
	d := &draft{base: base, policy: *base.Policy, grants: base.Grants}
	// Children leave before their parents, and arrive after them.
	const childLeaves, parentChanges, childArrives = 0, 1, 2
	for phase := range childArrives + 1 {
		for _, change := range changes {
			t, due := change.table, parentChanges
			if t.child && change.New == nil {
				due = childLeaves
			} else if t.child {
				due = childArrives
			}
			if due != phase {
				continue
			}
			apply, row := t.put, change.New
			if row == nil {
				apply, row = t.remove, change.Old
			}
			if err := apply(d, row); err != nil {
				return nil, fmt.Errorf("%w: table %s, row %q: %w", ErrInvalid, t.name, change.Key(), err)
			}
		}
	}
	snapshot := &rules.Snapshot{Engine: base.Engine, Grants: d.grants}
	if len(changes) > 0 && !changes.Only(GrantsTable) {
		var err error
		if snapshot.Engine, err = rules.Compile(&d.policy, base.Engine); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	return snapshot, nil
}
