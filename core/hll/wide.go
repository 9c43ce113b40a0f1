package hll

import "math/bits"

const wideSize = Registers + summarySize

// ranks holds a byte a register. It is the body of the wide form, and the
// ground on which unions, codecs and changes of form work.
type ranks [Registers]byte

// marks holds a bit a register.
type marks [Registers / 64]uint64

// A histogram counts registers by rank.
type histogram [1 << rankBits]uint16

func (s *Sketch) raiseWide(r Register) bool {
	old := s.state[r.Index]
	if r.Rank <= old {
		return false
	}
	s.state[r.Index] = r.Rank
	t := loadSummary(s.state).raised(old, r.Rank)
	t.store(s.state)
	if t.freedBase(old) {
		s.rebuild(&Sketch{})
	}
	return true
}

func (all *ranks) add(s *Sketch) {
	switch {
	case s.isList():
		all.addList(s.list())
	case s.isWide():
		mergeRanks(all, (*ranks)(s.state))
	default:
		p := packed(s.state)
		spreadCells(all, p.cells(), p.base())
		all.addList(p.exceptions())
	}
}

func (all *ranks) addList(l list) {
	for i := 0; i+entrySize <= len(l); i += entrySize {
		e := l[i : i+entrySize]
		rank := &all[(uint(e[0])|uint(e[1])<<8)%Registers]
		*rank = uint8(max(uint(*rank), uint(e[2]))) // bytes would branch, words do not
	}
}

// gather fills l with the registers marked in m[from:to], and returns that part of it.
func (all *ranks) gather(l list, m *marks, from, to int) list {
	n := 0
	for w := from; w < to; w++ {
		for word := m[w]; word != 0; word &= word - 1 {
			index := uint(w*64+bits.TrailingZeros64(word)) % Registers
			l.set(n, Register{uint16(index), all[index]})
			n++
		}
	}
	return l[:n*entrySize]
}

func (m *marks) len() (n int) {
	for _, word := range m {
		n += bits.OnesCount64(word)
	}
	return n
}

// summary packs the ranks first: weighing cells is several times as quick as a histogram.
//
//go:noinline
func (all *ranks) summary() summary {
	var (
		c          cells
		exceptions marks
	)
	base := min(lowestRank(all), maxBase)
	packCells(&c, all, base)
	markAbove(&exceptions, all, base+overflow-1)
	t, _ := c.summary(base)
	for w, word := range &exceptions {
		for ; word != 0; word &= word - 1 {
			t = t.withException(all[w*64+bits.TrailingZeros64(word)])
		}
	}
	return t
}

func (all *ranks) histogram() (h histogram) {
	// Neighbours often share a rank, and would queue up on one counter.
	var lanes [4][256]uint32
	for i := 0; i < Registers; i += 4 {
		lanes[0][all[i]]++
		lanes[1][all[i+1]]++
		lanes[2][all[i+2]]++
		lanes[3][all[i+3]]++
	}
	for rank := range h {
		h[rank] = uint16(lanes[0][rank] + lanes[1][rank] + lanes[2][rank] + lanes[3][rank])
	}
	return h
}

// assign replaces the sketch's registers with all, in the smallest form.
func (s *Sketch) assign(all *ranks) {
	s.Reset()
	var m marks
	markAbove(&m, all, 0)
	if n := m.len(); n <= maxListLen {
		s.sealList(all.gather(s.resizeList(n), &m, 0, len(m)).summary())
		return
	}
	base := min(lowestRank(all), maxBase)
	markAbove(&m, all, base+overflow-1)
	if n := m.len(); n <= maxExceptions {
		s.resize(packedSize + n*entrySize)
		p := packed(s.state)
		packCells(p.cells(), all, base)
		p[cellBytes] = base
		all.gather(p.exceptions(), &m, 0, len(m))
		p.resummarize()
		return
	}
	s.resize(wideSize)
	copy(s.state, all[:])
	all.summary().store(s.state)
}
