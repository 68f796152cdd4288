package origins

import (
	"container/list"
	"sync"
)

// Limits on all of a daemon's memories together. Past them, the trees that were used longest ago forget first.
const (
	MaxTotalBytes = 64 << 20
	MaxTrees      = 20_000
)

// readAtOnceBytes is the size up to which reading a result costs less than handing it to another goroutine.
const readAtOnceBytes = 4 << 10

// Trees holds the memory of each session tree. Its zero value is ready, and it is safe for concurrent use.
type Trees struct {
	mu     sync.Mutex
	byRoot map[string]*tree
	// all and holding are in order of use, the latest first. Those in holding have digests.
	all, holding list.List
	total        int
}

type tree struct {
	root string
	// These belong to Trees.mu.
	inAll, inHolding *list.Element
	size, users      int

	mu     sync.Mutex
	memory *Memory
}

// With gives a function the memory of a tree, after every result that Read was given before.
func (t *Trees) With(root string, use func(*Memory)) {
	held := t.acquire(root)
	defer t.release(held)
	use(held.memory)
}

// Read notes a result, whose bytes must not change afterwards. It reads a large one while the client
// receives it. The tree's memory stays locked meanwhile, so no later call is traced without it.
func (t *Trees) Read(root string, result Result) {
	held := t.acquire(root)
	read := func() {
		defer t.release(held)
		held.memory.Read(result)
	}
	if len(result.JSON) <= readAtOnceBytes {
		read()
		return
	}
	go read()
}

// Size returns the bytes that all the digests take.
func (t *Trees) Size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

func (t *Trees) acquire(root string) *tree {
	t.mu.Lock()
	found := t.byRoot[root]
	if found == nil {
		if t.byRoot == nil {
			t.byRoot = map[string]*tree{}
		}
		found = &tree{root: root, memory: NewMemory()}
		found.inAll = t.all.PushFront(found)
		t.byRoot[root] = found
	}
	t.all.MoveToFront(found.inAll)
	found.users++
	t.mu.Unlock()
	found.mu.Lock()
	return found
}

func (t *Trees) release(held *tree) {
	t.mu.Lock()
	defer t.mu.Unlock()
	size := held.memory.Size()
	held.mu.Unlock()
	t.total += size - held.size
	held.size = size
	held.users--
	if held.inHolding == nil {
		held.inHolding = t.holding.PushFront(held)
	}
	t.holding.MoveToFront(held.inHolding)
	t.shrink()
}

// shrink makes trees forget until the limits hold. A tree in use is left alone: its release comes here again.
func (t *Trees) shrink() {
	for element := t.holding.Back(); element != nil && t.total > MaxTotalBytes; {
		oldest, _ := element.Value.(*tree)
		element = element.Prev()
		if oldest.users == 0 {
			t.forget(oldest)
		}
	}
	for element := t.all.Back(); element != nil && len(t.byRoot) > MaxTrees; {
		oldest, _ := element.Value.(*tree)
		element = element.Prev()
		if oldest.users == 0 {
			t.forget(oldest)
			t.all.Remove(oldest.inAll)
			delete(t.byRoot, oldest.root)
		}
	}
}

func (t *Trees) forget(unused *tree) {
	if unused.inHolding != nil {
		t.holding.Remove(unused.inHolding)
	}
	unused.memory.Forget()
	t.total -= unused.size
	unused.inHolding, unused.size = nil, 0
}
