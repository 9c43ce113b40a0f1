//go:build cgo

package local

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void tune_allocator(void) {
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
}
static void trim_allocator(void) { malloc_trim(0); }
#else
static void tune_allocator(void) {}
static void trim_allocator(void) {}
#endif
*/
import "C"

// With cgo, Pebble takes its cache and memtables from C's allocator.
const cacheIsOnHeap = false

// Left alone, glibc keeps what one thread frees away from the others, and a cache of 67 MiB took 200.
func tuneAllocator() { C.tune_allocator() }
func trimAllocator() { C.trim_allocator() }
