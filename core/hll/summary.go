package hll

import (
	"encoding/binary"
	"math"
)

// A summary is what the estimator needs to know of the registers. Any rise
// changes it, so comparing summaries tells whether a merge did anything.
type summary struct {
	sum       uint64 // Σ 2^(50−rank) over ranks 1 to 50: at most 2^63
	nonZero   uint16
	saturated uint16 // registers at MaxRank
}

// summarySize bytes end the state of every sketch but a bare list.
const summarySize = 12

func loadSummary(state []byte) summary {
	b := state[len(state)-summarySize:]
	return summary{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint16(b[8:]), binary.LittleEndian.Uint16(b[10:])}
}

func (t summary) store(state []byte) {
	b := state[len(state)-summarySize:]
	binary.LittleEndian.PutUint64(b, t.sum)
	binary.LittleEndian.PutUint16(b[8:], t.nonZero)
	binary.LittleEndian.PutUint16(b[10:], t.saturated)
}

// weight is a non-zero rank's share of the sum.
func weight(rank uint8) uint64 { return 1 << (MaxRank - 1) >> (rank % 64) }

// raised returns the summary after one register rose.
func (t summary) raised(from, to uint8) summary {
	if from == 0 {
		t.nonZero++
	} else {
		t.sum -= weight(from)
	}
	if to == MaxRank {
		t.saturated++
	}
	t.sum += weight(to)
	return t
}

// count is Ertl's improved estimator (arXiv 1702.01284). Here and below, each
// product is converted before it is added: that forbids a fused multiply-add,
// which would round differently on arm64.
func (t summary) count() uint64 {
	return t.finish((float64(t.sum) + t.saturatedTerm()) / (1 << (MaxRank - 1)))
}

// roundsUnlikeRedis reports whether the order of the estimator's additions can
// show in its count. That takes saturated registers and a count in the billions.
func (t summary) roundsUnlikeRedis(count uint64) bool { return t.saturated > 0 && count > 1<<32 }

// countByRank is count with its additions in Redis's order.
func (t summary) countByRank(h *histogram) uint64 {
	z := t.saturatedTerm()
	for rank := MaxRank - 1; rank > 0; rank-- {
		z = float64((z + float64(h[rank])) / 2)
	}
	return t.finish(z)
}

func (t summary) saturatedTerm() float64 {
	return float64(Registers * tau(float64(Registers-t.saturated)/Registers))
}

func (t summary) finish(z float64) uint64 {
	if t.nonZero == 0 {
		return 0
	}
	z = float64(z) + float64(Registers*sigma(float64(Registers-t.nonZero)/Registers))
	estimate := math.Round(Registers * Registers / (2 * math.Ln2) / z)
	if estimate >= 1<<63 {
		return math.MaxInt64
	}
	return uint64(estimate)
}

// sigma corrects for the share x < 1 of registers that are zero.
func sigma(x float64) float64 {
	for z, y := x, 1.0; ; y *= 2 {
		x = float64(x * x)
		next := z + float64(x*y)
		if next == z {
			return z
		}
		z = next
	}
}

// tau corrects for the share 1−x of registers that are saturated.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	for z, y := 1-x, 0.5; ; y /= 2 {
		x = math.Sqrt(x)
		next := z - float64((1-x)*(1-x)*y)
		if next == z {
			return z / 3
		}
		z = next
	}
}
