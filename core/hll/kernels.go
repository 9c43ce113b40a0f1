package hll

import "encoding/binary"

// These are the portable kernels, which work on eight registers in a word. Each
// has an AVX2 twin. They rely on every byte, and every drop, being below 128.

const (
	eachByte   = 0x0101010101010101
	topBits    = 0x80 * eachByte
	lowNibbles = 0x0f * eachByte
)

func load(b []byte, i int) uint64        { return binary.LittleEndian.Uint64(b[i : i+8]) }
func store(b []byte, i int, word uint64) { binary.LittleEndian.PutUint64(b[i:i+8], word) }

// excess is max(a−b, 0) in each byte.
func excess(a, b uint64) uint64 {
	diff := (a | topBits) - b
	kept := diff & topBits
	return diff & (kept - kept>>7)
}

func higher(a, b uint64) uint64 { return b + excess(a, b) }
func lower(a, b uint64) uint64  { return a - excess(a, b) }

// mergeCellsSWAR lowers each side's cells by its drop, stopping at zero, keeps
// the higher in dst, and reports whether dst changed.
func mergeCellsSWAR(dst, src *cells, dstDrop, srcDrop uint8) bool {
	dropA, dropB := uint64(dstDrop)*eachByte, uint64(srcDrop)*eachByte
	var changed uint64
	for i := 0; i < cellBytes; i += 8 {
		a, b := load(dst[:], i), load(src[:], i)
		lowA, highA, lowB, highB := a&lowNibbles, a>>4&lowNibbles, b&lowNibbles, b>>4&lowNibbles
		if dropA|dropB != 0 {
			lowA, highA = excess(lowA, dropA), excess(highA, dropA)
			lowB, highB = excess(lowB, dropB), excess(highB, dropB)
		}
		merged := higher(lowA, lowB) | higher(highA, highB)<<4
		changed |= merged ^ a
		store(dst[:], i, merged)
	}
	return changed != 0
}

// pairWeights holds, for a byte of cells, their weight and, from bit 32, how many are zero.
var pairWeights = func() (weights [256]uint64) {
	for pair := range weights {
		for _, cell := range [2]int{pair & 15, pair >> 4} {
			if cell == 0 {
				weights[pair] += 1 << 32
			} else {
				weights[pair] += 1 << (overflow - 1) >> cell
			}
		}
	}
	return weights
}()

// weighCellsSWAR returns Σ 2^(14−cell) over cells 1 to 14, and the number of zero cells.
func weighCellsSWAR(c *cells) (above uint64, atBase int) {
	var sum uint64
	for i := 0; i < cellBytes; i += 4 {
		sum += pairWeights[c[i]] + pairWeights[c[i+1]] + pairWeights[c[i+2]] + pairWeights[c[i+3]]
	}
	return sum % (1 << 32), int(sum >> 32)
}

// spreadCellsSWAR raises each rank in dst to base plus its cell.
func spreadCellsSWAR(dst *ranks, src *cells, base uint8) {
	bases := uint64(base) * eachByte
	for i := 0; i < cellBytes; i += 8 {
		word := load(src[:], i)
		store(dst[:], i, higher(load(dst[:], i), word&lowNibbles+bases))
		store(dst[:], i+cellBytes, higher(load(dst[:], i+cellBytes), word>>4&lowNibbles+bases))
	}
}

// packCellsSWAR sets each cell to min(rank−base, overflow). No rank may be below base.
func packCellsSWAR(dst *cells, src *ranks, base uint8) {
	bases := uint64(base) * eachByte
	for i := 0; i < cellBytes; i += 8 {
		low, high := load(src[:], i)-bases, load(src[:], i+cellBytes)-bases
		store(dst[:], i, lower(low, lowNibbles)|lower(high, lowNibbles)<<4)
	}
}

func mergeRanksSWAR(dst, src *ranks) {
	for i := 0; i < Registers; i += 8 {
		store(dst[:], i, higher(load(dst[:], i), load(src[:], i)))
	}
}

func lowestRankSWAR(all *ranks) uint8 {
	lowest := load(all[:], 0)
	for i := 8; i < Registers; i += 8 {
		lowest = lower(lowest, load(all[:], i))
	}
	for shift := 32; shift >= 8; shift /= 2 {
		lowest = lower(lowest, lowest>>shift)
	}
	return uint8(lowest)
}

// markAboveSWAR marks exactly the registers whose rank is above floor.
func markAboveSWAR(dst *marks, src *ranks, floor uint8) {
	const gatherTopBits = 0x0002040810204081 // moves them into the top byte
	bias := uint64(127-floor) * eachByte
	for w := range dst {
		var word uint64
		for i := w * 64; i < w*64+64; i += 8 {
			word = word>>8 | (load(src[:], i)+bias)&topBits*gatherTopBits&(0xff<<56)
		}
		dst[w] = word
	}
}
