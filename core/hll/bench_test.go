package hll

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/axiomhq/hyperloglog"
)

func elements(prefix string, n int) [][]byte {
	all := make([][]byte, n)
	for i := range all {
		all[i] = strconv.AppendInt([]byte(prefix), int64(i), 10)
	}
	return all
}

// A pair holds the same elements in our sketch and in the peer's.
type pair struct {
	ours *Sketch
	peer *hyperloglog.Sketch
}

func newPair() pair { return pair{new(Sketch), hyperloglog.NewNoSparse()} }

func (p pair) clone() pair { return pair{p.ours.Clone(), p.peer.Clone()} }

func (p pair) with(prefix string, n int) pair {
	for _, e := range elements(prefix, n) {
		p.ours.Add(e)
		p.peer.Insert(e)
	}
	return p
}

// versus alternates two sides, each doing ops operations after an untimed
// prepare, and compares their quickest rounds, which other load disturbs least.
func versus(b *testing.B, ops int, prepare, ours, peer func()) {
	best := [2]time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		prepare()
		for i, side := range []func(){ours, peer} {
			start := time.Now()
			side()
			best[i] = min(best[i], time.Since(start))
		}
	}
	b.ReportMetric(float64(best[0])/float64(ops), "ns/op")
	b.ReportMetric(float64(best[1])/float64(ops), "peer-ns/op")
	b.ReportMetric(float64(best[1])/float64(best[0]), "x-peer")
}

func BenchmarkVersusAxiomAdd(b *testing.B) {
	for _, c := range []struct{ name, prefix string }{{"decimal", ""}, {"uuid", "6f1c2a9e-3b7d-4e58-9a40-c2d81f0"}} {
		b.Run(c.name, func(b *testing.B) {
			start, fresh := newPair().with("old", 1e6), elements(c.prefix, 20_000)
			var p pair
			versus(b, len(fresh), func() { p = start.clone() }, func() {
				for _, e := range fresh {
					p.ours.Add(e)
				}
			}, func() {
				for _, e := range fresh {
					p.peer.Insert(e)
				}
			})
		})
	}
}

// Sixteen different merges a round keep the branch predictor from learning one.
const mergesPerRound = 16

func BenchmarkVersusAxiomMerge(b *testing.B) {
	var sources, unrelated, nearly, whole [mergesPerRound]pair
	for i := range sources {
		name := strconv.Itoa(i) + ":"
		nearly[i] = newPair().with(name, 200_000)
		sources[i] = nearly[i].clone().with(name+"new", 1000)
		whole[i], unrelated[(i+1)%mergesPerRound] = sources[i], sources[i]
	}
	mergePeer := func(b *testing.B, into, from pair) {
		if err := into.peer.Merge(from.peer); err != nil {
			b.Fatal(err)
		}
	}
	for _, c := range []struct {
		name  string
		start *[mergesPerRound]pair
	}{{"half-rise", &unrelated}, {"few-rise", &nearly}, {"none-rise", &whole}} {
		b.Run(c.name, func(b *testing.B) {
			var into [mergesPerRound]pair
			versus(b, mergesPerRound, func() {
				for i, p := range c.start {
					into[i] = pair{new(Sketch), p.peer.Clone()}
					into[i].ours.Merge(p.ours)
				}
			}, func() {
				for i, p := range into {
					p.ours.Merge(sources[i].ours)
				}
			}, func() {
				for i, p := range into {
					mergePeer(b, p, sources[i])
				}
			})
		})
	}
	b.Run("union", func(b *testing.B) {
		var (
			u    Union
			into pair
		)
		versus(b, mergesPerRound, func() { u.Reset(); into = newPair() }, func() {
			for _, p := range sources {
				u.Add(p.ours)
			}
		}, func() {
			for _, p := range sources {
				mergePeer(b, into, p)
			}
		})
	})
}

func bySize(b *testing.B, sizes []float64, run func(b *testing.B, n float64, s *Sketch)) {
	for _, n := range sizes {
		b.Run(fmt.Sprintf("%.0f", n), func(b *testing.B) { run(b, n, sampled(seeded(1), n).sketch()) })
	}
}

var deltaSizes = []float64{1, 10, 100, 1e3, 1e4, 2e4, 1e5, 1e6, 1e8}

func BenchmarkVersusEntropy(b *testing.B) {
	bySize(b, deltaSizes[2:], func(b *testing.B, n float64, s *Sketch) {
		var data []byte
		for b.Loop() {
			data = s.AppendDelta(data[:0])
		}
		size := meanDeltaSize(n)
		b.ReportMetric(size, "bytes")
		b.ReportMetric(size/entropy(n), "x-entropy")
	})
}

func BenchmarkParseDelta(b *testing.B) {
	bySize(b, deltaSizes, func(b *testing.B, _ float64, s *Sketch) {
		data := s.AppendDelta(nil)
		for b.Loop() {
			if _, err := ParseDelta(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkCount(b *testing.B) {
	bySize(b, []float64{1, 1e3, 1e4, 1e8}, func(b *testing.B, _ float64, s *Sketch) {
		for b.Loop() {
			s.Count()
		}
	})
}

func BenchmarkUnionCount(b *testing.B) {
	for _, c := range []struct{ keys, elements int }{{3, 5}, {30, 1000}, {30, 1e5}, {365, 1e5}} {
		b.Run(fmt.Sprintf("%dx%d", c.keys, c.elements), func(b *testing.B) {
			rng, u, keys := seeded(1), new(Union), make([]*Sketch, c.keys)
			for i := range keys {
				keys[i] = sampled(rng, float64(c.elements)).sketch()
			}
			for b.Loop() {
				u.Reset()
				for _, s := range keys {
					u.Add(s)
				}
				u.Count()
			}
		})
	}
}

// Each change starts from a list of 1,000: one that is in cache, or one of 100 MB of them.
func BenchmarkList(b *testing.B) {
	const slotSize = 3200
	rng := seeded(1)
	state := sampled(rng, 1000).sketch().State()
	var tens [1024]*Sketch
	for i := range tens {
		tens[i] = sampled(rng, 10).sketch()
	}
	b.Run("merge-10", func(b *testing.B) {
		slot := make([]byte, 0, slotSize)
		for i := 0; b.Loop(); i++ {
			s := Borrow(append(slot, state...))
			s.Merge(tens[i%len(tens)])
		}
	})
	for _, slots := range []int{1, 1 << 15} {
		b.Run(fmt.Sprintf("raise-in-%d", slots), func(b *testing.B) {
			arena := make([]byte, slots*slotSize)
			for i := 0; b.Loop(); i++ {
				if i%slots == 0 {
					for at := 0; at < len(arena); at += slotSize {
						copy(arena[at:], state)
					}
				}
				at := i * 7919 % slots * slotSize
				s := Borrow(arena[at : at+len(state) : at+slotSize])
				s.Raise(Register{uint16(rng.Uint32() % Registers), 1})
			}
		})
	}
}
