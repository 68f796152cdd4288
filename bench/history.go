package main

import (
	"context"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// historyBatch is how many records go into one transaction.
const historyBatch = 4096

// recordHistory decides the workload's calls under a snapshot, and appends their records to the ledger.
func recordHistory(ctx context.Context, store *dolt.Store, w *workload.Workload, snapshot *rules.Snapshot) error {
	head, err := store.Head(ctx)
	if err != nil {
		return err
	}
	var entries []proofs.Entry
	for record := range w.Records(snapshot.Engine, snapshot.Commit, nil) {
		entry, err := head.Append(record)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
		if len(entries) == historyBatch {
			if err := store.Append(ctx, entries); err != nil {
				return err
			}
			entries = entries[:0]
		}
	}
	return store.Append(ctx, entries)
}
