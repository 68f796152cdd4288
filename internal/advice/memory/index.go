package memory

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"sort"
)

const (
	blockSize = 64
	// A document with more terms than this counts for less: it would match almost anything.
	usualTerms = 64
	fullWeight = 100
)

// index finds the documents that share the most telling terms with a query.
// Documents are numbered from 0, in the order in which they were added.
//
// A search is exact, and works on 64 documents at a time: each term has a bit mask
// for each block of them, and a block is skipped if no document in it could
// beat the results so far. It runs from the newest back, so ties go to the newer.
type index struct {
	terms map[string]*postings
	// weights holds each document's weight, and heaviest the greatest of each block.
	weights, heaviest []uint8
}

type postings struct {
	count  int
	blocks []block
}

type block struct {
	number int
	mask   uint64
}

// add takes a document's terms, which may repeat, and its facets, which only filter.
func (x *index) add(terms, facets []string) {
	document, distinct := len(x.weights), 0
	for _, term := range terms {
		if x.mark(term, document) {
			distinct++
		}
	}
	for _, facet := range facets {
		x.mark(facet, document)
	}
	if document%blockSize == 0 {
		x.heaviest = append(x.heaviest, 0)
	}
	weight, heaviest := weightOf(distinct), &x.heaviest[document/blockSize]
	x.weights, *heaviest = append(x.weights, weight), max(*heaviest, weight)
}

// mark notes that the newest document has a term, and reports whether that is news.
func (x *index) mark(term string, document int) bool {
	p := x.terms[term]
	if p == nil {
		p = new(postings)
		if x.terms == nil {
			x.terms = map[string]*postings{}
		}
		x.terms[term] = p
	}
	number, bit := document/blockSize, uint64(1)<<(document%blockSize)
	if len(p.blocks) == 0 || p.blocks[len(p.blocks)-1].number != number {
		p.blocks = append(p.blocks, block{number: number})
	}
	last := &p.blocks[len(p.blocks)-1]
	if last.mask&bit != 0 {
		return false
	}
	last.mask, p.count = last.mask|bit, p.count+1
	return true
}

// weightOf takes off a tenth for each doubling of the usual length.
func weightOf(terms int) uint8 {
	return uint8(fullWeight - 10*min(bits.Len(uint(terms/usualTerms)), 7))
}

// rarity is BM25's inverse document frequency, as a whole number so that ties are exact.
func (x *index) rarity(count int) int {
	return 1 + int(1000*math.Log(1+(float64(len(x.weights)-count)+0.5)/(float64(count)+0.5)))
}

// cursor walks a term's blocks from the newest back.
type cursor struct {
	blocks []block
	rarity int
}

// head returns the number of the newest block that is left, or -1.
func (c *cursor) head() int {
	if len(c.blocks) == 0 {
		return -1
	}
	return c.blocks[len(c.blocks)-1].number
}

// seek returns the mask of a block, and leaves the newer ones behind.
func (c *cursor) seek(number int) uint64 {
	if ahead := c.head() - number; ahead > 0 {
		// At most that many blocks are newer, and for a term that every block has, exactly that many.
		end := max(len(c.blocks)-ahead, 0)
		if c.blocks[end].number <= number {
			end += sort.Search(len(c.blocks)-end, func(i int) bool { return c.blocks[end+i].number > number })
		}
		c.blocks = c.blocks[:end]
	}
	if number < 0 || c.head() != number {
		return 0
	}
	return c.blocks[len(c.blocks)-1].mask
}

func (x *index) cursors(terms []string) []cursor {
	cursors := make([]cursor, len(terms))
	for i, term := range terms {
		if p := x.terms[term]; p != nil {
			cursors[i] = cursor{p.blocks, x.rarity(p.count)}
		} else {
			cursors[i].rarity = x.rarity(1)
		}
	}
	return cursors
}

// common returns the documents of a block that have all the terms.
func common(cursors []cursor, number int) uint64 {
	mask := uint64(math.MaxUint64)
	for i := 0; i < len(cursors) && mask != 0; i++ {
		mask &= cursors[i].seek(number)
	}
	return mask
}

// having yields, newest first, the documents that have all of one or more facets.
func (x *index) having(facets []string) iter.Seq[int] {
	return func(yield func(int) bool) {
		cursors := x.cursors(facets)
		for _, b := range slices.Backward(cursors[0].blocks) {
			for mask := common(cursors, b.number); mask != 0; mask &^= 1 << newest(mask) {
				if !yield(b.number*blockSize + newest(mask)) {
					return
				}
			}
		}
	}
}

func newest(mask uint64) int { return bits.Len64(mask) - 1 }

type hit struct {
	document, points int
	// score is the share of the query that the document matches, rare terms counting for more.
	score float64
}

// search returns the best documents that have some of the terms and all the facets, and that keep accepts.
func (x *index) search(terms, facets []string, limit int, keep func(document int) bool) []hit {
	wanted, required, possible := x.cursors(terms), x.cursors(facets), 0
	for _, c := range wanted {
		possible += c.rarity * fullWeight
	}
	wanted = slices.DeleteFunc(wanted, func(c cursor) bool { return c.blocks == nil })
	slices.SortFunc(wanted, func(a, b cursor) int { return b.rarity - a.rarity })
	s := search{index: x, limit: limit, keep: keep, wanted: wanted, masks: make([]uint64, len(wanted))}
	for i := range wanted {
		s.total += wanted[i].rarity
	}
	for s.number = len(x.heaviest); s.nextBlock(); {
		if reach := s.readBlock(); reach > s.floor {
			s.split(common(required, s.number), 0, reach)
		}
	}
	for i := range s.hits {
		s.hits[i].score = math.Round(1e4*float64(s.hits[i].points)/float64(possible)) / 1e4
	}
	return s.hits
}

type search struct {
	*index
	limit  int
	keep   func(int) bool
	wanted []cursor // the rarest first
	total  int      // the sum of their rarities
	hits   []hit    // the best first
	// bar is the points of the last hit, once there are enough of them.
	bar int

	// Of the block in hand: its number, each term's mask, and the rarities that a document must exceed.
	number int
	masks  []uint64
	floor  int
}

// nextBlock goes back to the next block with a term so rare that no document can pass the bar without one like it.
func (s *search) nextBlock() bool {
	next := -1
	for i, rest := 0, s.total; rest*fullWeight > s.bar; i++ {
		s.wanted[i].seek(s.number - 1)
		next, rest = max(next, s.wanted[i].head()), rest-s.wanted[i].rarity
	}
	s.number = next
	return next >= 0
}

// readBlock returns the sum of the rarities of the block's terms. It stops once that cannot exceed the floor.
func (s *search) readBlock() (reach int) {
	reach, s.floor = s.total, s.bar/int(s.heaviest[s.number])
	for i := 0; i < len(s.wanted) && reach > s.floor; i++ {
		s.masks[i] = s.wanted[i].seek(s.number)
		if s.masks[i] == 0 {
			reach -= s.wanted[i].rarity
		}
	}
	return reach
}

// split divides some documents by whether they have each term from the i-th on.
// They can reach at most the given sum of rarities.
func (s *search) split(documents uint64, i, reach int) {
	for ; i < len(s.masks) && documents != 0; i++ {
		if s.masks[i] == 0 {
			continue
		}
		if without, left := documents&^s.masks[i], reach-s.wanted[i].rarity; without != 0 && left > s.floor {
			s.split(without, i+1, left)
		}
		documents &= s.masks[i]
	}
	for ; documents != 0; documents &^= 1 << newest(documents) {
		document := s.number*blockSize + newest(documents)
		s.offer(hit{document: document, points: reach * int(s.weights[document])})
	}
}

func (s *search) offer(h hit) {
	place := len(s.hits)
	for place > 0 && (s.hits[place-1].points < h.points || s.hits[place-1].points == h.points && s.hits[place-1].document < h.document) {
		place--
	}
	if place == s.limit || !s.keep(h.document) {
		return
	}
	s.hits = slices.Insert(s.hits[:min(len(s.hits), s.limit-1)], place, h)
	if len(s.hits) == s.limit {
		s.bar = s.hits[s.limit-1].points
	}
}
