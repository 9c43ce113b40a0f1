package bitmap

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
)

func wantIDs(t *testing.T, b *Bitmap, want ...uint32) {
	t.Helper()
	checkStructure(t, b)
	if got := slices.Collect(b.All()); !slices.Equal(got, want) {
		t.Fatalf("ids = %v, want %v", got, want)
	}
}

func TestZeroValueIsEmpty(t *testing.T) {
	t.Parallel()
	var b Bitmap
	b.Compact()
	b.ClearRange(0, math.MaxUint64)
	_, hasMax := b.Max()
	_, hasNext := b.NextSet(0)
	if b.Get(0) || b.Clear(0) || hasMax || hasNext || b.CountRange(0, idLimit) != 0 {
		t.Fatal("the zero value has a member")
	}
	wantIDs(t, Or(&b, b.Clone()))
}

func TestEndsOfTheIDSpace(t *testing.T) {
	t.Parallel()
	b := Of(math.MaxUint32, 0)
	b.SetRange(idLimit-2, math.MaxUint64)
	b.SetRange(idLimit, idLimit+9)
	b.FlipRange(9, 3)
	wantIDs(t, b, 0, math.MaxUint32-1, math.MaxUint32)
	wantIDs(t, b.Slice(idLimit-1, math.MaxUint64), math.MaxUint32)
	wantIDs(t, b.Slice(idLimit, math.MaxUint64))
	if id, ok := b.NextClear(idLimit - 2); ok {
		t.Fatalf("NextClear found %d", id)
	}
	if id, ok := b.NextSet(idLimit); ok {
		t.Fatalf("NextSet found %d", id)
	}

	b.FlipRange(0, idLimit)
	checkStructure(t, b)
	if b.Count() != idLimit-3 || b.MemorySize() > 3<<20 {
		t.Fatalf("the complement has %d ids in %d bytes", b.Count(), b.MemorySize())
	}
	if id, _ := b.NextClear(1); id != math.MaxUint32-1 {
		t.Fatalf("NextClear(1) = %d", id)
	}
	b.FlipRange(0, idLimit)
	wantIDs(t, b, 0, math.MaxUint32-1, math.MaxUint32)
	if b.MemorySize() > 256 {
		t.Fatalf("three ids keep %d bytes", b.MemorySize())
	}
}

func TestMergeAndRemoveItself(t *testing.T) {
	t.Parallel()
	b := Of(1, 2, 1<<20)
	if added, removed := b.Merge(b), b.Remove(b); added != 0 || removed != 3 {
		t.Fatalf("added %d, removed %d", added, removed)
	}
	wantIDs(t, b)
}

func TestOneIDAtATimePassesThroughEveryForm(t *testing.T) {
	t.Parallel()
	var b Bitmap
	order := seeded(3).Perm(containerSpan)
	var forms []form
	note := func() {
		if b.Count() > 0 && (forms == nil || forms[len(forms)-1] != b.at(0).form) {
			checkStructure(t, &b)
			forms = append(forms, b.at(0).form)
		}
	}
	for _, v := range order {
		b.Set(uint32(v))
		note()
	}
	for _, v := range order {
		b.Clear(uint32(v))
		note()
	}
	wantIDs(t, &b)
	if want := []form{arrayForm, bitsetForm, runForm, bitsetForm, arrayForm}; !slices.Equal(forms, want) {
		t.Fatalf("forms = %v, want %v", forms, want)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemorySizeIsCloseToTheHeap(t *testing.T) {
	for _, span := range []uint64{idLimit, 100 << 20, 8 << 20} {
		r, before := seeded(4), liveHeap()
		b := new(Bitmap)
		for range 1_000_000 {
			b.Set(uint32(r.Uint64N(span)))
		}
		heap := liveHeap() - before
		t.Logf("1M ids below %d: %d bytes of heap, MemorySize %d", span, heap, b.MemorySize())
		if ratio := float64(b.MemorySize()) / float64(heap); ratio < 0.95 || ratio > 1.05 || heap > 9<<19 {
			t.Error("want at most 4.5 MiB, and MemorySize within 5% of it")
		}
	}
}

func TestCountsAndKnownIDsDoNotAllocate(t *testing.T) {
	r := seeded(5)
	for range 20 {
		a, b := randomPair(r).ours, randomPair(r).ours
		id, _ := a.Max()
		delta := Of(id)
		var field [9]byte
		allocations := testing.AllocsPerRun(2, func() {
			for _, op := range operations {
				op.count(a, b)
			}
			a.CountRange(5, 70000)
			a.NextSet(77)
			a.Merge(delta)
			a.ReadBytes(field[:], 3)
			a.WriteBytes(field[:], 3)
		})
		if allocations != 0 {
			t.Fatalf("%v allocations", allocations)
		}
	}
}

func TestConcurrentReaders(t *testing.T) {
	t.Parallel()
	a, b := randomPair(seeded(6)).ours, randomPair(seeded(7)).ours
	want := a.AppendPortable(nil)
	var readers sync.WaitGroup
	for _, op := range operations {
		readers.Go(func() {
			a.ReadBytes(make([]byte, 3*bitsetBytes), 1)
			if op.ours(a, b).Count() != op.count(a, b) || !slices.Equal(a.Clone().AppendPortable(nil), want) {
				t.Errorf("%s saw a changing bitmap", op.name)
			}
		})
	}
	readers.Wait()
}
