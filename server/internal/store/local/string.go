package local

import (
	"iter"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

// MaxLength is the most bytes in a string: enough for every 32-bit offset.
const MaxLength = 512 << 20

// String is a value as the bytes that Redis would hold, without building them. It is borrowed, and valid
// until its key is next changed or the transaction ends. The zero value is empty.
type String struct {
	// At most one of text, bits and large is set.
	text   []byte
	bits   *bitmap.Bitmap
	large  *largeBits
	length uint64
	// tx reads large's chunks, and fails if it cannot.
	tx *Tx
}

func (tx *Tx) stringOf(c *cell) String {
	switch {
	case c.large != nil:
		return String{large: c.large, length: c.large.length, tx: tx}
	case c.kind == kindBits:
		b := c.bitString()
		return String{bits: b.bits, length: b.length}
	case c.isSketch():
		text := c.sketchText()
		return String{text: text, length: uint64(len(text))}
	}
	return String{text: c.data, length: uint64(len(c.data))}
}

// Len returns the number of bytes.
func (s String) Len() uint64 { return s.length }

// AppendTo appends the bytes in [from, to). Those past the end are zero.
func (s String) AppendTo(dst []byte, from, to uint64) []byte {
	dst = append(dst, make([]byte, to-from)...)
	switch added := dst[uint64(len(dst))-(to-from):]; {
	case s.large != nil:
		for number, piece := range splitByChunk(added, from) {
			s.chunk(number).ReadBytes(piece.bytes, piece.offset)
		}
	case s.bits != nil:
		s.bits.ReadBytes(added, from)
	case from < s.length:
		copy(added, s.text[from:])
	}
	return dst
}

// Bit reads one bit.
func (s String) Bit(id uint32) bool {
	switch {
	case s.large != nil:
		return s.chunk(id >> chunkShift).Get(id)
	case s.bits != nil:
		return s.bits.Get(id)
	}
	return uint64(id/8) < s.length && s.text[id/8]&(0x80>>(id%8)) != 0
}

// Count returns how many bits in [from, to) are set. For the whole string it reads no chunk.
func (s String) Count(from, to uint64) (count uint64) {
	if s.large == nil {
		return s.smallBits().CountRange(from, to)
	} else if from == 0 && to >= 8*s.length {
		return s.large.count
	}
	for number := from >> chunkShift; from < to && number<<chunkShift < to; number++ {
		if s.large.present.Get(uint32(number)) {
			count += s.chunk(uint32(number)).CountRange(from, to)
		}
	}
	return count
}

// Find returns the first bit in [from, to) that is set or, if on is false, clear.
func (s String) Find(on bool, from, to uint64) (id uint32, found bool) {
	next := (*bitmap.Bitmap).NextClear
	if on {
		next = (*bitmap.Bitmap).NextSet
	}
	if s.large == nil {
		id, found = next(s.smallBits(), from)
		return id, found && uint64(id) < to
	}
	for from < to {
		end := min((from>>chunkShift+1)<<chunkShift, to)
		if id, found = next(s.chunk(uint32(from>>chunkShift)), from); found && uint64(id) < end {
			return id, true
		}
		from = end
	}
	return 0, false
}

// smallBits returns the set bits of a string that is not large.
func (s String) smallBits() *bitmap.Bitmap {
	if s.bits != nil {
		return s.bits
	}
	return bitStringOf(s.text).bits
}

// chunks returns the numbers of the chunks that may hold a bit.
func (s String) chunks() *bitmap.Bitmap {
	if s.large != nil {
		return s.large.present
	}
	return bitmap.Of(slices.Collect(store.ChunksOf(s.smallBits()))...)
}

// chunk lends the bits of one chunk.
func (s String) chunk(number uint32) *bitmap.Bitmap {
	if s.large != nil {
		return s.tx.readChunk(s.large, number)
	}
	return sliceChunk(s.smallBits(), number)
}

// piece is some bytes of a string, and where they start.
type piece struct {
	bytes  []byte
	offset uint64
}

// splitByChunk yields the pieces of some bytes of a string, each with its chunk's number.
func splitByChunk(data []byte, offset uint64) iter.Seq2[uint32, piece] {
	return func(yield func(uint32, piece) bool) {
		for len(data) > 0 {
			size := min(uint64(len(data)), chunkBytes-offset%chunkBytes)
			if !yield(uint32(offset/chunkBytes), piece{data[:size], offset}) {
				return
			}
			data, offset = data[size:], offset+size
		}
	}
}
