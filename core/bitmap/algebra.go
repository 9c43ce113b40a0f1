package bitmap

// And returns the ids in both a and b.
func And(a, b *Bitmap) *Bitmap { return combine(opAnd, a, b) }

// Or returns the ids in a, b or both.
func Or(a, b *Bitmap) *Bitmap { return combine(opOr, a, b) }

// Xor returns the ids in exactly one of a and b.
func Xor(a, b *Bitmap) *Bitmap { return combine(opXor, a, b) }

// AndNot returns the ids in a that are not in b.
func AndNot(a, b *Bitmap) *Bitmap { return combine(opAndNot, a, b) }

func combine(op operation, a, b *Bitmap) *Bitmap {
	left, right := len(a.directory), len(b.directory)
	keepLeft, keepRight := op.keeps(onlyLeft), op.keeps(onlyRight)
	out := withRoom(max(left*btoi(keepLeft), right*btoi(keepRight)))
	var w workspace
	for i, j := 0, 0; i < left && (keepLeft || j < right) || j < right && keepRight; {
		switch x, y := a.keyAt(i), b.keyAt(j); {
		case x == y:
			out.stage(uint16(x), w.combine(op, a.at(i), b.at(j)))
			i++
			j++
		case x < y:
			if keepLeft {
				out.stage(uint16(x), a.at(i).clone())
			}
			i++
		default:
			if keepRight {
				out.stage(uint16(y), b.at(j).clone())
			}
			j++
		}
	}
	out.indexStaged()
	out.shrink()
	return out
}

// keyAt returns the i-th smallest key or, past the end, more than any key.
func (b *Bitmap) keyAt(i int) int {
	if i >= len(b.directory) {
		return containerSpan
	}
	return int(b.directory[i].key)
}

// AndCount returns And(a, b).Count() without allocating.
func AndCount(a, b *Bitmap) uint64 {
	var n uint64
	for i, j := 0, 0; i < len(a.directory) && j < len(b.directory); {
		x, y := a.directory[i].key, b.directory[j].key
		if x == y {
			n += uint64(countBoth(a.at(i), b.at(j)))
		}
		i += btoi(x <= y)
		j += btoi(y <= x)
	}
	return n
}

// OrCount returns Or(a, b).Count() without allocating.
func OrCount(a, b *Bitmap) uint64 { return a.count + b.count - AndCount(a, b) }

// XorCount returns Xor(a, b).Count() without allocating.
func XorCount(a, b *Bitmap) uint64 { return a.count + b.count - 2*AndCount(a, b) }

// AndNotCount returns AndNot(a, b).Count() without allocating.
func AndNotCount(a, b *Bitmap) uint64 { return a.count - AndCount(a, b) }

// Merge adds the ids of other and returns how many were new. Its cost follows
// the size of other, not of b.
func (b *Bitmap) Merge(other *Bitmap) (added uint64) {
	before := b.count
	if other != b {
		b.applyBitmap(opOr, other)
	}
	return b.count - before
}

// Remove takes out the ids of other and returns how many were present. Its cost
// follows the size of other, not of b.
func (b *Bitmap) Remove(other *Bitmap) (removed uint64) {
	before := b.count
	if other == b {
		b.ClearRange(0, idLimit)
	} else {
		b.applyBitmap(opAndNot, other)
	}
	return before - b.count
}

func (b *Bitmap) applyBitmap(op operation, other *Bitmap) {
	var e edit
	for i := range other.directory {
		e.apply(b, op, other.at(i))
	}
	e.finish(b)
}
