package wire

import (
	"math/rand/v2"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
)

// nextValue mostly changes a value a little, and sometimes much or in its type.
func nextValue(random *rand.Rand, v Value) Value {
	v = v.Clone()
	if random.IntN(6) == 0 {
		v = []Value{{}, {Registers: new(hll.Sketch)}, {Bits: new(bitmap.Bitmap)}, {IsCounter: true}}[random.IntN(4)]
	}
	for range random.IntN(1 << random.IntN(15)) {
		id := random.Uint32() >> (10 * random.IntN(3))
		switch {
		case v.Registers != nil:
			v.Registers.Raise(hll.Register{Index: uint16(id % hll.Registers), Rank: uint8(1 + random.IntN(20))})
		case v.Bits != nil && !v.Bits.Set(id):
			v.Bits.ClearRange(uint64(id), uint64(id)+uint64(random.IntN(100)))
		case v.IsCounter:
			v.Amount += int64(id) - 1<<20
		}
	}
	return v
}

func TestChangesLeadFromEachValueToTheNext(t *testing.T) {
	random, forms := rand.New(rand.NewPCG(1, 2)), map[byte]bool{}
	var server, follower Value
	for range 600 {
		next := nextValue(random, server)
		change := AppendChange(nil, server, next)
		if err := follower.Apply(change); err != nil || follower.Digest() != next.Digest() || follower.Count() != next.Count() {
			t.Fatalf("a change of %d bytes did not lead to the value: %v", len(change), err)
		}
		if (len(change) == 0) != (server.Digest() == next.Digest()) || len(change) > len(AppendValue(nil, next))+4 {
			t.Fatalf("a change has %d bytes, and its value %d", len(change), len(AppendValue(nil, next)))
		}
		if server = next; len(change) > 0 {
			forms[change[0]] = true
		}
	}
	if len(forms) != formFlips+1 {
		t.Errorf("only the forms %v were used", forms)
	}
}

func TestOneChangedBitOrRegisterTakesFewBytes(t *testing.T) {
	sketch := new(hll.Sketch)
	sketch.Raise(hll.Register{Index: hll.Registers - 1, Rank: 40})
	for _, pair := range [][2]Value{{{Bits: bitmap.Of(1)}, {Bits: bitmap.Of(1, 1<<32-1)}}, {{Registers: new(hll.Sketch)}, {Registers: sketch}}} {
		const websocketHeader = 2
		if size := len(Append(nil, Update{Request: 1000, Change: AppendChange(nil, pair[0], pair[1])})); size+websocketHeader > 16 {
			t.Errorf("the frame has %d bytes", size)
		}
	}
}

func TestEmptyValuesHaveDifferentDigests(t *testing.T) {
	digests := map[uint64]bool{0: true}
	for _, v := range []Value{{}, {Registers: new(hll.Sketch)}, {Bits: new(bitmap.Bitmap)}, {Bits: bitmap.Of(0)}, {IsCounter: true}} {
		if digests[v.Digest()] {
			t.Errorf("%+v has a digest that is taken", v)
		}
		digests[v.Digest()] = true
	}
}

func FuzzApply(f *testing.F) {
	many := new(bitmap.Bitmap)
	many.SetRange(10, 6000)
	f.Add(AppendChange(nil, Value{Bits: bitmap.Of(1, 5)}, Value{Bits: bitmap.Of(5, 9)}))
	f.Add(AppendValue(nil, Value{Bits: many}))
	f.Add(AppendValue(nil, Value{IsCounter: true, Amount: -3}))
	f.Fuzz(func(t *testing.T, change []byte) {
		for _, v := range []Value{{}, {Bits: bitmap.Of(1, 5)}, {Registers: new(hll.Sketch)}} {
			if before := v.Digest(); v.Apply(change) != nil && v.Digest() != before {
				t.Error("a refused change was made in part")
			}
		}
	})
}
