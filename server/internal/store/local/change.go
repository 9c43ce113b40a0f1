package local

import "sync"

// A change of at least this many bytes is handed to the journal, not copied.
const largeChange = 64 << 10

// change is what a transaction hands to the journal.
type change struct {
	effects []byte
	// keys is how many more keys there are: than before or, if epoch is set, than none.
	keys  int64
	epoch uint32
}

var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// useLargeBuffer gives an empty change a pooled buffer, for effects that are going to be large.
func (c *change) useLargeBuffer() { c.effects = (*largeBuffers.Get().(*[]byte))[:0] }

// reset empties the change for the next transaction.
func (c *change) reset() { *c = change{effects: recycle(c.effects, largeChange)} }

// recycle empties a buffer, and lets go of one that a rare large value has swollen.
func recycle(buffer []byte, limit int) []byte {
	if cap(buffer) > limit {
		return nil
	}
	return buffer[:0]
}
