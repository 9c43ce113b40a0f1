//go:build ignore

package runtime

import (
	"internal/runtime/heap"
	"internal/runtime/sys"
	"unsafe"
)

const (
	// The stack never grows. The core does not recurse, and its largest frames hold a sketch or a bitset.
	miniStackSize = 128 << 10
	// Each function checks that its frame leaves this much, which is for those that do not check.
	miniStackGuard = 4 << 10

	miniMemoryPage = 64 << 10
)

var (
	// miniStack has no pointers in its type, so the linker puts it outside the variables that are roots.
	miniStack [miniStackSize / 8]uint64
	miniHeap  heap.Heap
	miniSeed  uint64
	// miniCollectAlways is set by the builder, for tests.
	miniCollectAlways string
)

// miniStart does the little of Go's start-up that a program without goroutines needs.
func miniStart() {
	g0.m, m0.g0 = &m0, &g0
	// Joining strings asks for the bounds, to copy a result that would point into the stack.
	g0.stack.lo = uintptr(unsafe.Pointer(&miniStack))
	g0.stack.hi, g0.stackguard0 = g0.stack.lo+miniStackSize, g0.stack.lo+miniStackGuard
	miniHeap.Host = heap.Host{Start: unsafe.Pointer(alignUp(firstmoduledata.end, 16)), Grow: miniGrow, MarkRoots: miniMarkRoots}
	miniHeap.CollectAlways = miniCollectAlways != ""
	random_get((*byte)(unsafe.Pointer(&miniSeed)), 8)
	alginit()
	// The linker's order can put a package that imports nothing before the runtime, whose variables it needs.
	miniInitialize(runtime_inittasks)
	miniInitialize(firstmoduledata.inittasks)
}

// miniInitialize runs the tasks that have not run. A task is a header and then its functions.
func miniInitialize(tasks []*initTask) {
	const done = 2
	for _, task := range tasks {
		if task.state == done {
			continue
		}
		task.state = done
		for i := range uintptr(task.nfns) {
			function := add(unsafe.Pointer(task), unsafe.Sizeof(*task)+8*i)
			(*(*func())(unsafe.Pointer(&function)))()
		}
	}
}

func miniGrow(size uintptr) bool {
	pages := int32(divRoundUp(uintptr(miniHeap.Start)+size, miniMemoryPage)) - currentMemory()
	return pages <= 0 || growMemory(pages) >= 0
}

// miniMarkRoots can leave out WebAssembly's locals: at each call, Go has all live values on its stack.
func miniMarkRoots() {
	module := &firstmoduledata
	miniMarkBetween(module.data, module.edata)
	miniMarkBetween(module.bss, module.ebss)
	miniMarkBetween(sys.GetCallerSP(), g0.stack.hi)
}

func miniMarkBetween(from, to uintptr) {
	from = alignDown(from, 8)
	miniHeap.Mark(unsafe.Pointer(from), to-from)
}

// miniCrash prints a message and ends the instance, as a panic does in Go's own runtime.
//
//go:nosplit
func miniCrash(message string) {
	g0.stackguard0 = 0 // the stack may be what has run out
	write1(2, unsafe.Pointer(unsafe.StringData(message)), int32(len(message)))
	exit(2)
	abort()
}

// miniOutOfBounds is what the builder makes every failed check of an index call.
func miniOutOfBounds() { miniCrash("panic: runtime error: index or slice bounds out of range") }
