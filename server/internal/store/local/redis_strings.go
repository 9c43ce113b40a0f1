package local

import (
	"bytes"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
)

// MaxLength is the most bytes in a string: enough for every 32-bit offset.
const MaxLength = 512 << 20

// String is a value as the bytes that Redis would hold, without building them. It is borrowed, and valid
// until its key is next changed or the transaction ends. The zero value is empty.
type String struct {
	text []byte
	// bits stands in for text if it is set.
	bits   *bitmap.Bitmap
	length uint64
}

// Len returns the number of bytes.
func (s String) Len() uint64 { return s.length }

// AppendTo appends the bytes in [from, to). Those past the end are zero.
func (s String) AppendTo(dst []byte, from, to uint64) []byte {
	dst = append(dst, make([]byte, to-from)...)
	if added := dst[uint64(len(dst))-(to-from):]; s.bits != nil {
		s.bits.ReadBytes(added, from)
	} else if from < s.length {
		copy(added, s.text[from:])
	}
	return dst
}

// Bit reads one bit.
func (s String) Bit(id uint32) bool {
	if s.bits != nil {
		return s.bits.Get(id)
	}
	return uint64(id/8) < s.length && s.text[id/8]&(0x80>>(id%8)) != 0
}

// Bits returns the set bits, which the caller must not change.
func (s String) Bits() *bitmap.Bitmap {
	if s.bits != nil {
		return s.bits
	}
	return bitStringOf(s.text).bits
}

func (c *cell) string() String {
	if c.isBits() {
		b := c.bitString()
		return String{bits: b.bits, length: b.length}
	}
	text := c.data
	if c.isSketch() {
		text = c.sketchText()
	}
	return String{text: text, length: uint64(len(text))}
}

// Get returns a key's value, borrowed.
func (tx *Tx) Get(key string) (value String, exists bool) {
	var c cell
	tx.open(&c, public, key, toRead)
	return c.string(), c.exists()
}

// Set replaces a key's value and deadline.
func (tx *Tx) Set(key string, text []byte, deadline int64) {
	var c cell
	tx.open(&c, public, key, toReplace)
	if tx.expired(deadline) {
		tx.remove(&c)
	} else if len(text) > maxTextSize {
		tx.replace(&c, bitStringOf(text).value(deadline))
	} else if data, ok := copiedSketch(text); ok {
		tx.replace(&c, value{kind: kindCopied, deadline: deadline, data: data})
	} else {
		tx.replace(&c, value{kind: kindText, deadline: deadline, data: text})
	}
}

// SetBitmap replaces a key with a string of some length that has no deadline. It takes ownership of bits.
func (tx *Tx) SetBitmap(key string, bits *bitmap.Bitmap, length uint64) {
	var c cell
	tx.open(&c, public, key, toReplace)
	tx.replace(&c, bitString{bits, length}.value(0))
}

// SetBit sets or clears a bit, and returns what it was.
func (tx *Tx) SetBit(key string, id uint32, on bool) (previous bool) {
	var c cell
	tx.openAsString(&c, key)
	return (tx.changeBits(&c, bitmap.Of(id), on) == 0) == on
}

// Write puts data at an offset, padding the string with zeros up to there. The end must not pass MaxLength.
func (tx *Tx) Write(key string, offset uint64, data []byte) {
	var c cell
	tx.openAsString(&c, key)
	tx.write(&c, offset, data)
}

// Increment adds to a string that holds an integer. It fails with ErrNotInteger or ErrOverflow.
func (tx *Tx) Increment(key string, amount int64) (int64, error) {
	var c cell
	tx.open(&c, public, key, toWrite)
	if c.kind == kindBits {
		s := c.string()
		c.kind, c.data = kindText, s.AppendTo(nil, 0, min(s.length, uint64(maxIntegerSize)+1))
	}
	return tx.increment(&c, amount)
}

// openAsString opens a key to change some of its bytes, which turns a sketch into text.
func (tx *Tx) openAsString(c *cell, key string) {
	tx.open(c, public, key, toWrite)
	if c.isSketch() {
		tx.replace(c, value{kind: kindText, deadline: c.deadline, data: c.sketchText()})
	}
}

// write is Write for a cell that is not a sketch.
func (tx *Tx) write(c *cell, offset uint64, data []byte) {
	old, end := c.string(), offset+uint64(len(data))
	if c.exists() && end <= old.length && len(data) <= maxTextSize && bytes.Equal(old.AppendTo(nil, offset, end), data) {
		return
	}
	if c.isBits() || end > maxTextSize || !c.exists() && offset > 0 {
		b := bitString{old.Bits(), max(old.length, end)}
		b.bits.WriteBytes(data, offset)
		if c.large != nil && len(data) > 0 {
			c.large.markDirty(uint32(offset*8), uint32(end*8-1))
		}
		tx.storeBits(c, b)
	} else {
		text := slices.Concat(old.text, make([]byte, max(end, old.length)-old.length))
		copy(text[offset:], data)
		tx.update(c, value{kind: kindText, deadline: c.deadline, data: text})
	}
	tx.record(effectWrite, c, func(dst []byte) []byte { return append(appendNumber(dst, offset), data...) })
}
