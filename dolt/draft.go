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
	// policyChanged is set once a row other than a grant's has changed.
	policyChanged bool
}

func newDraft(base *rules.Snapshot) *draft {
	return &draft{base: base, policy: *base.Policy, grants: base.Grants}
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
	d.grants[root] = grants
	if len(grants) == 0 {
		delete(d.grants, root)
	}
}

// checkChildless refuses to remove an entry that rows of other tables still belong to.
func checkChildless(entry any, ownFields []any) error {
	for _, field := range ownFields {
		valueOf(field).SetZero()
	}
	if !reflect.ValueOf(entry).Elem().IsZero() {
		return errors.New("it is removed, but other tables still have rows for it")
	}
	return nil
}

// change applies one change, and keeps none of its rows. An error is [ErrInvalid].
func (d *draft) change(c Change) error {
	apply, row := c.table.put, c.New
	if row == nil {
		apply, row = c.table.remove, c.Old
	}
	if err := apply(d, row); err != nil {
		return fmt.Errorf("%w: table %s, row %q: %w", ErrInvalid, c.table.name, c.Key(), err)
	}
	d.policyChanged = d.policyChanged || c.table.name != GrantsTable
	return nil
}

// snapshot ends the draft. An error is [ErrInvalid].
func (d *draft) snapshot() (*rules.Snapshot, error) {
	if !d.policyChanged {
		return &rules.Snapshot{Engine: d.base.Engine, Grants: d.grants}, nil
	}
	policy := d.policy // a pointer into the draft would keep every earlier snapshot alive
	engine, err := rules.Compile(&policy, d.base.Engine)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return &rules.Snapshot{Engine: engine, Grants: d.grants}, nil
}

// The order of changes: children leave before their parents, and arrive after them.
const (
	childLeaves = iota
	parentChanges
	childArrives
)

func (c *Change) phase() int {
	switch {
	case !c.table.child:
		return parentChanges
	case c.New == nil:
		return childLeaves
	}
	return childArrives
}

// Apply returns a snapshot after some row changes. Its Commit is empty. An error is [ErrInvalid].
func Apply(base *rules.Snapshot, changes Changes) (*rules.Snapshot, error) {
	d := newDraft(base)
	for _, change := range slices.SortedStableFunc(slices.Values(changes), func(a, b Change) int { return a.phase() - b.phase() }) {
		if err := d.change(change); err != nil {
			return nil, err
		}
	}
	return d.snapshot()
}
