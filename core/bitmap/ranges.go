package bitmap

import "unsafe"

// SetRange adds every id in [from, to).
func (b *Bitmap) SetRange(from, to uint64) { b.applyRange(opOr, from, to) }

// ClearRange removes every id in [from, to).
func (b *Bitmap) ClearRange(from, to uint64) { b.applyRange(opAndNot, from, to) }

// FlipRange adds the ids in [from, to) that are absent and removes those that are present.
func (b *Bitmap) FlipRange(from, to uint64) { b.applyRange(opXor, from, to) }

// clip returns the part of a range that falls in key's container, as values.
func clip(key uint16, from, to uint64) (lo, hi int) {
	base := uint64(key) << 16
	return int(max(from, base) - base), int(min(to-base, containerSpan))
}

// stretch returns the part of a range that falls in key's container, as a
// container that borrows store for its data.
func stretch(store *[3]uint16, key uint16, from, to uint64) container {
	lo, hi := clip(key, from, to)
	c := container{data: unsafe.Pointer(store), key: key, count: int32(hi - lo), room: 3}
	if runsPay(1, hi-lo) {
		*store = [3]uint16{uint16(lo), uint16(hi - 1)}
		c.form, c.size = runForm, 2
	} else {
		*store = [3]uint16{uint16(lo), uint16(lo + 1), uint16(lo + 2)}
		c.form, c.size = arrayForm, uint16(hi-lo)
	}
	return c
}

func (b *Bitmap) applyRange(op operation, from, to uint64) {
	if to = min(to, idLimit); from >= to {
		return
	}
	firstKey, lastKey := int(from>>16), int((to-1)>>16)
	if op != opAndNot {
		lo, hi := b.between(from, to)
		b.grow(lastKey - firstKey + 1 - (hi - lo))
	}
	var e edit
	var store [3]uint16
	for key := firstKey; key <= lastKey; key++ {
		if op == opAndNot { // only existing containers matter
			i, _ := b.find(uint16(key))
			if key = b.keyAt(i); uint64(key)<<16 >= to {
				break
			}
		}
		c := stretch(&store, uint16(key), from, to)
		e.apply(b, op, &c)
	}
	e.finish(b)
}

// CountRange returns how many ids lie in [from, to).
func (b *Bitmap) CountRange(from, to uint64) uint64 {
	if to = min(to, idLimit); from >= to {
		return 0
	}
	var n uint64
	for i, end := b.between(from, to); i < end; i++ {
		c := b.at(i)
		n += uint64(c.countRange(clip(c.key, from, to)))
	}
	return n
}

// Slice returns a copy of the ids in [from, to). They keep their values.
func (b *Bitmap) Slice(from, to uint64) *Bitmap {
	if to = min(to, idLimit); from >= to {
		return new(Bitmap)
	}
	i, end := b.between(from, to)
	out := withRoom(end - i)
	var w workspace
	var store [3]uint16
	for ; i < end; i++ {
		c := b.at(i)
		if part := stretch(&store, c.key, from, to); part.count == containerSpan {
			out.stage(c.key, c.clone())
		} else {
			out.stage(c.key, w.combine(opAnd, c, &part))
		}
	}
	out.indexStaged()
	return out
}
