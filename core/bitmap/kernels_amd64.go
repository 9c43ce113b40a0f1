//go:build !noasm

package bitmap

import "github.com/headcount/headcount/core/internal/cpu"

func combineBitsets(op operation, out, a, b *bitset) int {
	if cpu.HasAVX2 {
		return combineBitsetsAVX2(op, out, a, b)
	}
	return combineBitsetsGo(op, out, a, b)
}

func countAnd(a, b *bitset) int {
	if cpu.HasAVX2 {
		return countAndAVX2(a, b)
	}
	return countAndGo(a, b)
}

func countShared(a, b []uint16) int {
	if cpu.HasAVX2 && len(a) >= 8 && len(b) >= 8 {
		shared, doneA, doneB := countSharedAVX2(a, b)
		return shared + countSharedByMerge(a[doneA:], b[doneB:])
	}
	return countSharedGo(a, b)
}

func extract(out []uint16, s *bitset) {
	words, n := 0, 0
	if cpu.HasAVX2 { // which includes POPCNT
		words, n = extractPOPCNT(out, s)
	}
	extractGo(out[n:], s, words)
}

// extractPOPCNT stops near the end of out, and returns how many words it has
// read and how many values it has written.
//
//go:noescape
func extractPOPCNT(out []uint16, s *bitset) (words, n int)

//go:noescape
func combineBitsetsAVX2(op operation, out, a, b *bitset) int

//go:noescape
func countAndAVX2(a, b *bitset) int

// countSharedAVX2 needs eight values on each side, and stops when either has
// fewer left. What a[doneA:] and b[doneB:] share is still to be counted.
//
//go:noescape
func countSharedAVX2(a, b []uint16) (shared, doneA, doneB int)
