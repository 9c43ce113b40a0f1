package storetest

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

// Bitmap reads the whole of a bitmap.
func Bitmap(t testing.TB, from store.Keys, key string) *bitmap.Bitmap {
	t.Helper()
	whole := new(bitmap.Bitmap)
	if err := store.WalkBitmap(t.Context(), from, key, func(part *bitmap.Bitmap) { whole.Merge(part) }); err != nil {
		t.Fatal(err)
	}
	return whole
}

const chunkIDs = 1 << store.ChunkShift

// checkSnapshot reads every range of keys, in the listed chunks and in one that no key has.
func checkSnapshot(t *testing.T, snapshot store.Bitmaps, wanted ...*bitmap.Bitmap) {
	t.Helper()
	chunks := snapshot.Chunks()
	want(t, "chunks ascend", slices.Equal(chunks, slices.Collect(bitmap.Of(chunks...).All())), true)
	for key, bits := range wanted {
		want(t, "count", snapshot.Count(key), bits.Count())
		for chunk := range store.ChunksOf(bits) {
			want(t, fmt.Sprint("chunk ", chunk, " is listed"), slices.Contains(chunks, chunk), true)
		}
	}
	err := store.EachChunk(t.Context(), append(slices.Clone(chunks), 9999), func(ctx context.Context, chunk uint32) error {
		for from := range wanted {
			for to := from; to <= len(wanted); to++ {
				parts, err := snapshot.Read(ctx, chunk, from, to)
				if err != nil {
					return err
				}
				if !slices.EqualFunc(parts, wanted[from:to], func(part, whole *bitmap.Bitmap) bool {
					return bitmap.XorCount(part, whole.Slice(uint64(chunk)*chunkIDs, uint64(chunk+1)*chunkIDs)) == 0
				}) {
					return fmt.Errorf("chunk %d of keys %d to %d differs", chunk, from, to)
				}
			}
		}
		return nil
	})
	want(t, "reads", err, nil)
}

func bitmapsAreReadByChunk(t *testing.T, s store.Store) {
	random, none := rand.New(rand.NewPCG(4, 5)), new(bitmap.Bitmap)
	small, large := bitmap.Of(0, chunkIDs-1, chunkIDs, 40*chunkIDs+5), new(bitmap.Bitmap)
	if !s.Traits().FlatBitmaps {
		small.Set(math.MaxUint32)
	}
	large.SetRange(7*chunkIDs-100, 8*chunkIDs+100)
	for range 30_000 {
		large.Set(random.Uint32N(1 << random.IntN(21)))
	}
	Apply(t, s, store.Change{Op: store.SetBits, Key: "small", Bits: small}, store.Change{Op: store.SetBits, Key: "large", Bits: large},
		store.Change{Op: store.SetBits, Key: "emptied", Bits: large}, store.Change{Op: store.ClearBits, Key: "emptied", Bits: large})

	nothing := Must(s.Bitmaps(t.Context()))(t)
	want(t, "chunks of no keys", len(nothing.Chunks()), 0)
	nothing.Close()

	snapshot := Must(s.Bitmaps(t.Context(), "large", "missing", "small", "emptied", "large"))(t)
	defer snapshot.Close()
	checkSnapshot(t, snapshot, large, none, small, none, large)
	if s.Traits().Shared {
		return
	}
	more := bitmap.Of(3, 5*chunkIDs, 8*chunkIDs+200)
	Apply(t, s, store.Change{Op: store.SetBits, Key: "large", Bits: more}, store.Change{Op: store.SetBits, Key: "missing", Bits: more},
		store.Change{Op: store.ClearBits, Key: "large", Bits: small}, store.Change{Op: store.Delete, Key: "small"})
	checkSnapshot(t, snapshot, large, none, small, none, large)
	want(t, "a later snapshot's difference", bitmap.XorCount(Bitmap(t, s, "large"), bitmap.AndNot(bitmap.Or(large, more), small)), 0)
}
