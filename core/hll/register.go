package hll

import (
	"encoding/binary"
	"math/bits"
)

const (
	// Registers is the number of registers in a sketch.
	Registers = 16384
	// MaxRank is the highest value a register can hold.
	MaxRank = 51

	indexBits = 14
	rankBits  = 6
)

// A Register is all that a sketch keeps of an element: which register it
// raises, and to what rank.
type Register struct {
	Index uint16 // below Registers
	Rank  uint8  // 1 to MaxRank
}

// RegisterOf returns the register that element raises.
func RegisterOf(element []byte) Register {
	h := murmur64A(element)
	return Register{
		Index: uint16(h % Registers),
		Rank:  uint8(bits.TrailingZeros64(h>>indexBits|1<<(MaxRank-1)) + 1),
	}
}

func (r Register) valid() bool { return r.Index < Registers && r.Rank-1 < MaxRank }

// murmur64A is MurmurHash64A with Redis's seed.
func murmur64A(data []byte) uint64 {
	const (
		seed  = 0xadc83b19
		mix   = 0xc6a4a7935bd1e995
		shift = 47
	)
	n := uint(len(data))
	h := seed ^ uint64(n)*mix
	for i := uint(0); i+8 <= n; i += 8 {
		k := binary.LittleEndian.Uint64(data[i:i+8]) * mix
		h = (h ^ (k^k>>shift)*mix) * mix
	}
	if rest := n % 8; rest != 0 {
		// Overlapping loads read the tail without a loop over its bytes.
		var tail uint64
		switch {
		case n > 8:
			tail = binary.LittleEndian.Uint64(data[n-8:]) >> ((64 - 8*rest) % 64)
		case n >= 4:
			tail = uint64(binary.LittleEndian.Uint32(data)) | uint64(binary.LittleEndian.Uint32(data[n-4:]))<<(8*(n-4)%64)
		default:
			tail = uint64(data[0]) | uint64(data[n/2])<<(8*(n/2)) | uint64(data[n-1])<<(8*(n-1))
		}
		h = (h ^ tail) * mix
	}
	h = (h ^ h>>shift) * mix
	return h ^ h>>shift
}
