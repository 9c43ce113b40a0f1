//go:build !cgo

package local

const cacheIsOnHeap = true

func tuneAllocator() {}
func trimAllocator() {}
