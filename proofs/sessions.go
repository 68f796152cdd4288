package proofs

import "github.com/scopememory/scopememory/rules"

// SessionRow is a root session as the ledger's index lists it.
type SessionRow struct {
	Seq         uint64     `json:"seq"` // of the record that started it
	ID          string     `json:"id"`
	User        string     `json:"user"`
	Team        string     `json:"team"`
	Agent       string     `json:"agent"`
	Recipe      string     `json:"recipe,omitzero"`
	RecipeNamed bool       `json:"recipe_named,omitzero"`
	Imported    bool       `json:"imported,omitzero"`
	Started     rules.Time `json:"started"`
	Expires     rules.Time `json:"expires"`
	Goal        string     `json:"goal"`
}

// SessionFilter picks root sessions. Its zero value picks all, oldest first.
type SessionFilter struct {
	Teams        []string
	Recipe       string
	Since, Until rules.Time // of their start
	NewestFirst  bool
	// Before, with NewestFirst, starts the list below that position of the ledger.
	Before uint64
	// After, without NewestFirst, starts it above one.
	After uint64
	Limit int
}

// SessionRow returns the index's row for a record that starts a root session.
func (r *Record) SessionRow() (row SessionRow, isRoot bool) {
	s := r.Session
	if s == nil || s.Parent != "" {
		return SessionRow{}, false
	}
	return SessionRow{
		Seq:         r.Seq,
		ID:          s.ID,
		User:        s.User,
		Team:        s.Team,
		Agent:       s.Agent(),
		Recipe:      s.Recipe,
		RecipeNamed: s.RecipeNamed,
		Imported:    s.Imported,
		Started:     s.Started,
		Expires:     s.Expires,
		Goal:        s.Goal,
	}, true
}
