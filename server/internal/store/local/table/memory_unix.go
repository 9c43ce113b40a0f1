//go:build unix

package table

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapMemory returns zeroed memory outside the Go heap. Like make, it panics when there is none.
func mapMemory(size int) []byte {
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic(fmt.Errorf("mapping %d bytes for the key table: %w", size, err))
	}
	return unsafe.Slice((*byte)(start), size)
}

func unmapMemory(memory []byte) {
	// Only the limit on mappings can fail this, and then the memory merely stays in use.
	_ = unix.MunmapPtr(unsafe.Pointer(&memory[0]), uintptr(len(memory)))
}
