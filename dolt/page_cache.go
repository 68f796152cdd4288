package dolt

import "github.com/dolthub/dolt/go/store/prolly/tree"

// pagesPerPurge is how many pages a scan of the ledger may leave in Dolt's cache: about 10 MB.
const pagesPerPurge = 8

// scanned empties embedded Dolt's cache after every few pages of a scan. A long
// scan would otherwise fill all its 256 MB with rows that nobody reads again.
func (s *Store) scanned(pages int) {
	if !s.shared && pages%pagesPerPurge == 0 {
		tree.NewNodeStore(nil).PurgeCaches() // all node stores share one cache
	}
}
