package journal

import "sync"

// A change of at least this many bytes is handed to the journal, not copied.
const LargeChange = 64 << 10

// Change is what a transaction hands to the journal.
type Change struct {
	Effects []byte
	// Keys is how many more keys there are: than before or, if epoch is set, than none.
	Keys  int64
	Epoch uint32
}

var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// UseLargeBuffer gives an empty change a pooled buffer, for effects that are going to be large.
func (c *Change) UseLargeBuffer() { c.Effects = (*largeBuffers.Get().(*[]byte))[:0] }

// Reset empties the change for the next transaction.
func (c *Change) Reset() { *c = Change{Effects: recycle(c.Effects, LargeChange)} }

// recycle empties a buffer, and lets go of one that a rare large value has swollen.
func recycle(buffer []byte, limit int) []byte {
	if cap(buffer) > limit {
		return nil
	}
	return buffer[:0]
}
