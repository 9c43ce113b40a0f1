package hll

// The low two bits of a delta name its layout. docs/reference/delta-codec.md specifies each.
const (
	layoutList   = iota // 3 bytes a non-zero register
	layoutGaps          // Rice-coded index gaps and unary ranks
	layoutRanked        // every register, the commonest ranks in the fewest bits
	layoutPlain         // every register in 6 bits, which bounds forged sketches

	layoutBits = 2
	plainSize  = 1 + sixBitSize
)

func layoutOf(data []byte) byte {
	if len(data) == 0 {
		return layoutList
	}
	return data[0] % (1 << layoutBits)
}

// AppendDelta appends the sketch in the delta codec: nothing if it is empty, 3
// bytes for one register, about 6 kB for millions of elements and never more
// than 12,289. The bytes do not carry the codec's version, which is 1; whatever
// stores or sends them must. It may use spare capacity in dst as scratch space.
func (s *Sketch) AppendDelta(dst []byte) []byte {
	if !s.isList() {
		return s.appendDenseDelta(dst)
	}
	l, rankSum := s.list(), 0
	for i := 2; i < len(l); i += entrySize {
		rankSum += int(l[i])
	}
	size := gapsBits(l.len(), rankSum)
	if size >= 8*len(l) {
		return appendListDelta(dst, l)
	}
	grown, buf := bitBuffer(dst, size)
	w := startGaps(buf, l.len())
	w.write(buf, l)
	return grown[:len(dst)+w.size()]
}

//go:noinline
func (s *Sketch) appendDenseDelta(dst []byte) []byte {
	var all ranks
	all.add(s)
	h, rankSum := all.histogram(), 0
	for rank, n := range h {
		rankSum += rank * int(n)
	}
	var room [MaxRank + 1]uint8
	order := h.commonestFirst(room[:0])
	gaps, ranked := gapsBits(s.Len(), rankSum), h.rankedBits(order)
	switch {
	case min(gaps, ranked) >= 8*plainSize:
		return all.appendSixBit(append(dst, layoutPlain))
	case ranked <= gaps:
		return all.appendRanked(dst, order, ranked)
	}
	grown, buf := bitBuffer(dst, gaps)
	w := startGaps(buf, s.Len())
	w.writeAll(buf, &all)
	return grown[:len(dst)+w.size()]
}

// ParseDelta decodes what [Sketch.AppendDelta] wrote, or any other valid delta.
// It returns [ErrCorrupt] for data that is cut short, has bytes left over or
// holds an impossible register. The sketch shares no memory with data.
func ParseDelta(data []byte) (*Sketch, error) {
	if layout := layoutOf(data); layout != layoutList && layout != layoutGaps {
		return parseDenseDelta(data)
	}
	d, err := openSparse(data)
	if err != nil {
		return nil, err
	}
	if d.left > maxListLen {
		return parseDenseDelta(data)
	}
	s := new(Sketch)
	l := s.resizeList(d.left)
	if err := d.read(l); err != nil {
		return nil, err
	}
	s.sealList(l.summary())
	return s, nil
}

//go:noinline
func parseDenseDelta(data []byte) (*Sketch, error) {
	var u Union
	if err := u.AddDelta(data); err != nil {
		return nil, err
	}
	return u.Sketch(), nil
}

//go:noinline
func (all *ranks) addPlain(data []byte) error {
	var decoded ranks
	if len(data) != plainSize || data[0] != layoutPlain || !decoded.readSixBit(data[1:]) {
		return ErrCorrupt
	}
	mergeRanks(all, &decoded)
	return nil
}
