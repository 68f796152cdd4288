package datalog

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// maxCacheBytes bounds the shapes that one program remembers.
const maxCacheBytes = 32 << 20

// shapeCache maps shapes to answers. Readers take no lock, so cores that decide
// side by side write to no shared memory. It starts over when full: the shapes
// in real use are few and cheap to learn again.
type shapeCache struct {
	buckets [1 << 13]atomic.Pointer[cached]

	mu    sync.Mutex // of writers
	bytes int
}

// cached is immutable.
type cached struct {
	shape  string
	next   *cached
	answer Answer
}

var shapeSeed = maphash.MakeSeed()

func (c *shapeCache) bucket(shape []byte) *atomic.Pointer[cached] {
	return &c.buckets[maphash.Bytes(shapeSeed, shape)%uint64(len(c.buckets))]
}

func (c *shapeCache) get(shape []byte) *Answer {
	for entry := c.bucket(shape).Load(); entry != nil; entry = entry.next {
		if entry.shape == string(shape) {
			return &entry.answer
		}
	}
	return nil
}

// put returns the cache's copy of the answer.
func (c *shapeCache) put(shape []byte, answer *Answer) *Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := len(shape) + answer.size
	c.bytes += size
	if c.bytes > maxCacheBytes {
		for i := range c.buckets {
			c.buckets[i].Store(nil)
		}
		c.bytes = size
	}
	bucket := c.bucket(shape)
	entry := &cached{shape: string(shape), next: bucket.Load(), answer: *answer}
	bucket.Store(entry)
	return &entry.answer
}
