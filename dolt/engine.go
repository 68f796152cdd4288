package dolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dolthub/dolt/go/libraries/doltcore/doltdb"
	"github.com/dolthub/dolt/go/libraries/doltcore/sqle/dprocedures"
	"github.com/dolthub/dolt/go/libraries/doltcore/sqle/dsess"
	gms "github.com/dolthub/go-mysql-server/sql"
)

// The embedded driver keeps its engine to itself. A stored procedure is the one way in, and its context carries the job.
const engineProcedure = "smctl_run_job"

type engineJobKey struct{}

func init() {
	dprocedures.DoltProcedures = append(dprocedures.DoltProcedures, gms.ExternalStoredProcedureDetails{
		Name: engineProcedure,
		Function: func(ctx *gms.Context) (gms.RowIter, error) {
			job, given := ctx.Value(engineJobKey{}).(func(*gms.Context) error)
			if !given {
				return nil, errors.New(engineProcedure + " is not for queries")
			}
			return gms.RowsToRowIter(), job(ctx)
		},
	})
}

// inEngine runs a job inside embedded Dolt. It is a statement like any other, in the connection's transaction.
func (q session) inEngine(job func(*gms.Context) error) error {
	var failure error // as it was: the driver keeps only an error's text
	q.ctx = context.WithValue(q.ctx, engineJobKey{}, func(ctx *gms.Context) error {
		failure = job(ctx)
		return failure
	})
	err := q.exec("CALL " + engineProcedure + "()")
	return cmp.Or(failure, err)
}

// withLedgerTable hands a job one of the embedded ledger's tables as Dolt stores it, for bulk work
// whose time would mostly go to SQL. A job that changes the table returns the new one; others return nil.
func (q session) withLedgerTable(name string, job func(*gms.Context, *doltdb.Table) (*doltdb.Table, error)) error {
	return q.inEngine(func(ctx *gms.Context) error {
		state, tableName := dsess.DSessFromSess(ctx.Session), doltdb.TableName{Name: name}
		roots, found := state.GetRoots(ctx, "ledger")
		if !found {
			return errors.New("the ledger database is missing")
		}
		table, found, err := roots.Working.GetTable(ctx, tableName)
		if err != nil || !found {
			return cmp.Or(err, fmt.Errorf("the ledger's table %s is missing", name))
		}
		table, err = job(ctx, table)
		if err != nil || table == nil {
			return err
		}
		root, err := roots.Working.PutTable(ctx, tableName, table)
		if err != nil {
			return err
		}
		return state.SetWorkingRoot(ctx, "ledger", root)
	})
}
