package table

import (
	"cmp"
	"iter"
	"slices"
	"sync/atomic"
)

const (
	// A segment holds 31 dense sketches, so the unusable end is at most 3% of it.
	segmentSize = 256 << 10
	// A reference is a segment's id plus one, then an offset in words: 32 GiB for each table.
	offsetBits = 15
)

// serials orders the segments of all tables by age.
var serials atomic.Uint64

type segment struct {
	memory        []byte
	serial        uint64
	id            int
	used, garbage int
	dirty         int
	// hasTombstones may be set with none left, and is never clear while there is one.
	hasTombstones bool
}

func (s *segment) entryAt(offset int) Entry {
	size := Entry{bytes: s.memory[offset:]}.field(atWords) * wordSize
	return s.view(offset, size)
}

func (s *segment) view(offset, size int) Entry {
	return Entry{s.memory[offset : offset+size : offset+size], uint32((s.id+1)<<offsetBits | offset/wordSize)}
}

func (s *segment) liveEntries(offset int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for offset < s.used {
			entry := s.entryAt(offset)
			offset += len(entry.bytes)
			if entry.bytes[atFlags]&flagDead == 0 && !yield(entry) {
				return
			}
		}
	}
}

func (t *Table) segmentOf(entry Entry) *segment { return t.segments[entry.ref>>offsetBits-1] }

func (t *Table) entry(ref uint32) Entry {
	return t.segments[ref>>offsetBits-1].entryAt(offsetOf(ref))
}

func offsetOf(ref uint32) int { return int(ref&(1<<offsetBits-1)) * wordSize }

// allocate returns zeroed space at the end of the newest segment.
func (t *Table) allocate(size int) Entry {
	if len(t.queue) == 0 || t.queue[len(t.queue)-1].used+size > segmentSize {
		t.addSegment()
	}
	newest := t.queue[len(t.queue)-1]
	newest.used += size
	t.used += size
	return newest.view(newest.used-size, size)
}

func (t *Table) addSegment() {
	id := slices.Index(t.segments, nil)
	if id < 0 {
		id = len(t.segments)
		t.segments = append(t.segments, nil)
	}
	t.segments[id] = &segment{memory: mapMemory(segmentSize), serial: serials.Add(1), id: id}
	t.queue = append(t.queue, t.segments[id])
}

// freeSegment frees the segment at a position in the queue. The entries for which keep returns true move
// to the newest segment, and the rest leave the table.
func (t *Table) freeSegment(position int, keep func(Entry) bool) {
	freed := t.queue[position]
	if position == len(t.queue)-1 {
		t.addSegment() // or the entries would move to an older one
	}
	t.queue = slices.Delete(t.queue, position, position+1)
	for entry := range freed.liveEntries(0) {
		if !keep(entry) {
			t.remove(entry)
			continue
		}
		moved := t.allocate(len(entry.bytes))
		copy(moved.bytes, entry.bytes)
		t.replace(entry.hash(), entry, moved)
	}
	t.segments[freed.id] = nil
	t.used -= freed.used
	t.garbage -= freed.garbage
	unmapMemory(freed.memory)
}

// NeedsCompaction reports whether more than a twelfth of the table is garbage.
func (t *Table) NeedsCompaction() bool { return t.garbage > t.used/12+segmentSize/4 }

// Compact compacts the segment with the most garbage.
func (t *Table) Compact() {
	worst := slices.MaxFunc(t.queue, func(a, b *segment) int { return cmp.Compare(a.garbage, b.garbage) })
	t.freeSegment(slices.Index(t.queue, worst), func(Entry) bool { return true })
	t.index.shrinkIfSparse()
}

// Oldest returns the serial of the oldest segment, which compares with those of other tables.
func (t *Table) Oldest() (serial uint64, ok bool) {
	if len(t.queue) == 0 {
		return 0, false
	}
	return t.queue[0].serial, true
}

// Evict frees the oldest segment. Its dirty and recently used entries stay in the table. Each of the
// others is passed to onEvict, and removed.
func (t *Table) Evict(onEvict func(Entry)) {
	if len(t.queue) == 0 {
		return
	}
	t.freeSegment(0, func(entry Entry) bool {
		if entry.bytes[atFlags]&flagUses != 0 {
			entry.bytes[atFlags]--
			return true
		}
		if !entry.dirty() {
			onEvict(entry)
		}
		return entry.dirty()
	})
	t.index.shrinkIfSparse()
}

// Cursor is a place in a walk over the segments from oldest to newest. Entries only ever move to
// the newest segment, so a walk misses none that was dirty when it began. The zero value is the start.
type Cursor struct {
	serial uint64
	offset int
}

// Clean passes the dirty entries of the next dirty segment to save, and marks them clean. It
// stops early if save returns false, and reports false once the walk is over. The caller must not
// evict or drop tombstones until what it saved can be read from disk.
func (t *Table) Clean(at *Cursor, save func(Entry) (more bool)) bool {
	position, found := slices.BinarySearchFunc(t.queue, at.serial, func(s *segment, serial uint64) int { return cmp.Compare(s.serial, serial) })
	if !found || at.offset == 0 {
		for position < len(t.queue) && t.queue[position].dirty == 0 {
			position++
		}
		if position == len(t.queue) {
			return false
		}
		*at = Cursor{serial: t.queue[position].serial}
	}
	for entry := range t.queue[position].liveEntries(at.offset) {
		if entry.dirty() {
			entry.bytes[atFlags] &^= flagDirty
			t.dirty--
			t.queue[position].dirty--
			if !save(entry) {
				at.offset = offsetOf(entry.ref) + len(entry.bytes)
				return true
			}
		}
	}
	*at = Cursor{serial: at.serial + 1}
	return true
}

// Past reports whether the walk has finished with the segment that has the given serial.
func (c Cursor) Past(serial uint64) bool { return c.serial > serial }

// DropTombstones removes the clean tombstones.
func (t *Table) DropTombstones() {
	for _, segment := range t.queue {
		if !segment.hasTombstones {
			continue
		}
		segment.hasTombstones = false
		for entry := range segment.liveEntries(0) {
			switch {
			case entry.Kind() != Tombstone:
			case entry.dirty():
				segment.hasTombstones = true
			default:
				t.remove(entry)
			}
		}
	}
	t.index.shrinkIfSparse()
}
