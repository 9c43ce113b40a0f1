package hll

import "encoding/binary"

const (
	entrySize = 3
	// A list this short has no summary: adding it up is as quick as the estimator.
	maxBareSize = 8 * entrySize
	// maxListLen keeps a list smaller than the packed form.
	maxListLen = (packedSize - 1 - summarySize) / entrySize
	// maxSpliced is the longest list that is merged into another entry by entry.
	maxSpliced = 128
)

// A list holds non-zero registers by rising index. An entry is the index,
// little-endian, and then the rank.
type list []byte

func (l list) len() int { return int(uint(len(l)) / entrySize) }

func (l list) index(i int) uint16 { return binary.LittleEndian.Uint16(l[i*entrySize:]) }

func (l list) at(i int) Register {
	e := l[i*entrySize : i*entrySize+entrySize]
	return Register{binary.LittleEndian.Uint16(e), e[2]}
}

func (l list) set(i int, r Register) {
	e := l[i*entrySize : i*entrySize+entrySize]
	binary.LittleEndian.PutUint16(e, r.Index)
	e[2] = r.Rank
}

// find returns where index is or belongs, and its rank, which is 0 if absent.
// Indexes are uniform, so two guesses land within a few entries of it and touch
// two cache lines where bisection touches seven.
func (l list) find(index uint16) (i int, rank uint8) {
	n := l.len()
	if n == 0 {
		return 0, 0
	}
	i = int(index) * n >> indexBits
	i += (int(index) - int(l.index(i))) * n >> indexBits
	i = max(0, min(i, n))
	for i > 0 && l.index(i-1) >= index {
		i--
	}
	for ; i < n; i++ {
		if r := l.at(i); r.Index == index {
			return i, r.Rank
		} else if r.Index > index {
			break
		}
	}
	return i, 0
}

func (l list) summary() (t summary) {
	for i := range l.len() {
		t = t.raised(0, l.at(i).Rank)
	}
	return t
}

// list returns the entries of a sketch in list form.
func (s *Sketch) list() list {
	if len(s.state) <= maxBareSize {
		return s.state
	}
	return s.state[:len(s.state)-summarySize]
}

// resizeList makes s a list of n entries, which the caller fills and then seals.
func (s *Sketch) resizeList(n int) list {
	size := n * entrySize
	if size > maxBareSize {
		size += summarySize
	}
	s.resize(size)
	return s.list()
}

func (s *Sketch) sealList(t summary) {
	if len(s.state) > maxBareSize {
		t.store(s.state)
	}
}

func (s *Sketch) raiseList(r Register) bool {
	l := s.list()
	i, old := l.find(r.Index)
	if r.Rank <= old {
		return false
	}
	t := s.summary().raised(old, r.Rank)
	if old == 0 {
		if l.len() == maxListLen {
			var entry [entrySize]byte
			list(entry[:]).set(0, r)
			s.rebuild(&Sketch{entry[:]})
			return true
		}
		l = s.resizeList(l.len() + 1)
		copy(l[(i+1)*entrySize:], l[i*entrySize:])
	}
	l.set(i, r)
	s.sealList(t)
	return true
}

// mergeList merges two lists. It finds the place of each new entry first, so
// that no old entry moves more than once.
func (s *Sketch) mergeList(other *Sketch) {
	l, from := s.list(), other.list()
	if from.len() > maxSpliced || l.len()+from.len() > maxListLen {
		s.rebuild(other)
		return
	}
	var splices [maxSpliced]struct{ source, place uint16 }
	t, n := s.summary(), 0
	for j := range from.len() {
		r := from.at(j)
		i, old := l.find(r.Index)
		if r.Rank <= old {
			continue
		}
		t = t.raised(old, r.Rank)
		if old != 0 {
			l.set(i, r)
			continue
		}
		splices[n].source, splices[n].place = uint16(j), uint16(i)
		n++
	}
	end := l.len()
	l = s.resizeList(end + n)
	for ; n > 0; n-- {
		i := int(splices[n-1].place)
		copy(l[(i+n)*entrySize:], l[i*entrySize:end*entrySize])
		l.set(i+n-1, from.at(int(splices[n-1].source)))
		end = i
	}
	s.sealList(t)
}
