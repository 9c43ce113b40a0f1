package heap

import (
	"math/bits"
	"unsafe"
)

const (
	// maxHeap is all that a 32-bit memory can hold.
	maxHeap = 1<<32 - 1
	// The heap grows by an eighth, so that moving its table takes little time in all.
	growthDivisor = 8
	minGrowth     = 16
)

// page is an entry of the table. The zero value is that of a free page.
type page struct {
	// size is that of the page's objects, or of the one object that it is a part of.
	size uint32
	// offset is how many pages of that object come before this one. The rest is set only where it is 0.
	offset uint32
	// next links the page into one of Heap.withRoom or, during a collection, into Heap.toScan.
	next                pageLink
	hasPointers, queued bool
	// inUse has the places that hold an object. A collection takes out those that it has scanned.
	inUse, marked placeSet
}

func (p *page) isFull() bool { return (p.inUse.firstClear()+1)*uintptr(p.size) > pageSize }

// pageCount returns how many pages the entry stands for.
func (p *page) pageCount() uintptr { return max(uintptr(p.size)/pageSize, 1) }

// pageLink is a page's number plus one, so that a zeroed Heap has empty lists.
type pageLink uint32

const noPage pageLink = 0

func (l pageLink) number() uintptr { return uintptr(l) - 1 }

func (h *Heap) push(list *pageLink, number uintptr) {
	h.pages[number].next, *list = *list, pageLink(number+1)
}

// placeSet has a bit for each place that a page can have.
type placeSet [pageSize / minSize / 64]uint64

func (s *placeSet) has(place uintptr) bool { return s[place/64]>>(place%64)&1 != 0 }

func (s *placeSet) set(place uintptr) { s[place/64] |= 1 << (place % 64) }

func (s *placeSet) firstClear() uintptr {
	for i, word := range s {
		if ^word != 0 {
			return uintptr(64*i + bits.TrailingZeros64(^word))
		}
	}
	return uintptr(64 * len(s))
}

func (s *placeSet) count() (count uintptr) {
	for _, word := range s {
		count += uintptr(bits.OnesCount64(word))
	}
	return count
}

func (h *Heap) addressOf(number, place uintptr) unsafe.Pointer {
	return unsafe.Add(h.Start, number*pageSize+place*uintptr(h.pages[number].size))
}

// takePages gives count pages in a row to objects of a size, and returns the first.
func (h *Heap) takePages(count, size uintptr, hasPointers bool) (first uintptr, ok bool) {
	// Only a collection frees pages, so between two of them a search goes on where the last one ended.
	remembered := uintptr(len(h.searchFrom))
	first = h.findFree(h.searchFrom[min(count, remembered)-1], count)
	if count <= remembered {
		h.searchFrom[count-1] = first
	}
	if first+count > uintptr(len(h.pages)) && !h.growTo(first+count) {
		return 0, false
	}
	for offset := range count {
		h.pages[first+offset] = page{size: uint32(size), offset: uint32(offset), hasPointers: hasPointers}
	}
	return first, true
}

// findFree returns the start of the next count free pages in a row, which may reach past the heap's end.
func (h *Heap) findFree(from, count uintptr) (first uintptr) {
	first = from
	for at := from; at < first+count && at < uintptr(len(h.pages)); {
		p := &h.pages[at]
		at += p.pageCount() - uintptr(p.offset)
		if p.size != 0 {
			first = at
		}
	}
	return first
}

// growTo makes the heap at least count pages long.
func (h *Heap) growTo(count uintptr) bool {
	old := uintptr(len(h.pages))
	// Near the limit it takes half of what is left each time, since each step moves the whole table.
	for extra := max(old/growthDivisor, minGrowth); old+extra > count; extra /= 2 {
		if h.resize(old + extra) {
			return true
		}
	}
	return h.resize(count)
}

func (h *Heap) resize(count uintptr) bool {
	size := count * (pageSize + unsafe.Sizeof(page{}))
	if size > maxHeap || !h.Grow(size) {
		return false
	}
	table := unsafe.Slice((*page)(unsafe.Add(h.Start, count*pageSize)), count)
	clear(table[copy(table, h.pages):])
	h.pages = table
	return true
}
