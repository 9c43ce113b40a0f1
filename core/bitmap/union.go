package bitmap

// Union returns the ids in any of the bitmaps. Unlike a series of Or or Merge, it builds each
// container once, so it allocates little more than its result.
func Union(bitmaps ...*Bitmap) *Bitmap {
	out, positions := new(Bitmap), make([]int, len(bitmaps))
	sharing := make([]*container, 0, len(bitmaps))
	var w workspace
	for {
		key := containerSpan
		for i, b := range bitmaps {
			key = min(key, b.keyAt(positions[i]))
		}
		if key == containerSpan {
			out.indexStaged()
			return out
		}
		sharing = sharing[:0]
		for i, b := range bitmaps {
			if b.keyAt(positions[i]) == key {
				sharing = append(sharing, b.at(positions[i]))
				positions[i]++
			}
		}
		out.stage(uint16(key), w.unite(sharing))
	}
}

// unite returns the union of one or more containers, in new memory.
func (w *workspace) unite(containers []*container) container {
	if len(containers) == 1 {
		return containers[0].clone()
	}
	s := w.load(containers[0])
	for _, c := range containers[1:] {
		if c.form == bitsetForm {
			combineBitsets(opOr, s, s, c.bitset())
		} else {
			c.expand(s) // which, for these forms, only adds bits
		}
	}
	return w.claim(s.count())
}
