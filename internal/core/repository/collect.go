package repository

// When garbage is collected, by how much a database has written since. The pause,
// and the pages that Dolt keeps in memory, grow with that.
const (
	CollectBusy = 32 << 20 // while calls keep coming
	CollectIdle = 8 << 20
)
