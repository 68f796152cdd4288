package app

import (
	"context"

	"github.com/scopememory/scopememory/dolt"
)

// Query runs a person's read-only SQL.
var Query = define("sql", (*App).query)

// QueryRequest is a statement, and the branch or commit whose policy it reads. That defaults to main.
type QueryRequest struct{ Statement, Ref string }

func (a *App) query(ctx context.Context, _ *Call, r QueryRequest) (*dolt.Result, error) {
	main, err := a.Gate.Main.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	commit := main.Commit
	if r.Ref != "" && r.Ref != dolt.Main { // which need not hold a valid policy
		if commit, err = a.Store.Resolve(ctx, r.Ref); err != nil {
			return nil, err
		}
	}
	return a.Store.Query(ctx, commit, r.Statement)
}
