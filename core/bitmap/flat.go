package bitmap

import (
	"encoding/binary"
	"math/bits"
)

const (
	flatLimit = idLimit / 8

	// shortWrite is the most bytes that are written by changing single ids, and
	// so without visiting the rest of the container. BITFIELD needs nine.
	shortWrite = 16
)

// ReadBytes fills dst with the bitmap as Redis would hold it in a string,
// starting offset bytes in. Id 0 is bit 0x80 of byte 0. Bytes past the last id
// are zero.
func (b *Bitmap) ReadBytes(dst []byte, offset uint64) {
	for len(dst) > 0 && offset < flatLimit {
		start := int(offset % bitsetBytes)
		part := dst[:min(len(dst), bitsetBytes-start)]
		if i, found := b.find(uint16(offset / bitsetBytes)); found {
			b.at(i).readBytes(part, start)
		} else {
			clear(part)
		}
		dst, offset = dst[len(part):], offset+uint64(len(part))
	}
	clear(dst)
}

// WriteBytes replaces the bits that ReadBytes would read with those of src. Bits
// past id 2³²-1 are ignored.
func (b *Bitmap) WriteBytes(src []byte, offset uint64) {
	var e edit
	for len(src) > 0 && offset < flatLimit {
		key, start := uint16(offset/bitsetBytes), int(offset%bitsetBytes)
		part := src[:min(len(src), bitsetBytes-start)]
		if i, found := b.find(key); found {
			c := b.at(i)
			b.uncount(c)
			e.writeBytes(c, part, start)
			e.changed(b, c)
		} else {
			var c container
			e.writeBytes(&c, part, start)
			b.stage(key, c)
		}
		src, offset = src[len(part):], offset+uint64(len(part))
	}
	e.finish(b)
}

func (c *container) readBytes(dst []byte, start int) {
	if c.form == bitsetForm {
		c.bitset().readBytes(dst, start)
		return
	}
	clear(dst)
	values, from, span := c.values(), start*8, len(dst)*8
	i := search(values, from)
	if c.form == arrayForm {
		for _, v := range values[i:] {
			bit := int(v) - from
			if bit >= span {
				break
			}
			dst[bit>>3] |= 0x80 >> (bit & 7)
		}
		return
	}
	for i |= 1; i < len(values) && int(values[i-1])-from < span; i += 2 {
		fillBits(dst, max(int(values[i-1])-from, 0), min(int(values[i])-from, span-1))
	}
}

// fillBits sets the bits from first to last, both included.
func fillBits(dst []byte, first, last int) {
	head, tail := byte(0xff)>>(first&7), byte(0xff)<<(7-last&7)
	dst = dst[first>>3 : last>>3+1]
	if len(dst) == 1 {
		dst[0] |= head & tail
		return
	}
	dst[0] |= head
	dst[len(dst)-1] |= tail
	middle := dst[1 : len(dst)-1]
	for ; len(middle) >= 8; middle = middle[8:] {
		binary.LittleEndian.PutUint64(middle, allOnes)
	}
	for i := range middle {
		middle[i] = 0xff
	}
}

func (w *workspace) writeBytes(c *container, src []byte, start int) {
	if len(src) <= shortWrite {
		c.writeShort(src, start)
		return
	}
	var s *bitset
	if c.form == bitsetForm {
		s = c.bitset()
	} else {
		s = w.load(c)
	}
	s.writeBytes(src, start)
	count := s.count()
	switch runs := s.toRuns(count); {
	case runs != nil:
		c.become(adopt(runForm, runs, count))
	case c.form == bitsetForm:
		c.become(fromBitset(s, count))
	default:
		c.become(w.claim(count))
	}
}

func (c *container) writeShort(src []byte, start int) {
	if c.form == bitsetForm {
		s, from, to := c.bitset(), start*8, (start+len(src))*8
		outside := int(c.count) - s.countRange(from, to)
		s.writeBytes(src, start)
		c.become(fromBitset(s, outside+s.countRange(from, to)))
		return
	}
	var old [shortWrite]byte
	c.readBytes(old[:len(src)], start)
	for i, octet := range src {
		for changed := octet ^ old[i]; changed != 0; changed &= changed - 1 {
			bit := bits.TrailingZeros8(changed)
			if v := uint16((start+i)*8 + 7 - bit); octet>>bit&1 != 0 {
				c.add(v)
			} else {
				c.remove(v)
			}
		}
	}
	// An array about to become a bitset may be a stretch of ones, written piecemeal.
	if c.form == bitsetForm {
		c.preferRuns()
	}
}

// mirror reverses the bits of each byte: Redis counts them from the top.
func mirror(x uint64) uint64 {
	const ones, pairs, nibbles = 0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f
	x = x>>1&ones | x&ones<<1
	x = x>>2&pairs | x&pairs<<2
	return x>>4&nibbles | x&nibbles<<4
}

func (s *bitset) readBytes(dst []byte, at int) {
	for len(dst) > 0 {
		for ; at&7 == 0 && len(dst) >= 8; dst, at = dst[8:], at+8 {
			binary.LittleEndian.PutUint64(dst, mirror(s[at>>3]))
		}
		if len(dst) > 0 {
			dst[0] = bits.Reverse8(byte(s[at>>3] >> (at & 7 * 8)))
			dst, at = dst[1:], at+1
		}
	}
}

func (s *bitset) writeBytes(src []byte, at int) {
	for len(src) > 0 {
		for ; at&7 == 0 && len(src) >= 8; src, at = src[8:], at+8 {
			s[at>>3] = mirror(binary.LittleEndian.Uint64(src))
		}
		if len(src) > 0 {
			shift := at & 7 * 8
			s[at>>3] = s[at>>3]&^(0xff<<shift) | uint64(bits.Reverse8(src[0]))<<shift
			src, at = src[1:], at+1
		}
	}
}
