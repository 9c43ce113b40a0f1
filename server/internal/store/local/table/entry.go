package table

import (
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"
	"unsafe"
)

// An entry is an 8-byte header, a deadline if it ever had one, the key, the value and spare capacity.
const (
	atFlags     = 0
	atOwner     = 1 // the kind in the low three bits, the owner's Flags above
	atKeySize   = 2
	atValueSize = 4
	atWords     = 6
	headerSize  = 8

	wordSize = 8

	flagUses     = 0b11 // a count of recent uses: each lets the entry survive one eviction pass
	flagDead     = 1 << 2
	flagDirty    = 1 << 3
	flagDeadline = 1 << 4

	kindMask = 0b111
)

// Kind is the owner's name for the form of a value, from 1 to 7.
type Kind byte

// Tombstone is the kind of an entry that hides a deleted key until the disk has caught up.
const Tombstone Kind = 0

// Flag is one of five bits that the owner may keep with an entry: FirstFlag and those above it.
type Flag byte

// FirstFlag is the lowest Flag.
const FirstFlag Flag = kindMask + 1

// Entry is a view of one key and its value. The zero Entry stands for none.
type Entry struct {
	bytes []byte
	ref   uint32
}

// Exists reports whether this is an entry at all.
func (e Entry) Exists() bool { return e.ref != 0 }

// Kind returns the form of the value.
func (e Entry) Kind() Kind { return Kind(e.start()[atOwner] & kindMask) }

// Key returns the key.
func (e Entry) Key() []byte {
	start := e.keyStart()
	return e.bytes[start : start+e.keySize()]
}

// Value returns the value, with the entry's spare bytes as its capacity.
// After changing it in place, the owner calls Put to record the new length.
func (e Entry) Value() []byte {
	start := e.keyStart() + e.keySize()
	return e.bytes[start : start+e.field(atValueSize)]
}

// Deadline returns the deadline, or 0.
func (e Entry) Deadline() int64 {
	if e.start()[atFlags]&flagDeadline == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e.bytes[headerSize:]))
}

// Has reports whether flag is set.
func (e Entry) Has(flag Flag) bool { return e.start()[atOwner]&byte(flag) != 0 }

// Set sets or clears flag. Readers may do so at the same time.
func (e Entry) Set(flag Flag, on bool) {
	for old := e.start(); (old[atOwner]&byte(flag) != 0) != on; old = e.start() {
		next := old
		next[atOwner] ^= byte(flag)
		e.swapStart(old, next)
	}
}

// Touch records a use, which lets the entry survive one more pass of eviction, up to three.
// Readers may do so at the same time, and at worst one use is lost.
func (e Entry) Touch() {
	if old := e.start(); old[atFlags]&flagUses != flagUses {
		next := old
		next[atFlags]++
		e.swapStart(old, next)
	}
}

// start returns the first bytes of the header. They are read atomically, since readers change them.
func (e Entry) start() (start [4]byte) {
	binary.NativeEndian.PutUint32(start[:], e.startWord().Load())
	return start
}

func (e Entry) swapStart(old, next [4]byte) {
	e.startWord().CompareAndSwap(binary.NativeEndian.Uint32(old[:]), binary.NativeEndian.Uint32(next[:]))
}

func (e Entry) startWord() *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&e.bytes[0])) }

func (e Entry) keySize() int {
	start := e.start()
	return int(binary.LittleEndian.Uint16(start[atKeySize:]))
}

func (e Entry) dirty() bool      { return e.bytes[atFlags]&flagDirty != 0 }
func (e Entry) field(at int) int { return int(binary.LittleEndian.Uint16(e.bytes[at:])) }
func (e Entry) hash() uint32     { return uint32(maphash.Bytes(seed, e.Key())) }

func (e Entry) setField(at, value int) { binary.LittleEndian.PutUint16(e.bytes[at:], uint16(value)) }

func (e Entry) keyStart() int {
	if e.start()[atFlags]&flagDeadline != 0 {
		return headerSize + wordSize
	}
	return headerSize
}

func entrySize(keySize int, hasDeadline bool, valueCapacity int) int {
	size := headerSize + keySize + valueCapacity
	if hasDeadline {
		size += wordSize
	}
	return (size + wordSize - 1) &^ (wordSize - 1)
}

// fits reports whether a value can go in this entry without overflowing or wasting it.
func (e Entry) fits(deadline int64, valueSize int) bool {
	if !e.Exists() || deadline != 0 && e.bytes[atFlags]&flagDeadline == 0 {
		return false
	}
	spare := cap(e.Value()) - valueSize
	return spare >= 0 && spare <= 64+valueSize/4
}

// spareFor returns the spare capacity to give a growing value, so that it moves only once in many adds. A
// value as large as a dense sketch rarely grows further, and gets little.
func (e Entry) spareFor(valueSize int) int {
	switch {
	case !e.Exists() || e.Kind() == Tombstone || valueSize <= e.field(atValueSize):
		return 0
	case valueSize >= 8<<10:
		return 64
	}
	return min(valueSize/4+12, 512)
}

func (e Entry) format(key string, hasDeadline bool) {
	if hasDeadline {
		e.bytes[atFlags] = flagDeadline
	}
	e.setField(atKeySize, len(key))
	e.setField(atWords, len(e.bytes)/wordSize)
	copy(e.Key(), key)
}

func (e Entry) fill(kind Kind, deadline int64, value []byte) {
	e.bytes[atOwner] = e.bytes[atOwner]&^kindMask | byte(kind)
	if e.bytes[atFlags]&flagDeadline != 0 {
		binary.LittleEndian.PutUint64(e.bytes[headerSize:], uint64(deadline))
	}
	e.setField(atValueSize, len(value))
	if place := e.Value(); len(value) > 0 && &place[0] != &value[0] {
		copy(place, value)
	}
}
