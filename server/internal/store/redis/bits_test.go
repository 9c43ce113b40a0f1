package redis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

func run(from, to uint64) *bitmap.Bitmap {
	bits := new(bitmap.Bitmap)
	bits.SetRange(from, to)
	return bits
}

func TestBitsLandWhereTheyBelongFlatOrNot(t *testing.T) {
	t.Parallel()
	s, random, model := open(t, "redis://"+testbed.StartRedis(t)), rand.New(rand.NewPCG(1, 2)), new(bitmap.Bitmap)
	for step := range 300 {
		change, lowest, spread := store.Change{Op: store.SetBits, Key: "bits", Bits: new(bitmap.Bitmap)}, spanBits-random.Uint32N(5000), 1+random.Uint32N(1<<random.IntN(17))
		for range random.IntN(60) {
			change.Bits.Set(lowest + random.Uint32N(spread))
		}
		var changed uint64
		if random.IntN(3) == 0 {
			change.Op, changed = store.ClearBits, model.Remove(change.Bits)
		} else {
			changed = model.Merge(change.Bits)
		}
		result := storetest.Apply(t, s, change).Results[0]
		stored := storetest.Bitmap(t, s, "bits")
		if !slices.Equal(slices.Collect(stored.All()), slices.Collect(model.All())) || step > 0 && result.Changed != (changed > 0) {
			t.Fatalf("step %d: %d bits and %+v, want %d with %d changed", step, stored.Count(), result, model.Count(), changed)
		}
	}
}

func TestHighBitsTravelWithoutTheZerosBelow(t *testing.T) {
	t.Parallel()
	bits := run(1<<32-8000, 1<<32)
	bits.Set(0)
	if size, weight := len(encodeBits(bits)), weightOf(&store.Change{Bits: bits}); size != 4+6+6+1000 || weight != changeWeight+bitWeight+1000 {
		t.Errorf("8,001 bits take %d bytes, and weigh %d", size, weight)
	}
}

func TestAHeavyCallIsSplitAndAHeavyBatchRefused(t *testing.T) {
	t.Parallel()
	s := open(t, "redis://"+testbed.StartRedis(t))
	var batches []store.Batch
	for i := range 3 {
		batches = append(batches, store.Batch{Changes: []store.Change{{Op: store.SetBits, Key: fmt.Sprint(i), Bits: run(0, 8*maxRoundWeight)}}})
	}
	before := s.Figures().RoundTrips
	for _, receipt := range storetest.Must(s.Apply(t.Context(), batches...))(t) {
		if receipt.Results[0].Count != 8*maxRoundWeight {
			t.Errorf("got %+v", receipt)
		}
	}
	if trips := s.Figures().RoundTrips - before; trips < 3 {
		t.Errorf("three rounds' worth went in %d round trips", trips)
	}
	receipt := storetest.Apply(t, s, store.Change{Op: store.SetBits, Key: "all", Bits: run(0, 1<<32)}, storetest.Raise("seen", "a"))
	if got := fmt.Sprint(receipt.Refusals); !strings.Contains(got, "64 MiB") || receipt.Results[1].Count != 1 {
		t.Errorf("got %+v", receipt)
	}
}

func TestABitmapCannotStartWithHYLL(t *testing.T) {
	t.Parallel()
	s, spelling := open(t, "redis://"+testbed.StartRedis(t)), new(bitmap.Bitmap)
	spelling.WriteBytes([]byte("HYLL"), 0)
	oneMore := spelling.Clone()
	oneMore.Set(0)
	receipt := storetest.Apply(t, s,
		store.Change{Op: store.SetBits, Key: "bits", Bits: spelling},
		store.Change{Op: store.SetBits, Key: "bits", Bits: oneMore},
		store.Change{Op: store.ClearBits, Key: "bits", Bits: bitmap.Of(0)})
	info := storetest.Must(s.Stat(t.Context(), "bits"))(t)[0]
	if receipt.Results[0].Err == nil || receipt.Results[2].Err == nil || !receipt.Results[1].Created || info.Type != store.Bitmap || info.Count != 13 {
		t.Errorf("got %+v and %+v", receipt, info)
	}
}
