package hll

const (
	cellBytes  = Registers / 2
	packedSize = cellBytes + 1 + summarySize // with no exceptions

	// A cell that holds overflow has its rank among the exceptions.
	overflow = 15
	// maxBase makes MaxRank an exception always, so every cell has a weight.
	maxBase = MaxRank - overflow
	// maxExceptions is ten times what real elements give.
	maxExceptions = 256
)

// cells holds rank−base in 4 bits a register. Byte i has register i in its low
// half and register i+8192 in its high half, so vectors unpack without shuffles.
type cells [cellBytes]byte

// packed is the state of a sketch in packed form. No rank is below the base.
type packed []byte

func (p packed) cells() *cells    { return (*cells)(p) }
func (p packed) base() uint8      { return p[cellBytes] }
func (p packed) exceptions() list { return list(p[cellBytes+1 : len(p)-summarySize]) }

func cellShift(index uint16) uint16 { return index / cellBytes * 4 % 8 }

func (p packed) cell(index uint16) uint8 { return p[index%cellBytes] >> cellShift(index) & 15 }

func (p packed) raiseCell(index uint16, by uint8) { p[index%cellBytes] += by << cellShift(index) }

func (p packed) rank(index uint16) uint8 {
	if cell := p.cell(index); cell != overflow {
		return p.base() + cell
	}
	_, rank := p.exceptions().find(index)
	return rank
}

// summary adds up the cells, leaving out exceptions, and counts those at the base.
func (c *cells) summary(base uint8) (t summary, atBase int) {
	above, atBase := weighCells(c)
	t = summary{sum: above << (maxBase - base), nonZero: Registers}
	if base == 0 {
		t.nonZero -= uint16(atBase)
	} else {
		t.sum += uint64(atBase) * weight(base)
	}
	return t, atBase
}

// withException completes the summary of cells with one of their exceptions.
func (t summary) withException(rank uint8) summary {
	t.nonZero-- // its cell was counted
	return t.raised(0, rank)
}

// resummarize recomputes the summary and returns the number of registers at the base.
func (p packed) resummarize() int {
	t, atBase := p.cells().summary(p.base())
	for l, i := p.exceptions(), 0; i < l.len(); i++ {
		t = t.withException(l.at(i).Rank)
	}
	t.store(p)
	return atBase
}

// freedBase reports whether the register that just left rank old lay so far
// below the rest that it may have held the base down, as the last ones do when a
// large sketch is copied in index order.
func (t summary) freedBase(old uint8) bool {
	return t.nonZero == Registers && weight(old) > t.sum/512
}

func (s *Sketch) raisePacked(r Register) bool {
	p := packed(s.state)
	old := p.rank(r.Index)
	if r.Rank <= old {
		return false
	}
	t := loadSummary(p).raised(old, r.Rank)
	t.store(p)
	cell := min(r.Rank-p.base(), overflow)
	p.raiseCell(r.Index, cell-p.cell(r.Index))
	if cell == overflow {
		s.setException(r)
	}
	if cell == overflow || t.freedBase(old) {
		s.settle()
	}
	return true
}

// setException may overwrite the summary.
func (s *Sketch) setException(r Register) {
	l := packed(s.state).exceptions()
	i, listed := l.find(r.Index)
	if listed == 0 {
		s.resize(len(s.state) + entrySize)
		l = packed(s.state).exceptions()
		copy(l[(i+1)*entrySize:], l[i*entrySize:])
	}
	l.set(i, r)
}

func (s *Sketch) mergePacked(other packed) {
	// No merged register is below the higher of the two bases.
	if s.overlay(other, max(packed(s.state).base(), other.base())) {
		s.settle()
	}
}

// settle brings the summary up to date, lifts the base to the lowest rank, and
// leaves the packed form if too many exceptions remain.
func (s *Sketch) settle() {
	for p := packed(s.state); p.resummarize() == 0 && p.base() < maxBase; p = s.state {
		s.overlay(p, p.base()+1)
	}
	if packed(s.state).exceptions().len() > maxExceptions {
		s.rebuild(&Sketch{})
	}
}

// overlay merges other into s and restates the result above base. It reports
// whether it changed the state, in which case the summary is stale.
func (s *Sketch) overlay(other packed, base uint8) bool {
	p := packed(s.state)
	changed := mergeCells(p.cells(), other.cells(), base-p.base(), base-other.base()) || base != p.base()
	if base == p.base() && base == other.base() && string(p.exceptions()) == string(other.exceptions()) {
		return changed
	}

	// The cells now understate any register that was an exception on either side.
	var room [2 * maxExceptions * entrySize]byte
	kept, n := list(room[:]), 0
	for ours, theirs := p.exceptions(), other.exceptions(); len(ours)+len(theirs) > 0; {
		var r Register
		r, ours, theirs = nextOfBoth(ours, theirs)
		cell := min(max(r.Rank, base)-base, overflow)
		if old := p.cell(r.Index); cell > old {
			p.raiseCell(r.Index, cell-old)
			changed = true
		}
		if cell == overflow {
			kept.set(n, r)
			n++
		}
	}
	kept = kept[:n*entrySize]
	if !changed && string(kept) == string(p.exceptions()) {
		return false
	}
	s.resize(packedSize + len(kept))
	s.state[cellBytes] = base
	copy(packed(s.state).exceptions(), kept)
	return true
}

// nextOfBoth takes the first register off the merge of two lists.
func nextOfBoth(a, b list) (r Register, restA, restB list) {
	switch {
	case len(b) == 0 || len(a) > 0 && a.index(0) < b.index(0):
		return a.at(0), a[entrySize:], b
	case len(a) == 0 || b.index(0) < a.index(0):
		return b.at(0), a, b[entrySize:]
	default:
		return Register{a.index(0), max(a.at(0).Rank, b.at(0).Rank)}, a[entrySize:], b[entrySize:]
	}
}
