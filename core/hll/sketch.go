package hll

import (
	"errors"
	"iter"
)

// ErrCorrupt is returned for bytes that do not describe a sketch.
var ErrCorrupt = errors.New("hll: corrupt sketch")

// A Sketch estimates how many distinct elements were added to it. The zero
// value is empty and ready to use. Copy one with [Sketch.Clone].
type Sketch struct {
	// The length alone tells the form:
	//
	//	0 to 24         entries                              bare list
	//	39 to 8,202     entries, summary                     list
	//	8,205 to 8,973  cells, base, exceptions, summary     packed
	//	16,396          ranks, summary                       wide
	state []byte
}

func (s *Sketch) isList() bool { return len(s.state) < packedSize }
func (s *Sketch) isWide() bool { return len(s.state) == wideSize }

// Borrow wraps bytes that [Sketch.State] returned, or a copy of them at any
// alignment, without copying, checking or allocating. Empty bytes are an empty
// sketch. It lets a table keep sketches in memory of its own.
//
// Like append, a change works in place while it fits cap(state), and otherwise
// moves the sketch to the heap. So call State after a change, and disregard the
// old bytes if it moved. Bytes past len(state) are touched only to grow into them.
func Borrow(state []byte) Sketch { return Sketch{state} }

// State returns the sketch's entire state, not a copy: at most 16,448 bytes that
// hold no pointers. The layout is not a format and may change in any release.
// To store or send a sketch, use [Sketch.AppendDelta].
func (s *Sketch) State() []byte { return s.state }

// Add adds an element and reports whether a register rose.
func (s *Sketch) Add(element []byte) bool {
	r := RegisterOf(element)
	// Nearly every add to a large sketch ends here.
	if p := packed(s.state); len(p) >= packedSize && len(p) < wideSize && r.Rank <= p.base()+p.cell(r.Index) {
		return false
	}
	return s.Raise(r)
}

// AddString is [Sketch.Add] for a string.
func (s *Sketch) AddString(element string) bool { return s.Add([]byte(element)) }

// Raise lifts a register to at least r.Rank and reports whether it rose. It
// ignores a register whose index or rank is out of range.
func (s *Sketch) Raise(r Register) bool {
	switch {
	case !r.valid():
		return false
	case s.isList():
		return s.raiseList(r)
	case s.isWide():
		return s.raiseWide(r)
	default:
		return s.raisePacked(r)
	}
}

// Merge adds every element of other to s and reports whether a register rose.
func (s *Sketch) Merge(other *Sketch) bool {
	if len(other.state) == 0 {
		return false
	}
	before := s.summary()
	switch {
	case len(s.state) == 0:
		s.resize(len(other.state))
		copy(s.state, other.state)
	case s.isList() && other.isList():
		s.mergeList(other)
	case other.isList():
		for l, i := other.list(), 0; i < l.len(); i++ {
			s.Raise(l.at(i))
		}
	case s.isList() || s.isWide() || other.isWide():
		s.rebuild(other)
	default:
		s.mergePacked(other.state)
	}
	return s.summary() != before
}

// Count estimates the number of distinct elements, in constant time. It equals
// Redis's PFCOUNT, except that it stops at math.MaxInt64 where Redis overflows.
func (s *Sketch) Count() uint64 {
	t := s.summary()
	count := t.count()
	if t.roundsUnlikeRedis(count) {
		var h histogram
		for r := range s.All() {
			h[r.Rank]++
		}
		return t.countByRank(&h)
	}
	return count
}

// Len returns the number of non-zero registers, in constant time.
func (s *Sketch) Len() int {
	if s.isList() {
		return s.list().len()
	}
	return int(loadSummary(s.state).nonZero)
}

// All yields the non-zero registers by index. The sketch must not change meanwhile.
func (s *Sketch) All() iter.Seq[Register] {
	return func(yield func(Register) bool) { s.each(yield) }
}

func (s *Sketch) each(yield func(Register) bool) {
	if s.isList() {
		for l, i := s.list(), 0; i < l.len(); i++ {
			if !yield(l.at(i)) {
				return
			}
		}
		return
	}
	for index := range uint16(Registers) {
		var rank uint8
		if s.isWide() {
			rank = s.state[index]
		} else {
			rank = packed(s.state).rank(index)
		}
		if rank != 0 && !yield(Register{index, rank}) {
			return
		}
	}
}

// Clone returns a copy that shares no memory with s.
func (s *Sketch) Clone() *Sketch { return &Sketch{append([]byte(nil), s.state...)} }

// Reset empties the sketch and keeps its memory for reuse.
func (s *Sketch) Reset() { s.state = s.state[:0] }

func (s *Sketch) summary() summary {
	if len(s.state) <= maxBareSize {
		return list(s.state).summary()
	}
	return loadSummary(s.state)
}

// resize sets the length of the state and keeps the bytes that still fit.
func (s *Sketch) resize(size int) {
	if size <= cap(s.state) {
		s.state = s.state[:size]
		return
	}
	room := size
	if size >= packedSize {
		room += 16 * entrySize // exceptions come seldom
	} else if len(s.state) > 0 {
		room = min(size+size/2, packedSize)
	}
	moved := make([]byte, size, room)
	copy(moved, s.state)
	s.state = moved
}

// rebuild merges any two forms the long way round, and leaves the smallest form.
// It is not inlined, so that only its own callers need 16 kB of stack.
//
//go:noinline
func (s *Sketch) rebuild(other *Sketch) {
	var all ranks
	all.add(s)
	all.add(other)
	s.assign(&all)
}
