package bitmap

// searchRatio is how many times longer the other side must be before looking
// each value up beats walking both: a binary search costs about that many steps.
const searchRatio = 64

// search returns how many of the ascending values are less than v.
func search(values []uint16, v int) int {
	if len(values) == 0 {
		return 0
	}
	lo := 0
	for n := len(values); n > 1; {
		half := n >> 1
		lo += half & ((int(values[lo+half]) - v) >> 31)
		n -= half
	}
	return lo + btoi(int(values[lo]) < v)
}

// skip returns the first position from i on whose value is at least v. It
// suits a v that is probably near.
func skip(values []uint16, i, v int) int {
	for i+8 < len(values) && int(values[i+8]) < v {
		i += 8
	}
	for i < len(values) && int(values[i]) < v {
		i++
	}
	return i
}

// mergeArrays writes the union of a and b to out, or with opXor their symmetric
// difference, and returns its length. out has room for both.
func mergeArrays(op operation, out, a, b []uint16) int {
	keepShared := btoi(op.keeps(inBoth))
	i, j, n := 0, 0, 0
	for uint(i) < uint(len(a)) && uint(j) < uint(len(b)) {
		x, y := int(a[i]), int(b[j])
		// Sign bits, because waiting for each step's positions is all this loop does.
		i += int(uint32(x+^y) >> 31)
		j += int(uint32(y+^x) >> 31)
		out[n] = uint16(min(x, y))
		n += btoi(x != y) | keepShared
	}
	n += copy(out[n:], a[i:])
	return n + copy(out[n:], b[j:])
}

// countSharedByMerge returns how many values are in both a and b.
func countSharedByMerge(a, b []uint16) int {
	n := 0
	for i, j := 0, 0; i < len(a) && j < len(b); {
		x, y := a[i], b[j]
		n += btoi(x == y)
		i += btoi(x <= y)
		j += btoi(y <= x)
	}
	return n
}

// countSharedGo is countSharedByMerge without a chain of dependent loads, at
// the price of clearing a bitset, which short arrays do not repay.
func countSharedGo(a, b []uint16) int {
	if len(a)+len(b) < 64 {
		return countSharedByMerge(a, b)
	}
	var marks bitset
	marks.setValues(a)
	return marks.countValues(b)
}

// countIn returns how many of the ascending values c contains.
func countIn(values []uint16, c *container) int {
	other, n := c.values(), 0
	switch {
	case c.form == bitsetForm:
		return c.bitset().countValues(values)
	case len(values)*searchRatio < len(other):
		for _, v := range values {
			n += btoi(c.contains(v))
		}
	case c.form == arrayForm:
		return countShared(values, other)
	default:
		for r, i := 0, 0; r < len(other) && i < len(values); r += 2 {
			first := skip(values, i, int(other[r]))
			i = skip(values, first, int(other[r+1])+1)
			n += i - first
		}
	}
	return n
}

// sift writes to out those values that c contains or, if inside is false, those
// it lacks, and returns how many. out is as long as values.
func sift(out, values []uint16, c *container, inside bool) int {
	other, n := c.values(), 0
	switch {
	case c.form == bitsetForm:
		return c.bitset().sift(out, values, inside)
	case len(values)*searchRatio < len(other):
		for _, v := range values {
			out[n] = v
			n += btoi(c.contains(v) == inside)
		}
	case c.form == arrayForm:
		return siftByArray(out, values, other, inside)
	default:
		i := 0
		for r := 0; r < len(other) && i < len(values); r += 2 {
			first := skip(values, i, int(other[r]))
			end := skip(values, first, int(other[r+1])+1)
			if inside {
				n += copy(out[n:], values[first:end])
			} else {
				n += copy(out[n:], values[i:first])
			}
			i = end
		}
		if !inside {
			n += copy(out[n:], values[i:])
		}
	}
	return n
}

func siftByArray(out, values, other []uint16, inside bool) int {
	// Short arrays mostly share nothing, and counting is the cheaper way to learn it.
	if len(values)*len(other) < containerSpan && countShared(values, other) == 0 {
		if inside {
			return 0
		}
		return copy(out, values)
	}
	var marks bitset
	marks.setValues(other)
	return marks.sift(out, values, inside)
}
