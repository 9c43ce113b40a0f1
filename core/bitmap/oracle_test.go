package bitmap

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

// checkStructure fails unless b keeps every invariant in the package comment.
func checkStructure(t testing.TB, b *Bitmap) {
	t.Helper()
	if len(b.directory) != len(b.containers) {
		t.Fatalf("%d entries for %d containers", len(b.directory), len(b.containers))
	}
	var count uint64
	held := 0
	for i, e := range b.directory {
		c := b.at(i)
		if c.key != e.key || i > 0 && b.directory[i-1].key >= e.key {
			t.Fatalf("entry %d has key %d, its container %d", i, e.key, c.key)
		}
		values, n, ok := c.values(), 0, true
		switch c.form {
		case arrayForm:
			n = len(values)
			ok = n <= arrayLimit
			for j := 1; j < n; j++ {
				ok = ok && values[j-1] < values[j]
			}
		case bitsetForm:
			n = countAndGo(c.bitset(), c.bitset())
			ok = n > arrayLimit && n < containerSpan && c.heapSize() == bitsetBytes
		case runForm:
			for j := 0; j < len(values); j += 2 {
				n += int(values[j+1]) - int(values[j]) + 1
				ok = ok && values[j] <= values[j+1] && (j == 0 || int(values[j-1])+1 < int(values[j]))
			}
			ok = ok && runsPay(len(values)/2, n)
		}
		if !ok || n == 0 || n != int(c.count) {
			t.Fatalf("container %+v is malformed; it holds %d values", *c, n)
		}
		count += uint64(n)
		held += c.heapSize()
	}
	if count != b.count || held != b.held {
		t.Fatalf("totals are %d ids in %d bytes, want %d in %d", b.count, b.held, count, held)
	}
}

// A pair is the same set, kept by this package and by the Roaring library.
type pair struct {
	ours *Bitmap
	peer *roaring.Bitmap
}

func newPair() pair { return pair{new(Bitmap), roaring.New()} }

func (p pair) set(id uint32) {
	p.ours.Set(id)
	p.peer.Add(id)
}

func (p pair) setRange(from, to uint64) {
	p.ours.SetRange(from, to)
	p.peer.AddRange(from, min(to, idLimit))
}

func (p pair) compact() {
	p.ours.Compact()
	p.peer.RunOptimize()
}

// check compares the two sets by having each side read the other's bytes.
func (p pair) check(t testing.TB) {
	t.Helper()
	checkStructure(t, p.ours)
	if got, want := p.ours.Count(), p.peer.GetCardinality(); got != want {
		t.Fatalf("Count = %d, want %d", got, want)
	}
	data := p.ours.AppendPortable(nil)
	if len(data) != p.ours.PortableSize() {
		t.Fatalf("PortableSize = %d for %d bytes", p.ours.PortableSize(), len(data))
	}
	read := roaring.New()
	if err := read.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	if read.GetCardinality() != p.ours.Count() || read.AndCardinality(p.peer) != p.ours.Count() {
		t.Fatal("the library reads a different set from our bytes")
	}
	data, err := p.peer.ToBytes()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := ParsePortable(data)
	if err != nil {
		t.Fatal(err)
	}
	checkStructure(t, parsed)
	if XorCount(parsed, p.ours) != 0 {
		t.Fatal("we read a different set from the library's bytes")
	}
}

var testKeys = []uint64{0, 1, 2, 9, lastValue - 1, lastValue}

// randomID favours the edges of words, containers and the id space.
func randomID(r *rand.Rand) uint64 {
	base := testKeys[r.IntN(len(testKeys))] << 16
	switch r.IntN(4) {
	case 0:
		return base + r.Uint64N(12)
	case 1:
		return base + lastValue - r.Uint64N(12)
	case 2:
		return base + (r.Uint64N(1024)*64+r.Uint64N(3)-1)&lastValue
	}
	return base + r.Uint64N(containerSpan)
}

func randomRange(r *rand.Rand) (from, to uint64) {
	from = randomID(r)
	return from, from + r.Uint64N(2<<r.IntN(18))
}

// randomPair draws each container from a mix of forms and of sizes around their limits.
func randomPair(r *rand.Rand) pair {
	p := newPair()
	for _, key := range testKeys {
		base := key << 16
		switch r.IntN(6) {
		case 0:
		case 1, 2, 3:
			sizes := []int{1, 3, 9, 17, 70, 600, 2100, 4200, 4260, 9000}
			span := []uint64{containerSpan, containerSpan, 5000, 200}[r.IntN(4)]
			for range sizes[r.IntN(len(sizes))] {
				p.set(uint32(base + r.Uint64N(span)))
			}
		case 4:
			longest := uint64(2) << r.IntN(12)
			for range 1 << r.IntN(9) {
				from := base + r.Uint64N(containerSpan)
				p.setRange(from, from+1+r.Uint64N(longest))
			}
		case 5:
			p.setRange(base+r.Uint64N(2), base+containerSpan-r.Uint64N(2))
		}
	}
	if r.IntN(2) == 0 {
		p.compact()
	}
	return p
}

var operations = []struct {
	name  string
	ours  func(a, b *Bitmap) *Bitmap
	count func(a, b *Bitmap) uint64
	peer  func(a, b *roaring.Bitmap) *roaring.Bitmap
}{
	{"And", And, AndCount, roaring.And},
	{"Or", Or, OrCount, roaring.Or},
	{"Xor", Xor, XorCount, roaring.Xor},
	{"AndNot", AndNot, AndNotCount, roaring.AndNot},
}

func TestAlgebraAgreesWithRoaring(t *testing.T) {
	t.Parallel()
	r := seeded(1)
	pool := make([]pair, 24)
	for i := range pool {
		pool[i] = randomPair(r)
	}
	for _, op := range operations {
		t.Run(op.name, func(t *testing.T) {
			for _, a := range pool {
				for _, b := range pool {
					result := pair{op.ours(a.ours, b.ours), op.peer(a.peer, b.peer)}
					result.check(t)
					if got := op.count(a.ours, b.ours); got != result.ours.Count() {
						t.Fatalf("counted %d, built %d", got, result.ours.Count())
					}
					// Would damage an operand that shared memory with the result.
					result.ours.Remove(Of(slices.Collect(firstOfEachKey(result.ours))...))
				}
				a.check(t)
			}
		})
	}
}

func firstOfEachKey(b *Bitmap) func(func(uint32) bool) {
	return func(yield func(uint32) bool) {
		for _, key := range testKeys {
			if id, ok := b.NextSet(key << 16); ok && !yield(id) {
				return
			}
		}
	}
}

func TestRandomOperationsAgreeWithRoaring(t *testing.T) {
	t.Parallel()
	for seed := range 30 {
		r := seeded(seed)
		p := randomPair(r)
		for step := range 100 {
			func() {
				defer func() {
					if t.Failed() {
						t.Logf("seed %d, step %d", seed, step)
					}
				}()
				change(t, r, p)
				p.check(t)
				query(t, r, p)
			}()
		}
	}
}

func change(t *testing.T, r *rand.Rand, p pair) {
	from, to := randomRange(r)
	switch kind := r.IntN(9); kind {
	case 0, 1:
		for range 40 {
			id := uint32(from + r.Uint64N(16))
			if r.IntN(2) == 0 {
				if p.ours.Set(id) != p.peer.CheckedAdd(id) {
					t.Fatalf("Set(%d) misreports the change", id)
				}
			} else if p.ours.Clear(id) != p.peer.CheckedRemove(id) {
				t.Fatalf("Clear(%d) misreports the change", id)
			}
		}
	case 2:
		p.setRange(from, to)
	case 3, 4:
		p.ours.ClearRange(from, to)
		p.peer.RemoveRange(from, min(to, idLimit))
	case 5:
		p.ours.FlipRange(from, to)
		p.peer.Flip(from, min(to, idLimit))
	case 6:
		p.compact()
	default:
		other, before := randomPair(r), p.ours.Count()
		var want uint64
		if kind == 7 {
			want = before + p.ours.Merge(other.ours)
			p.peer.Or(other.peer.Clone())
		} else {
			want = before - p.ours.Remove(other.ours)
			p.peer.AndNot(other.peer)
		}
		if want != p.peer.GetCardinality() {
			t.Fatal("Merge or Remove misreports the change")
		}
		// Would damage p if it had kept other's memory.
		other.ours.Remove(Of(slices.Collect(firstOfEachKey(other.ours))...))
	}
}

func query(t *testing.T, r *rand.Rand, p pair) {
	from, to := randomRange(r)
	id := uint32(from)
	if p.ours.Get(id) != p.peer.Contains(id) {
		t.Fatalf("Get(%d) is wrong", id)
	}
	if got, ok := p.ours.Max(); ok == p.peer.IsEmpty() || ok && got != p.peer.Maximum() {
		t.Fatalf("Max = %d, %v", got, ok)
	}

	window := roaring.New()
	window.AddRange(from, min(to, idLimit))
	window.And(p.peer)
	pair{p.ours.Slice(from, to), window}.check(t)
	if got := p.ours.CountRange(from, to); got != window.GetCardinality() {
		t.Fatalf("CountRange(%d, %d) = %d, want %d", from, to, got, window.GetCardinality())
	}

	it := p.peer.Iterator()
	it.AdvanceIfNeeded(id)
	if got, ok := p.ours.NextSet(from); ok != it.HasNext() || ok && got != it.PeekNext() {
		t.Fatalf("NextSet(%d) = %d, %v", from, got, ok)
	}
	left := 500
	for got := range p.ours.From(id) {
		if !it.HasNext() || got != it.Next() {
			t.Fatalf("From(%d) yields %d", id, got)
		}
		if left--; left == 0 {
			break
		}
	}
	if left > 0 && it.HasNext() {
		t.Fatalf("From(%d) stops early", id)
	}

	got, ok := p.ours.NextClear(from)
	end := uint64(got)
	if !ok {
		end = idLimit
	}
	if end < from || ok && p.peer.Contains(got) || p.ours.CountRange(from, end) != end-from {
		t.Fatalf("NextClear(%d) = %d, %v", from, got, ok)
	}
}

func TestManyKeysComeAndGo(t *testing.T) {
	t.Parallel()
	r, p := seeded(2), newPair()
	for range 200 {
		other := newPair()
		for range 1 << r.IntN(10) {
			other.set(r.Uint32N(600) << 16)
		}
		switch from := r.Uint64N(600 << 16); r.IntN(4) {
		case 0:
			p.ours.Remove(other.ours)
			p.peer.AndNot(other.peer)
		case 1:
			p.ours.ClearRange(from, 2*from)
			p.peer.RemoveRange(from, 2*from)
		default:
			p.ours.Merge(other.ours)
			p.peer.Or(other.peer)
		}
		p.check(t)
	}
}
