//go:build ignore

// Each function here takes the place of the runtime's own of that name. The linker then drops all that
// only the old one reached. The builder fails if the runtime has no such function.

package runtime

import "unsafe"

// The runtime's initialisers start goroutines, and set up what is no longer linked.
func init() {}

// A variable of the runtime holds the addresses of these two. The builder refuses all that calls them.

func chansend(*hchan, unsafe.Pointer, bool, uintptr) bool { return false }
func chanrecv(*hchan, unsafe.Pointer, bool) (_, _ bool)   { return }

// Allocation. The collector never runs beside the program, so there are no write barriers.

func mallocgc(size uintptr, typ *_type, _ bool) unsafe.Pointer {
	if size == 0 {
		return unsafe.Pointer(&zerobase)
	}
	object := miniHeap.Allocate(size, typ != nil && typ.Pointers())
	if object == nil {
		miniCrash("fatal error: out of memory")
	}
	return object
}

func bulkBarrierPreWrite(_, _, _ uintptr, _ *_type)        {}
func bulkBarrierPreWriteSrcOnly(_, _, _ uintptr, _ *_type) {}
func wbBufFlush()                                          {}

// Random numbers, which only seed the hashes of maps. This is SplitMix64.

func rand() uint64 {
	miniSeed += 0x9e3779b97f4a7c15
	mixed := (miniSeed ^ miniSeed>>30) * 0xbf58476d1ce4e5b9
	mixed = (mixed ^ mixed>>27) * 0x94d049bb133111eb
	return mixed ^ mixed>>31
}

func bootstrapRand() uint64 { return rand() }

// Failures. Nothing can recover, so each ends the instance at once.

func gopanic(value any) {
	switch message := value.(type) {
	case string:
		miniCrash("panic: " + message)
	case plainError:
		miniCrash("panic: " + string(message))
	case boundsError:
		miniOutOfBounds()
	case errorString:
		miniCrash("panic: runtime error: " + string(message))
	}
	// Calling a method such as Error would need tables that are not linked.
	miniCrash("panic: with an error or another value; build with the stock runtime to see it")
}

func throw(message string) { miniCrash(message) }
func fatal(message string) { miniCrash(message) }

func sigpanic()  { miniCrash("panic: runtime error: invalid memory address or nil pointer dereference") }
func panicwrap() { sigpanic() }

func panicdottypeE(_, _, _ *_type)       { miniCrash("panic: interface conversion") }
func panicdottypeI(_ *itab, _, _ *_type) { miniCrash("panic: interface conversion") }

// The assembly that grows a stack calls one of these. For g0's it is the first.

//go:nosplit
func badmorestackg0()      { miniCrash("fatal error: stack overflow") }
func badmorestackgsignal() {}
func newstack()            {}

//go:nosplit
func notInitialized1() { miniCrash("fatal error: call _initialize first") }

// There is one thread, so package sync has nothing to pin.
func procPin() int { return 0 }
func procUnpin()   {}
