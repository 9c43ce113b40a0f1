package table

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapMemory returns zeroed memory outside the Go heap. Like make, it panics when there is none.
func mapMemory(size int) []byte {
	start, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		panic(fmt.Errorf("mapping %d bytes for the key table: %w", size, err))
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, start)), size)
}

func unmapMemory(memory []byte) {
	// This fails only for an address that VirtualAlloc did not return.
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&memory[0])), 0, windows.MEM_RELEASE)
}
