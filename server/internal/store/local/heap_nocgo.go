//go:build !cgo

package local

const cacheIsOnHeap = true

func trimAllocator() {}
