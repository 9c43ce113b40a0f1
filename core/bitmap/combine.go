package bitmap

// An operation is a truth table: bit (inLeft + 2×inRight) says whether such a value is kept.
type operation uint8

const (
	onlyLeft  = 1 << 1
	onlyRight = 1 << 2
	inBoth    = 1 << 3

	opAnd    operation = inBoth
	opOr     operation = onlyLeft | onlyRight | inBoth
	opXor    operation = onlyLeft | onlyRight
	opAndNot operation = onlyLeft
)

func (op operation) keeps(part operation) bool { return op&part != 0 }

// count returns the size of the result, given the operands' sizes and their overlap.
func (op operation) count(left, right, shared int) int {
	return (left-shared)*btoi(op.keeps(onlyLeft)) +
		(right-shared)*btoi(op.keeps(onlyRight)) +
		shared*btoi(op.keeps(inBoth))
}

// A workspace is the scratch memory of one call, allocated on first use and
// shared by the containers that the call visits.
type workspace struct {
	spare  *bitset
	values []uint16
}

// buffer returns n values of scratch.
//
//go:noinline
func (w *workspace) buffer(n int) []uint16 {
	if n > len(w.values) {
		w.values = make([]uint16, n+n/2)
	}
	return w.values[:n]
}

// spareBitset returns a bitset with any contents, which stays the workspace's until claim keeps it.
func (w *workspace) spareBitset() *bitset {
	if w.spare == nil {
		w.spare = new(bitset)
	}
	return w.spare
}

// load returns the spare bitset with the values of c in it.
func (w *workspace) load(c *container) *bitset {
	switch {
	case w.spare == nil && c.form == bitsetForm:
		w.spare = c.bitset().clone()
		return w.spare
	case w.spare != nil && c.form != bitsetForm:
		clear(w.spare[:])
	}
	c.expand(w.spareBitset())
	return w.spare
}

// claim returns a container of the count bits in the spare bitset.
func (w *workspace) claim(count int) container {
	c := fromBitset(w.spare, count)
	if c.form == bitsetForm {
		w.spare = nil
	}
	return c
}

// combine returns a op b in new memory. The result may be empty.
func (w *workspace) combine(op operation, a, b *container) container {
	if op == opAnd && siftsBetter(b, a) || op.keeps(onlyRight) && b.form == bitsetForm {
		a, b = b, a
	}
	switch {
	case a.form == arrayForm && !op.keeps(onlyRight):
		// Many calls on bitmaps of a few short arrays would spend a tenth of their time allocating scratch.
		var short [128]uint16
		out := short[:]
		if int(a.size) > len(short) {
			out = w.buffer(int(a.size))
		}
		return newArray(out[:sift(out, a.values(), b, op == opAnd)])
	case a.form == bitsetForm && b.form == bitsetForm:
		return w.claim(combineBitsets(op, w.spareBitset(), a.bitset(), b.bitset()))
	case a.form == arrayForm && b.form == arrayForm:
		if n := int(a.size + b.size); n <= arrayLimit {
			out := w.buffer(n)
			return newArray(out[:mergeArrays(op, out, a.values(), b.values())])
		}
	case a.form != bitsetForm && b.form != bitsetForm:
		return w.combineRuns(op, a, b)
	}
	return w.claim(w.load(a).apply(op, int(a.count), b))
}

// siftsBetter reports whether an intersection should walk a and look into b:
// the shorter array goes first, then runs, then a bitset.
func siftsBetter(a, b *container) bool {
	if a.form == b.form {
		return a.size < b.size
	}
	return a.form == arrayForm || b.form == bitsetForm
}

// combineRuns combines runs with runs or with an array.
func (w *workspace) combineRuns(op operation, a, b *container) container {
	x, y := a.values(), b.values()
	room := 2 * (len(x) + len(y))
	out := w.buffer(2 * room)
	if a.form == arrayForm {
		x = arrayToRuns(out[room:], x)
	} else if b.form == arrayForm {
		y = arrayToRuns(out[room:], y)
	}
	var count, n int
	switch op {
	case opAnd:
		count, n = intersectRuns(out, x, y)
	case opOr:
		count, n = uniteRuns(out, x, y)
	default:
		count, n = sweepRuns(op, out, x, y)
	}
	return fromRuns(out[:n], count)
}

// fewValues is how many single insertions cost about as much as rebuilding a container.
const fewValues = 16

// update replaces c by c op other, in place where it can. The operation is any but opAnd.
func (w *workspace) update(op operation, c, other *container) {
	switch {
	case c.form == bitsetForm:
		c.become(fromBitset(c.bitset(), c.bitset().apply(op, int(c.count), other)))
	case other.form == arrayForm && other.count <= fewValues:
		for _, v := range other.values() {
			if op == opAndNot || !c.add(v) && op == opXor {
				c.remove(v)
			}
		}
	default:
		c.become(w.combine(op, c, other))
	}
}

// countBoth returns how many values a and b share.
func countBoth(a, b *container) int {
	if siftsBetter(b, a) {
		a, b = b, a
	}
	switch {
	case a.form == arrayForm:
		return countIn(a.values(), b)
	case a.form == bitsetForm:
		return countAnd(a.bitset(), b.bitset())
	case b.form == runForm:
		count, _ := intersectRuns(nil, a.values(), b.values())
		return count
	}
	n, runs := 0, a.values()
	for i := 1; i < len(runs); i += 2 {
		n += b.countRange(int(runs[i-1]), int(runs[i])+1)
	}
	return n
}
