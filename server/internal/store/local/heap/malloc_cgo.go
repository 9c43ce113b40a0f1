//go:build cgo

package heap

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
// Left alone, glibc keeps what one thread frees away from the others, and a cache of 67 MiB took 200.
// This must run before Go starts its threads.
__attribute__((constructor)) static void tune_allocator(void) {
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
}
static void trim_allocator(void) { malloc_trim(0); }
#else
static void trim_allocator(void) {}
#endif
*/
import "C"

// HoldsPebbleCache is false: with cgo, Pebble takes its cache and memtables from C's allocator.
const HoldsPebbleCache = false

// TrimMalloc returns the C allocator's free memory to the system.
func TrimMalloc() { C.trim_allocator() }
