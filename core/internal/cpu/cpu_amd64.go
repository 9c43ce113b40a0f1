//go:build !noasm

package cpu

func cpuid(leaf uint32) (eax, ebx, ecx uint32)

// xgetbv returns the low half of XCR0. It faults unless CPUID reports OSXSAVE.
func xgetbv() uint32

func detectAVX2() bool {
	const (
		popcnt  = 1 << 23 // leaf 1, ECX
		osxsave = 1 << 27
		avx     = 1 << 28
		avx2    = 1 << 5      // leaf 7, EBX
		vectors = 1<<1 | 1<<2 // XCR0: the system saves XMM and YMM registers
	)
	if highestLeaf, _, _ := cpuid(0); highestLeaf < 7 {
		return false
	}
	if _, _, ecx := cpuid(1); ecx&(popcnt|osxsave|avx) != popcnt|osxsave|avx {
		return false
	}
	_, ebx, _ := cpuid(7)
	return ebx&avx2 != 0 && xgetbv()&vectors == vectors
}
