package dolt

import "github.com/dolthub/dolt/go/store/prolly/tree"

// pagesPerPurge is how many pages a scan of the ledger may leave in Dolt's cache: about 6 MB.
const pagesPerPurge = 4

// scanned empties embedded Dolt's cache after every few pages of a scan. A long
// scan would otherwise fill all its 256 MB with rows that nobody reads again.
func (s *Store) scanned(pages int) {
	if !s.shared && pages%pagesPerPurge == 0 {
		purgePages()
	}
}

// purgePages empties embedded Dolt's page cache, which all its databases share.
func purgePages() { tree.NewNodeStore(nil).PurgeCaches() }
