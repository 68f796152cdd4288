package testkit

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"
)

// Must returns the value of a step that a test only needs done, and panics on its error.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check is [Must] for a step without a value.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Eventually waits for something that the product promises to do unaided.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Holds checks that a text has some parts.
func Holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%.4000s", part, text)
		}
	}
}

// Buffer is text that one goroutine may read while others write.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
