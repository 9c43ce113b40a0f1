// Package bitmap is a compressed set of 32-bit ids, with set algebra, the
// Roaring portable format and the flat view that Redis has of a string.
//
// Ids that share their high 16 bits, the key, live in one container, which has
// one of three forms:
//
//	array   1 to 4,096 ascending values
//	bitset  65,536 bits, more than 4,096 of them set, in one 8,192-byte allocation
//	runs    ascending (first, last) pairs with gaps between them, kept only while
//	        they are smaller than either other form
//
// No container is empty, and no two bitmaps share memory. Methods that read
// never write, so any number of readers may use a bitmap at once; a writer
// needs it to itself.
//
// Ranges are half-open, [from, to), and end at 2³² at the latest.
package bitmap

import "unsafe"

const (
	idLimit       = 1 << 32
	containerSpan = 1 << 16 // ids in a container, and containers in a bitmap
	lastValue     = containerSpan - 1
)

// Bitmap is a set of ids. The zero value is empty and ready to use. Copy one
// with Clone, not by assignment.
type Bitmap struct {
	directory  []entry     // ascending by key
	containers []container // in any order
	count      uint64
	held       int // bytes of the containers' data
}

// Of returns a bitmap of the given ids, which may come in any order and repeat.
func Of(ids ...uint32) *Bitmap {
	b := new(Bitmap)
	for _, id := range ids {
		b.Set(id)
	}
	return b
}

// Set adds id and reports whether it was absent.
func (b *Bitmap) Set(id uint32) bool {
	key, value := uint16(id>>16), uint16(id)
	i, found := b.find(key)
	if !found {
		b.stage(key, newArray([]uint16{value}))
		b.indexStaged()
		return true
	}
	c := b.at(i)
	before := c.heapSize()
	if !c.add(value) {
		return false
	}
	b.count++
	b.held += c.heapSize() - before
	return true
}

// Clear removes id and reports whether it was present.
func (b *Bitmap) Clear(id uint32) bool {
	i, found := b.find(uint16(id >> 16))
	if !found {
		return false
	}
	c := b.at(i)
	before := c.heapSize()
	if !c.remove(uint16(id)) {
		return false
	}
	b.count--
	b.held += c.heapSize() - before
	if c.count == 0 {
		b.dropEmpty(i, i+1)
	}
	return true
}

// Get reports whether id is present.
func (b *Bitmap) Get(id uint32) bool {
	i, found := b.find(uint16(id >> 16))
	return found && b.at(i).contains(uint16(id))
}

// Count returns the number of ids, in constant time.
func (b *Bitmap) Count() uint64 { return b.count }

// Max returns the largest id, or false if there is none.
func (b *Bitmap) Max() (uint32, bool) {
	if b.count == 0 {
		return 0, false
	}
	c := b.at(len(b.directory) - 1)
	return c.base() | uint32(c.max()), true
}

// Clone returns a copy.
func (b *Bitmap) Clone() *Bitmap { return b.Slice(0, idLimit) }

// Compact stores ids as runs wherever that is smaller, and gives back spare capacity.
func (b *Bitmap) Compact() {
	for i := range b.containers {
		c := &b.containers[i]
		b.uncount(c)
		c.preferRuns()
		c.trim()
		b.recount(c)
	}
	if len(b.containers) < cap(b.containers) {
		b.reserve(len(b.containers))
	}
}

// MemorySize returns the bytes of heap that the bitmap holds, in constant time.
func (b *Bitmap) MemorySize() int {
	return int(unsafe.Sizeof(*b)) + b.held +
		cap(b.directory)*int(unsafe.Sizeof(entry{})) +
		cap(b.containers)*int(unsafe.Sizeof(container{}))
}
