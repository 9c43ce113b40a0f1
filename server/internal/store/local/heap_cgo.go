//go:build cgo

package local

// With cgo, Pebble takes its cache and memtables from C's allocator.
const cacheIsOnHeap = false
