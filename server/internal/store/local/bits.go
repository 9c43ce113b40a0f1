package local

import (
	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// A bitmap of up to this many encoded bytes lives in the table, and is parsed for each operation.
const maxSmallBits = 1024

// bitString is a bitmap with the length in bytes that it has as a Redis string.
type bitString struct {
	bits   *bitmap.Bitmap
	length uint64
}

func bitStringOf(text []byte) bitString {
	b := bitString{new(bitmap.Bitmap), uint64(len(text))}
	b.bits.WriteBytes(text, 0)
	return b
}

// cover makes the string long enough to hold some bits.
func (b *bitString) cover(bits *bitmap.Bitmap) {
	if highest, ok := bits.Max(); ok {
		b.length = max(b.length, uint64(highest)/8+1)
	}
}

func (b bitString) appendTo(dst []byte) []byte {
	return b.bits.AppendPortable(appendNumber(dst, b.length))
}

func parseBitString(data []byte) (b bitString, err error) {
	if b.length, data, err = cutNumber(data); err == nil {
		b.bits, err = bitmap.ParsePortable(data)
	}
	if err != nil {
		return bitString{}, disk.ErrDamaged
	}
	return b, nil
}

// value chooses the form in which to keep b, and takes ownership of b.
func (b bitString) value(deadline int64) value {
	if b.bits.PortableSize() > maxSmallBits {
		return value{kind: kindLargeBits, deadline: deadline, large: &largeBits{bitString: b}}
	}
	return value{kind: kindBits, deadline: deadline, data: b.appendTo(nil)}
}

// bitString reads a missing key, text or a bitmap. A large bitmap is borrowed, and the rest are copied.
func (v *value) bitString() bitString {
	switch v.kind {
	case kindLargeBits:
		return v.large.bitString
	case kindBits:
		b, err := parseBitString(v.data)
		if err != nil {
			panic("local: the table holds a bitmap that does not parse")
		}
		return b
	}
	return bitStringOf(v.data)
}

// storeBits stores the changed result of c.bitString.
func (tx *Tx) storeBits(c *cell, b bitString) {
	if c.large == nil {
		tx.update(c, b.value(c.deadline))
		return
	}
	c.large.length = b.length
	tx.update(c, c.value)
}

// changeBits sets or clears bits of a key that is not a sketch. As in Redis, either grows it.
func (tx *Tx) changeBits(c *cell, bits *bitmap.Bitmap, on bool) (flipped uint64) {
	b, effect := c.bitString(), effectClearBits
	if on {
		flipped, effect = b.bits.Merge(bits), effectSetBits
	} else {
		flipped = b.bits.Remove(bits)
	}
	oldLength := b.length
	b.cover(bits)
	if flipped == 0 && b.length == oldLength && c.exists() {
		return 0
	}
	if c.large != nil {
		for chunk := range chunksOf(bits) {
			c.large.markDirty(chunk<<chunkShift, chunk<<chunkShift)
		}
	}
	tx.storeBits(c, b)
	tx.record(effect, c, bits.AppendPortable)
	return flipped
}
