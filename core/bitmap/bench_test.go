package bitmap

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
)

// A shape fills the container that begins at base.
type shape func(r *rand.Rand, p pair, base uint64)

func scattered(density float64) shape {
	return func(r *rand.Rand, p pair, base uint64) {
		gap := func() uint64 { return uint64(r.ExpFloat64() / -math.Log1p(-density)) }
		for v := gap(); v < containerSpan; v += 1 + gap() {
			p.set(uint32(base + v))
		}
	}
}

func stretches(r *rand.Rand, p pair, base uint64) {
	for v := r.Uint64N(600); v < containerSpan; v += 2 + r.Uint64N(600) {
		from := v
		v = min(v+r.Uint64N(600), containerSpan)
		p.setRange(base+from, base+v)
	}
}

func mixed(r *rand.Rand, p pair, base uint64) {
	[]shape{scattered(0.3), scattered(0.01), stretches}[r.IntN(3)](r, p, base)
}

func generate(seed int, ids uint64, fill shape) pair {
	r, p := seeded(seed), newPair()
	for base := uint64(0); base < ids; base += containerSpan {
		fill(r, p, base)
	}
	p.compact()
	return p
}

// versus takes turns between the two and compares their quickest, which noise affects least.
func versus(b *testing.B, ours, peer func()) {
	best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	for b.Loop() {
		for i, run := range []func(){ours, peer} {
			start := time.Now()
			run()
			best[i] = min(best[i], time.Since(start))
		}
	}
	b.ReportMetric(float64(best[0]), "ns/op")
	b.ReportMetric(float64(best[1])/float64(best[0]), "x-peer")
}

func BenchmarkVersusRoaring(b *testing.B) {
	for _, data := range []struct {
		name string
		ids  uint64
		fill shape
	}{
		{"50%_of_10M", 10e6, scattered(0.5)},
		{"30%_of_10M", 10e6, scattered(0.3)},
		{"10%_of_10M", 10e6, scattered(0.1)},
		{"1%_of_10M", 10e6, scattered(0.01)},
		{"0.1%_of_100M", 100e6, scattered(0.001)},
		{"runs_in_10M", 10e6, stretches},
		{"mixed_in_10M", 10e6, mixed},
	} {
		b.Run(data.name, func(b *testing.B) {
			x, y := generate(1, data.ids, data.fill), generate(2, data.ids, data.fill)
			for _, op := range operations[:2] {
				b.Run(op.name, func(b *testing.B) {
					versus(b, func() { op.ours(x.ours, y.ours) }, func() { op.peer(x.peer, y.peer) })
				})
			}
			b.Run("AndCount", func(b *testing.B) {
				versus(b, func() { AndCount(x.ours, y.ours) }, func() { x.peer.AndCardinality(y.peer) })
			})
		})
	}
}

func BenchmarkVersusRoaringSetMillionSpread(b *testing.B) {
	fill := func(set func(uint32)) {
		r := seeded(1)
		for range 1_000_000 {
			set(r.Uint32())
		}
	}
	versus(b, func() {
		var ours Bitmap
		fill(func(id uint32) { ours.Set(id) })
	}, func() { fill(roaring.New().Add) })
}

func BenchmarkFlipEverything(b *testing.B) {
	for b.Loop() {
		new(Bitmap).FlipRange(0, idLimit)
	}
}

func BenchmarkMergeOneID(b *testing.B) {
	big, delta := generate(1, 100e6, scattered(0.01)).ours, Of(50e6)
	for b.Loop() {
		big.Merge(delta)
		big.Remove(delta)
	}
}

func BenchmarkBytes(b *testing.B) {
	dense := generate(1, 8<<20, scattered(0.5)).ours
	flat, portable := make([]byte, 1<<20), dense.AppendPortable(nil)
	dense.ReadBytes(flat, 0)
	measure := func(name string, size int, run func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				run()
			}
		})
	}
	measure("ReadBytes", len(flat), func() { dense.ReadBytes(flat, 0) })
	measure("WriteBytes", len(flat), func() { new(Bitmap).WriteBytes(flat, 0) })
	measure("WriteField", 9, func() { dense.WriteBytes(flat[77:86], 77) })
	measure("AppendPortable", len(portable), func() { dense.AppendPortable(portable[:0]) })
	measure("ParsePortable", len(portable), func() {
		if _, err := ParsePortable(portable); err != nil {
			b.Fatal(err)
		}
	})
}
