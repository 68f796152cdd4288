package app

import (
	"context"
	"errors"
)

// Collect frees disk space now.
var Collect = define("gc", (*App).collect)

// When garbage is collected, by how much a database has written since. The pause,
// and the pages that Dolt keeps in memory, grow with that.
const (
	CollectBusy = 32 << 20 // while calls keep coming
	CollectIdle = 8 << 20
)

// Collected is the disk space that the databases took before and after.
type Collected struct {
	Before int64 `json:"bytes_before"`
	After  int64 `json:"bytes_after"`
}

func (a *App) collect(ctx context.Context, _ *Call, _ None) (result Collected, err error) {
	if a.Store.Shared() {
		return Collected{}, errors.New("the repository is on a dolt sql-server, which collects its own garbage")
	}
	if result.Before, err = a.Store.DiskUse(); err == nil {
		_, err = a.Store.Collect(ctx, 0)
	}
	if err == nil {
		result.After, err = a.Store.DiskUse()
	}
	return result, err
}
