package bitmap

import (
	"iter"
	"math/bits"
)

// NextSet returns the smallest id that is present and at least from, or false if there is none.
func (b *Bitmap) NextSet(from uint64) (id uint32, ok bool) {
	if from < idLimit {
		b.each(uint32(from), func(first uint32) bool {
			id, ok = first, true
			return false
		})
	}
	return id, ok
}

// NextClear returns the smallest id that is absent and at least from, or false if there is none.
func (b *Bitmap) NextClear(from uint64) (uint32, bool) {
	for from < idLimit {
		i, found := b.find(uint16(from >> 16))
		if !found {
			return uint32(from), true
		}
		c := b.at(i)
		v := c.nextClear(int(from & lastValue))
		if from = uint64(c.base()) + uint64(v); v < containerSpan {
			return uint32(from), true
		}
	}
	return 0, false
}

// nextClear returns the first absent value from v on, or containerSpan.
func (c *container) nextClear(v int) int {
	if c.form == bitsetForm {
		return c.bitset().nextClear(v)
	}
	values := c.values()
	i := search(values, v)
	if c.form == runForm {
		if i < len(values) && int(values[i&^1]) <= v {
			return int(values[i|1]) + 1
		}
		return v
	}
	for ; i < len(values) && int(values[i]) == v; i++ {
		v++
	}
	return v
}

// All yields every id in ascending order. The bitmap must not change meanwhile.
func (b *Bitmap) All() iter.Seq[uint32] { return b.From(0) }

// From yields the ids that are at least id, in ascending order. The bitmap must
// not change meanwhile.
func (b *Bitmap) From(id uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) { b.each(id, yield) }
}

func (b *Bitmap) each(from uint32, yield func(uint32) bool) {
	for i, _ := b.find(uint16(from >> 16)); i < len(b.directory); i++ {
		c := b.at(i)
		if !c.each(int(max(from, c.base())&lastValue), yield) {
			return
		}
	}
}

// each yields the ids whose value is at least from, and reports whether to go on.
func (c *container) each(from int, yield func(uint32) bool) bool {
	base, values := c.base(), c.values()
	switch c.form {
	case arrayForm:
		for _, v := range values[search(values, from):] {
			if !yield(base | uint32(v)) {
				return false
			}
		}
	case runForm:
		for i := search(values, from) | 1; i < len(values); i += 2 {
			for v := max(from, int(values[i-1])); v <= int(values[i]); v++ {
				if !yield(base | uint32(v)) {
					return false
				}
			}
		}
	default:
		s, mask := c.bitset(), allOnes<<(from&63)
		for i := from >> 6; i < bitsetWords; i++ {
			for word := s[i] & mask; word != 0; word &= word - 1 {
				if !yield(base | uint32(i*64+bits.TrailingZeros64(word))) {
					return false
				}
			}
			mask = allOnes
		}
	}
	return true
}
