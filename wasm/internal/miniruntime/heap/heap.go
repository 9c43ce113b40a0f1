// Package heap is the module's allocator and garbage collector, for one thread.
//
// Memory is cut into pages. A page holds objects of one size, or is a part of one larger object. A table
// with an entry for each page lies after the last one, and moves up when the heap grows:
//
//	| page 0 | page 1 | … | page n-1 | table | the end of memory
//
// The collector is conservative. It knows only whether an object may hold pointers, and takes any aligned
// word that points into an object for one. So it needs none of the compiler's tables, and it never moves
// an object.
//
// The builder links this package beneath Go's runtime. It must not allocate, and has no initialisation.
package heap

import (
	"math/bits"
	"unsafe"
)

const (
	// A bitmap's container is two whole pages.
	pageSize = 4096
	wordSize = 8
	// Small objects have the sizes 16, 32, 48 and 64, and then four sizes for each doubling. So rounding
	// up wastes at most a fifth of the larger ones.
	minSize    = 16
	maxSmall   = pageSize / 2
	classCount = 24

	// minAllowance is how much may be allocated between two collections of a small heap.
	minAllowance = 256 << 10
)

// Host is the memory that a heap lives in.
type Host struct {
	// Start is where the heap begins. It is aligned to 16 bytes.
	Start unsafe.Pointer
	// Grow makes sure of size bytes from Start on, or reports that it cannot.
	Grow func(size uintptr) bool
	// MarkRoots calls Heap.Mark for all memory outside the heap that may point into it.
	MarkRoots func()
}

// Heap is ready for use once its Host is set.
type Heap struct {
	Host
	// CollectAlways makes each allocation collect first, and each collection overwrite what it frees. It is for tests.
	CollectAlways bool

	pages []page
	// withRoom starts, for each class, the list of pages that have a free place. A page has only objects
	// with pointers, or only ones without.
	withRoom [2][classCount]pageLink
	// searchFrom[n-1] is a page before which there are no n free ones in a row.
	searchFrom [16]uintptr
	// toScan starts the list of pages with objects that are marked, and not yet scanned.
	toScan pageLink
	// allocated is the bytes handed out since the last collection, and live is those that survived it.
	allocated, live uintptr
}

// classOf returns the class of a small size, and the size that it is rounded up to.
func classOf(size uintptr) (class, rounded uintptr) {
	shift := uintptr(max(bits.Len32(uint32(size-1))-3, 4))
	steps := (size-1)>>shift + 1
	return 4*(shift-4) + steps - 1, steps << shift
}

// Allocate returns zeroed memory for a size above 0, or nil if there is no more.
func (h *Heap) Allocate(size uintptr, hasPointers bool) unsafe.Pointer {
	// Waiting for half of what is live keeps the collector's share of the time the same at any size.
	if h.allocated+size <= max(h.live/2, minAllowance) && !h.CollectAlways {
		if object := h.allocateNow(size, hasPointers); object != nil {
			return object
		}
	}
	h.Collect()
	return h.allocateNow(size, hasPointers)
}

func (h *Heap) allocateNow(size uintptr, hasPointers bool) (object unsafe.Pointer) {
	if size <= maxSmall {
		object, size = h.allocateSmall(size, hasPointers)
	} else if size <= maxHeap {
		object, size = h.allocateLarge(size, hasPointers)
	}
	if object != nil {
		h.allocated += size
		clear(unsafe.Slice((*byte)(object), size))
	}
	return object
}

func (h *Heap) allocateSmall(size uintptr, hasPointers bool) (object unsafe.Pointer, rounded uintptr) {
	class, rounded := classOf(size)
	list := h.listOf(class, hasPointers)
	if *list == noPage {
		number, ok := h.takePages(1, rounded, hasPointers)
		if !ok {
			return nil, 0
		}
		h.push(list, number)
	}
	number := list.number()
	p := &h.pages[number]
	place := p.inUse.firstClear()
	p.inUse.set(place)
	if p.isFull() {
		*list = p.next
	}
	return h.addressOf(number, place), rounded
}

func (h *Heap) allocateLarge(size uintptr, hasPointers bool) (object unsafe.Pointer, rounded uintptr) {
	count := (size + pageSize - 1) / pageSize
	number, ok := h.takePages(count, count*pageSize, hasPointers)
	if !ok {
		return nil, 0
	}
	h.pages[number].inUse.set(0)
	return h.addressOf(number, 0), count * pageSize
}

func (h *Heap) listOf(class uintptr, hasPointers bool) *pageLink {
	if hasPointers {
		return &h.withRoom[1][class]
	}
	return &h.withRoom[0][class]
}
