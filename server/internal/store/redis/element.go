package redis

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/hll"
)

// The constants of MurmurHash64A as Redis uses it, and the multiplier's inverse modulo 2⁶⁴.
const (
	murmurSeed       uint64 = 0xadc83b19
	murmurMultiplier uint64 = 0xc6a4a7935bd1e995
	murmurInverse    uint64 = 0x5f7a0ea7e59b19bd
	indexBits               = 14
)

// appendElement appends the 8 bytes that hash to a register, by running the hash backwards. A PFADD
// of such elements merges a delta atomically, and far faster than PFMERGE does into a sparse key.
func appendElement(dst []byte, r hll.Register) []byte {
	unshift := func(word uint64) uint64 { return word ^ word>>47 }
	multiplier := murmurMultiplier // a variable, so that the product may wrap
	hash := uint64(r.Index) | uint64(1)<<(indexBits+r.Rank-1)
	mixed := unshift(unshift(hash)*murmurInverse)*murmurInverse ^ murmurSeed ^ 8*multiplier
	return binary.LittleEndian.AppendUint64(dst, unshift(mixed*murmurInverse)*murmurInverse)
}
