package table

import "unsafe"

const (
	slotSize     = 8
	slotsPerPage = 4096 / slotSize
)

// slot keeps the hash beside the reference, so that probing and resizing never visit an entry.
type slot struct{ hash, ref uint32 }

// index is a hash table with linear probing. Its size need not be a power of two: growing by half
// keeps it between 53% and 80% full, which is 10 to 15 bytes a key.
type index struct {
	memory []byte
	slots  []slot
	count  int
}

func (x *index) firstSlot(hash uint32) int { return int(uint64(hash) * uint64(len(x.slots)) >> 32) }

func (x *index) next(at int) int {
	if at+1 == len(x.slots) {
		return 0
	}
	return at + 1
}

func (x *index) insert(hash, ref uint32) {
	if x.count*5 >= len(x.slots)*4 {
		x.resize(len(x.slots)*3/2 + 1)
	}
	x.place(slot{hash, ref})
	x.count++
}

func (x *index) place(filled slot) {
	at := x.firstSlot(filled.hash)
	for x.slots[at].ref != 0 {
		at = x.next(at)
	}
	x.slots[at] = filled
}

// locate returns the position of a reference that is known to be in the index.
func (x *index) locate(hash, ref uint32) int {
	at := x.firstSlot(hash)
	for x.slots[at].ref != ref {
		at = x.next(at)
	}
	return at
}

// remove empties a slot, and pulls back the later ones whose probe would stop at the hole.
func (x *index) remove(hole int) {
	for at := x.next(hole); x.slots[at].ref != 0; at = x.next(at) {
		if x.distance(x.firstSlot(x.slots[at].hash), at) >= x.distance(hole, at) {
			x.slots[hole], hole = x.slots[at], at
		}
	}
	x.slots[hole] = slot{}
	x.count--
}

func (x *index) distance(from, to int) int {
	if to < from {
		to += len(x.slots)
	}
	return to - from
}

func (x *index) shrinkIfSparse() {
	if len(x.slots) > slotsPerPage && x.count*4 < len(x.slots) {
		x.resize(x.count*2 + 1)
	}
}

// resize moves the index to at least size slots. Size 0 drops it.
func (x *index) resize(size int) {
	old := *x
	x.memory, x.slots = nil, nil
	if size > 0 {
		size = (size + slotsPerPage - 1) / slotsPerPage * slotsPerPage
		x.memory = mapMemory(size * slotSize)
		x.slots = unsafe.Slice((*slot)(unsafe.Pointer(&x.memory[0])), size)
		for _, filled := range old.slots {
			if filled.ref != 0 {
				x.place(filled)
			}
		}
	}
	if old.memory != nil {
		unmapMemory(old.memory)
	}
}
