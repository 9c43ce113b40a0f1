package bitmap

import "math/bits"

const (
	bitsetWords = containerSpan / 64
	allOnes     = ^uint64(0)
)

// A bitset holds value v at bit v%64 of word v/64.
type bitset [bitsetWords]uint64

func (s *bitset) bit(v uint16) int { return int(s[v>>6] >> (v & 63) & 1) }

// clone appends because that, unlike new, does not zero the memory first.
//
//go:noinline
func (s *bitset) clone() *bitset { return (*bitset)(append([]uint64(nil), s[:]...)) }

func (s *bitset) count() int { return countAnd(s, s) }

func (s *bitset) setValues(values []uint16) {
	for _, v := range values {
		s[v>>6] |= 1 << (v & 63)
	}
}

func (s *bitset) setRuns(runs []uint16) {
	for i := 1; i < len(runs); i += 2 {
		s.applyRange(opOr, int(runs[i-1]), int(runs[i])+1)
	}
}

// countValues returns how many of the values are set.
func (s *bitset) countValues(values []uint16) int {
	n := 0
	for _, v := range values {
		n += s.bit(v)
	}
	return n
}

// sift writes to out the values that are set or, if inside is false, those that
// are not, and returns how many.
func (s *bitset) sift(out, values []uint16, inside bool) int {
	n, invert := 0, btoi(!inside)
	for _, v := range values {
		out[n] = v
		n += s.bit(v) ^ invert
	}
	return n
}

// rangeWords returns the first and last word of a range that is not empty, and
// the bits that it covers in each.
func rangeWords(from, to int) (first, last int, head, tail uint64) {
	return from >> 6, (to - 1) >> 6, allOnes << (from & 63), allOnes >> (-to & 63)
}

func (s *bitset) countRange(from, to int) int {
	first, last, head, tail := rangeWords(from, to)
	n := 0
	for _, word := range s[first:last] {
		n += bits.OnesCount64(word & head)
		head = allOnes
	}
	return n + bits.OnesCount64(s[last]&head&tail)
}

// masks describe every operation but opAnd as a change to the bits m of a word:
// word&^(m&wipe) ^ (m&toggle).
func (op operation) masks() (wipe, toggle uint64) {
	return -uint64(btoi(op != opXor)), -uint64(btoi(op != opAndNot))
}

// applyRange sets, flips or clears [from, to).
func (s *bitset) applyRange(op operation, from, to int) {
	wipe, toggle := op.masks()
	first, last, m, tail := rangeWords(from, to)
	for i := first; i < last; i++ {
		s[i] = s[i]&^(m&wipe) ^ m&toggle
		m = allOnes
	}
	m &= tail
	s[last] = s[last]&^(m&wipe) ^ m&toggle
}

// apply combines s, which has count bits set, with c, and returns the new count.
// opAnd needs c to be a bitset.
func (s *bitset) apply(op operation, count int, c *container) int {
	if c.form == bitsetForm {
		return combineBitsets(op, s, s, c.bitset())
	}
	values, shared := c.values(), 0
	if c.form == arrayForm {
		wipe, toggle := op.masks()
		for _, v := range values {
			word, m := s[v>>6], uint64(1)<<(v&63)
			shared += btoi(word&m != 0)
			s[v>>6] = word&^(m&wipe) ^ m&toggle
		}
		return op.count(count, int(c.count), shared)
	}
	// Past a few runs, one pass over the whole is quicker than counting under each.
	few := len(values) <= 8 && c.count < arrayLimit
	for i := 1; i < len(values); i += 2 {
		from, to := int(values[i-1]), int(values[i])+1
		if few {
			shared += s.countRange(from, to)
		}
		s.applyRange(op, from, to)
	}
	if few {
		return op.count(count, int(c.count), shared)
	}
	return s.count()
}

// extractGo fills out with the values of the bits set from word first on, of
// which there must be exactly len(out).
func extractGo(out []uint16, s *bitset, first int) {
	for i, n := first, 0; n < len(out); i++ {
		for word := s[i]; word != 0; word &= word - 1 {
			out[n] = uint16(i*64 + bits.TrailingZeros64(word))
			n++
		}
	}
}

// toRuns returns the count set bits as runs, or nil if runs would not pay.
func (s *bitset) toRuns(count int) []uint16 {
	n, carry := 0, uint64(0)
	for _, word := range s {
		n += bits.OnesCount64(word &^ (word<<1 | carry))
		carry = word >> 63
		if !runsPay(n, count) {
			return nil
		}
	}
	runs := allocate(2 * n)
	runs[2*n-1] = lastValue // stands if the last run has no edge to end it
	n, carry = 0, 0
	for i, word := range s {
		for edges := word ^ (word<<1 | carry); edges != 0; edges &= edges - 1 {
			runs[n] = uint16(i*64 + bits.TrailingZeros64(edges) - n&1)
			n++
		}
		carry = word >> 63
	}
	return runs
}

// nextClear returns the first clear value from v on, or containerSpan.
func (s *bitset) nextClear(v int) int {
	mask := allOnes << (v & 63)
	for i := v >> 6; i < bitsetWords; i++ {
		if word := mask &^ s[i]; word != 0 {
			return i*64 + bits.TrailingZeros64(word)
		}
		mask = allOnes
	}
	return containerSpan
}

// combineBitsetsGo stores a op b in out, which may be either, and returns its count.
func combineBitsetsGo(op operation, out, a, b *bitset) int {
	left, right, both := -uint64(op>>1&1), -uint64(op>>2&1), -uint64(op>>3&1)
	both ^= left ^ right
	n := 0
	for i := range out {
		x, y := a[i], b[i]
		word := x&(left^y&both) ^ y&right
		out[i] = word
		n += bits.OnesCount64(word)
	}
	return n
}

// countAndGo returns how many bits are set in both. The counts of the other
// operations follow from it.
func countAndGo(a, b *bitset) int {
	n := 0
	for i := range a {
		n += bits.OnesCount64(a[i] & b[i])
	}
	return n
}
