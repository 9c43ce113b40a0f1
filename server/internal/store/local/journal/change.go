package journal

import "sync"

// LargeChange is the size from which Append takes over a change's buffer instead of copying it.
const LargeChange = 64 << 10

// Change is what one transaction appends to the journal.
type Change struct {
	Effects []byte
	// Keys is the change in the number of keys. After a flush, which sets Epoch, it counts from zero.
	Keys  int64
	Epoch uint32
}

var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// UseLargeBuffer gives an empty change a pooled buffer, for effects that are going to be large.
func (c *Change) UseLargeBuffer() { c.Effects = (*largeBuffers.Get().(*[]byte))[:0] }

// Reset empties the change for the next transaction.
func (c *Change) Reset() { *c = Change{Effects: recycle(c.Effects, LargeChange)} }

// recycle empties a buffer for reuse, or drops it if a rare large value has grown it past limit.
func recycle(buffer []byte, limit int) []byte {
	if cap(buffer) > limit {
		return nil
	}
	return buffer[:0]
}
