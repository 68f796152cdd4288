package proofs

import "github.com/scopememory/scopememory/rules"

// Row is a record as the ledger's table holds it. Nothing in it is checked yet.
type Row struct {
	Columns
	Body []byte
	Hash Hash
}

// Columns repeat parts of a record, for indexes and for people's queries. The hash does not cover them.
type Columns struct {
	Seq     uint64
	Subject string
	Kind    string
	At      rules.Time
	Tool    string
	Outcome rules.Outcome
	// Decisions counts the records up to this one that are decisions.
	Decisions uint64
}

// Columns returns what the table repeats of the entry.
func (e *Entry) Columns() Columns {
	columns := Columns{Seq: e.Seq, Subject: e.Subject, Kind: e.Kind(), At: e.At, Decisions: e.Decisions}
	if e.Decision != nil {
		columns.Tool, columns.Outcome = e.Decision.Call.Tool, e.Decision.Verdict.Outcome
	}
	return columns
}
