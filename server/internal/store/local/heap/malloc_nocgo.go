//go:build !cgo

package heap

// HoldsPebbleCache is true: without cgo, Pebble's cache and memtables are on the Go heap.
const HoldsPebbleCache = true

// TrimMalloc does nothing without cgo.
func TrimMalloc() {}
