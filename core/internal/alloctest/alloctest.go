// Package alloctest lets a fuzzer check that a parser takes memory in proportion to its input.
package alloctest

import (
	"runtime"
	"testing"
)

const (
	// fixed covers a dense sketch with its scratch space, and what the test's runtime allocates meanwhile.
	fixed = 128 << 10
	// perByte covers a struct for each item of a few bytes, in a slice that grows by copying.
	perByte = 256
)

// Check fails the test if parse allocates out of proportion to the input.
func Check(t *testing.T, input []byte, parse func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	parse()
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > fixed+perByte*uint64(len(input)) {
		t.Fatalf("parsing %d bytes allocated %d", len(input), taken)
	}
}
