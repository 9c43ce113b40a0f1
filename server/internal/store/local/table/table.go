// Package table is one shard of the in-memory key table. It holds no Go pointer per key, so the
// garbage collector's work does not grow with the number of keys.
//
// Entries are appended to segments, which are mapped outside the Go heap. An entry that outgrows
// its place is appended again and leaves garbage; Compact moves the live entries out of the emptiest
// segments and returns those to the system. Segments are also the unit of write-back and eviction.
//
// A Table is not safe for concurrent use. An Entry's bytes stay readable until the next Compact,
// Evict, DropTombstones or Clear, but only the Entry from the latest Find or Put is current.
package table

import "hash/maphash"

// The seed is random so that nobody can choose keys that collide.
var seed = maphash.MakeSeed()

// Hash hashes a key. A table uses the low half, which leaves the high half for choosing a shard.
func Hash(key string) uint64 { return maphash.String(seed, key) }

// Table maps keys to entries. The zero value is empty.
type Table struct {
	index    index
	segments []*segment // by id, with nil for a free id
	queue    []*segment // oldest first; entries are appended to the last
	used     int        // bytes of all segments that have been written to
	garbage  int        // the part of used that dead entries take
	dirty    int
}

// Bytes returns the memory that the table occupies.
func (t *Table) Bytes() int { return t.used + len(t.index.memory) }

// Dirty returns the number of entries that await write-back.
func (t *Table) Dirty() int { return t.dirty }

// All yields every entry, tombstones too, in no order. The table must not change meanwhile.
func (t *Table) All(yield func(Entry) bool) {
	for _, segment := range t.queue {
		for entry := range segment.liveEntries(0) {
			if !yield(entry) {
				return
			}
		}
	}
}

// Find returns the entry for key, or the zero Entry.
func (t *Table) Find(hash uint64, key string) Entry {
	slots := t.index.slots
	if len(slots) == 0 {
		return Entry{}
	}
	for at := t.index.firstSlot(uint32(hash)); slots[at].ref != 0; at = t.index.next(at) {
		if slots[at].hash == uint32(hash) {
			if entry := t.entry(slots[at].ref); string(entry.Key()) == key {
				return entry
			}
		}
	}
	return Entry{}
}

// Put stores a value under key, whose current entry is old, and returns the new current entry.
// Flags carry over. The value may overlap old's.
func (t *Table) Put(old Entry, hash uint64, key string, kind Kind, deadline int64, value []byte) Entry {
	entry := old
	if !old.fits(deadline, len(value)) {
		entry = t.allocate(entrySize(len(key), deadline != 0, len(value)+old.spareFor(len(value))))
		entry.format(key, deadline != 0)
		if old.Exists() {
			entry.bytes[atFlags] |= old.bytes[atFlags] &^ flagDeadline
			entry.bytes[atOwner] = old.bytes[atOwner]
			t.replace(uint32(hash), old, entry)
		} else {
			t.index.insert(uint32(hash), entry.ref)
		}
	}
	entry.fill(kind, deadline, value)
	if kind == Tombstone {
		t.segmentOf(entry).hasTombstones = true
	}
	return entry
}

// MarkDirty records that an entry differs from what is on disk.
func (t *Table) MarkDirty(entry Entry) {
	if !entry.dirty() {
		entry.bytes[atFlags] |= flagDirty
		t.segmentOf(entry).dirty++
		t.dirty++
	}
}

// Clear drops every entry and returns all memory to the system.
func (t *Table) Clear() {
	for _, segment := range t.queue {
		unmapMemory(segment.memory)
	}
	t.index.resize(0)
	*t = Table{}
}

// replace points the index at entry, which takes the place of old.
func (t *Table) replace(hash uint32, old, entry Entry) {
	t.index.slots[t.index.locate(hash, old.ref)].ref = entry.ref
	target := t.segmentOf(entry)
	if entry.dirty() {
		t.segmentOf(old).dirty--
		target.dirty++
	}
	target.hasTombstones = target.hasTombstones || old.Kind() == Tombstone
	t.discard(old)
}

func (t *Table) remove(entry Entry) {
	t.index.remove(t.index.locate(entry.hash(), entry.ref))
	t.discard(entry)
}

func (t *Table) discard(entry Entry) {
	entry.bytes[atFlags] |= flagDead
	t.segmentOf(entry).garbage += len(entry.bytes)
	t.garbage += len(entry.bytes)
}
