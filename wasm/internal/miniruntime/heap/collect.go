package heap

import (
	"math/bits"
	"unsafe"
)

// poison fills freed objects under CollectAlways, so that a use of one shows.
const poison = 0xa5

// Collect frees the objects that the roots do not lead to.
//
// The objects that are still to be scanned are those both marked and in use, on the pages of toScan.
// So marking needs neither recursion nor memory of its own, however long a chain of objects is.
func (h *Heap) Collect() {
	h.withRoom, h.searchFrom, h.allocated, h.live = [2][classCount]pageLink{}, [len(h.searchFrom)]uintptr{}, 0, 0
	h.MarkRoots()
	for h.toScan != noPage {
		number := h.toScan.number()
		h.toScan, h.pages[number].queued = h.pages[number].next, false
		h.scanPage(number)
	}
	for number := uintptr(0); number < uintptr(len(h.pages)); {
		count := h.pages[number].pageCount()
		h.sweep(number)
		number += count
	}
}

// Mark keeps alive what any word in size bytes from an aligned address points to.
func (h *Heap) Mark(from unsafe.Pointer, size uintptr) {
	start, length := uintptr(h.Start), uintptr(len(h.pages))*pageSize
	for _, word := range unsafe.Slice((*uintptr)(from), size/wordSize) {
		if word-start < length {
			h.markObjectAt(word - start)
		}
	}
}

func (h *Heap) markObjectAt(offset uintptr) {
	number := offset / pageSize
	number -= uintptr(h.pages[number].offset)
	p := &h.pages[number]
	if p.size == 0 {
		return
	}
	place := uintptr(uint32(offset-number*pageSize) / p.size)
	if !p.inUse.has(place) || p.marked.has(place) {
		return
	}
	p.marked.set(place)
	if p.hasPointers && !p.queued {
		p.queued = true
		h.push(&h.toScan, number)
	}
}

func (h *Heap) scanPage(number uintptr) {
	p := &h.pages[number]
	for i := range p.marked {
		for waiting := p.marked[i] & p.inUse[i]; waiting != 0; waiting = p.marked[i] & p.inUse[i] {
			bit := bits.TrailingZeros64(waiting)
			p.inUse[i] &^= 1 << bit
			h.Mark(h.addressOf(number, uintptr(64*i+bit)), uintptr(p.size))
		}
	}
}

// sweep frees the unmarked objects of a page, and the page too if it has no others.
func (h *Heap) sweep(number uintptr) {
	p := &h.pages[number]
	if p.size == 0 {
		return
	}
	if h.CollectAlways {
		h.poisonUnmarked(number)
	}
	p.inUse, p.marked = p.marked, placeSet{}
	survivors := p.inUse.count()
	h.live += survivors * uintptr(p.size)
	if survivors == 0 {
		clear(h.pages[number : number+p.pageCount()])
	} else if !p.isFull() {
		class, _ := classOf(uintptr(p.size))
		h.push(h.listOf(class, p.hasPointers), number)
	}
}

func (h *Heap) poisonUnmarked(number uintptr) {
	p := &h.pages[number]
	for i := range p.inUse {
		for dead := p.inUse[i] &^ p.marked[i]; dead != 0; dead &= dead - 1 {
			object := unsafe.Slice((*byte)(h.addressOf(number, uintptr(64*i+bits.TrailingZeros64(dead)))), p.size)
			for at := range object {
				object[at] = poison
			}
		}
	}
}
