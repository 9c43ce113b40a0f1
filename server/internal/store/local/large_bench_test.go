package local

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

// openWithBitmaps returns a store on a real disk with two bitmaps of 100M bits, of which one in every is set.
func openWithBitmaps(b *testing.B, options Options, every int) *Store {
	s, random := open(b, options), rand.New(rand.NewPCG(1, 2))
	for _, key := range []string{"a", "b"} {
		bits := new(bitmap.Bitmap)
		for id := 0; id < 100_000_000; id += 1 + random.IntN(2*every-1) {
			bits.Set(uint32(id))
		}
		storetest.Must(s.Apply(b.Context(), store.Batch{Changes: []store.Change{{Op: store.SetBits, Key: key, Bits: bits}}}))(b)
	}
	return s
}

func BenchmarkCombine(b *testing.B) {
	for name, every := range map[string]int{"sparse": 1000, "dense": 2} {
		b.Run(name, func(b *testing.B) {
			tx := openWithBitmaps(b, Options{Dir: b.TempDir()}, every).NewTx()
			and := func(_, _ uint64, source func(int) *bitmap.Bitmap) *bitmap.Bitmap {
				return bitmap.And(source(0), source(1))
			}
			b.ReportAllocs()
			for b.Loop() {
				tx.Want("both", WholeValue, true)
				tx.Want("a", WholeValue, false)
				tx.Want("b", WholeValue, false)
				tx.ExpectSlowWork()
				if err := errors.Join(tx.Run(func() { tx.Combine("both", []string{"a", "b"}, false, and) }), tx.Wait()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReadColdChunks(b *testing.B) {
	options := Options{Dir: b.TempDir(), Memory: minMemory}
	s := openWithBitmaps(b, options, 33)
	if err := errors.Join(s.disk.Pebble.Flush(), s.Close()); err != nil {
		b.Fatal(err)
	}
	s = open(b, options)
	for b.Loop() {
		for _, key := range []string{"a", "b"} {
			if err := store.WalkBitmap(b.Context(), s, key, func(*bitmap.Bitmap) {}); err != nil {
				b.Fatal(err)
			}
		}
	}
}
