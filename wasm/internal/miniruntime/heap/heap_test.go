package heap

import (
	"math/rand/v2"
	"testing"
	"unsafe"
)

// testHeap is a heap in a block of plain words, with some roots.
type testHeap struct {
	Heap
	roots [32]uintptr
	used  uintptr
}

func newTestHeap(size uintptr) *testHeap {
	h, memory := new(testHeap), make([]uint64, size/wordSize)
	h.Host = Host{
		Start: unsafe.Pointer(&memory[0]),
		Grow: func(wanted uintptr) bool {
			if wanted <= size {
				h.used = wanted
			}
			return wanted <= size
		},
		MarkRoots: func() { h.Mark(unsafe.Pointer(&h.roots), unsafe.Sizeof(h.roots)) },
	}
	return h
}

func TestClassesCoverEverySmallSize(t *testing.T) {
	roundedOf := map[uintptr]uintptr{}
	for size := uintptr(1); size <= maxSmall; size++ {
		class, rounded := classOf(size)
		if class >= classCount || rounded < size || rounded%minSize != 0 || rounded > max(size+minSize, size*5/4) {
			t.Fatalf("size %d has class %d of %d bytes", size, class, rounded)
		}
		if other, seen := roundedOf[class]; seen && other != rounded {
			t.Fatalf("class %d has %d bytes and %d", class, other, rounded)
		}
		roundedOf[class] = rounded
	}
}

// object is the model of one: what each of its words holds, and the objects that some of them point into.
type object struct {
	words   []uintptr
	want    []uintptr
	targets map[int]*object
}

func (o *object) addressIn(random *rand.Rand) uintptr {
	return uintptr(unsafe.Pointer(&o.words[0])) + uintptr(random.IntN(wordSize*len(o.words)))
}

func (o *object) check(t *testing.T, seen map[*object]bool) {
	if o == nil || seen[o] {
		return
	}
	seen[o] = true
	for i, word := range o.words {
		if word != o.want[i] {
			t.Fatalf("word %d of %d in a live object is %#x, not %#x", i, len(o.words), word, o.want[i])
		}
	}
	for _, target := range o.targets {
		target.check(t, seen)
	}
}

func TestLiveObjectsKeepTheirContentsAndGarbageIsReused(t *testing.T) {
	for seed := range uint64(6) {
		random, h := rand.New(rand.NewPCG(seed, 0)), newTestHeap(32<<20)
		h.CollectAlways = seed%2 == 1
		var roots [len(h.roots)]*object
		for step := range 30_000 >> (3 * (seed % 2)) {
			count, hasPointers := 1+random.IntN(1<<random.IntN(15)), random.IntN(2) == 0
			o := &object{unsafe.Slice((*uintptr)(h.Allocate(uintptr(wordSize*count), hasPointers)), count), make([]uintptr, count), map[int]*object{}}
			o.check(t, map[*object]bool{}) // which shows that it is zeroed
			for i := range o.words {
				o.words[i], o.want[i] = uintptr(step), uintptr(step)
			}
			if target, at := roots[random.IntN(len(roots))], random.IntN(count); target != nil && hasPointers {
				o.want[at], o.targets[at] = target.addressIn(random), target
				o.words[at] = o.want[at]
			}
			root := random.IntN(len(roots))
			roots[root], h.roots[root] = o, o.addressIn(random)
			for seen, i := map[*object]bool{}, 0; step%200 == 0 && i < len(roots); i++ {
				roots[i].check(t, seen)
			}
		}
		clear(h.roots[:])
		h.Collect()
		if h.live != 0 || h.used > 8<<20 {
			t.Errorf("seed %d: %d bytes are live with no roots, in a heap of %d", seed, h.live, h.used)
		}
	}
}

func TestOnlyObjectsWithPointersKeepOthersAlive(t *testing.T) {
	for _, hasPointers := range []bool{false, true} {
		h := newTestHeap(1 << 20)
		holder := h.Allocate(16, hasPointers)
		h.roots[0], *(*uintptr)(holder) = uintptr(holder), uintptr(h.Allocate(pageSize, false))
		h.Collect()
		if survived := h.live > pageSize; survived != hasPointers {
			t.Errorf("with pointers %v, %d bytes are live", hasPointers, h.live)
		}
	}
}

func TestAFullHeapCollectsBeforeItRefuses(t *testing.T) {
	h := newTestHeap(200 << 10)
	for range 10 {
		if h.Allocate(150<<10, false) == nil {
			t.Fatal("garbage was not collected")
		}
	}
	h.roots[0] = uintptr(h.Allocate(150<<10, false))
	if h.Allocate(150<<10, false) != nil || h.Allocate(^uintptr(0), false) != nil {
		t.Error("more was given than there is")
	}
	if h.Allocate(16, true) == nil {
		t.Error("a refusal broke the heap")
	}
}

func TestFillingTheHeapMovesItsTableFewTimes(t *testing.T) {
	const size = 64 << 20
	h, moves := newTestHeap(size), 0
	grow := h.Grow
	h.Grow = func(wanted uintptr) bool {
		if wanted <= size {
			moves++
		}
		return grow(wanted)
	}
	for ok := true; ok; {
		_, ok = h.takePages(1, pageSize, false)
	}
	if moves > 64 || h.used < size-2*pageSize {
		t.Errorf("%d moves, up to %d bytes", moves, h.used)
	}
}
