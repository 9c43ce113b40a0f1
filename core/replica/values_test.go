package replica

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

func TestAnElementIsSentEachTimeItIsAdded(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	for _, want := range []string{"m1/0", "m2/0"} {
		h.must(h.hll("k").AddString("satori"))
		h.sleep()
		equal(t, "linger", h.wait, 100)
		h.expect(want)
		equal(t, "delta", h.entries()[0].Registers.Count(), 1)
	}
	equal(t, "local count", h.hll("k").Local().Count(), 1)
}

func TestTheLastChangeToABitWinsAndKindsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	b := h.bitmap("k")
	for _, err := range []error{h.Increment("k", 1), b.Set(1), h.hll("k").AddString("x"), b.Clear(1), b.Clear(2), b.Set(2), h.Increment("k", -1)} {
		h.must(err)
	}
	h.Seal(h.now)
	h.expect("m1/0")
	var kinds []wire.Kind
	for _, entry := range h.entries() {
		kinds = append(kinds, entry.Kind)
	}
	if !slices.Equal(kinds, []wire.Kind{wire.Increment, wire.SetBits, wire.ClearBits, wire.Raise}) {
		t.Fatal(kinds)
	}
	for bits, only := range map[*bitmap.Bitmap]uint32{h.entries()[1].Bits: 2, h.entries()[2].Bits: 1, b.Local(): 2} {
		equal(t, "bits that differ", bitmap.XorCount(bits, bitmap.Of(only)), 0)
	}
}

func TestLargeDeltasAreSplit(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	const ids, keys = 700_000, 3000
	for i := range uint32(ids) {
		h.must(h.bitmap("b").Set(i * 6133))
	}
	for i := range keys {
		h.must(h.Increment(strconv.Itoa(i), 1))
	}
	var bits bitmap.Bitmap
	increments := 0
	for ticket := h.Seal(h.now); !h.Acked(ticket); {
		if h.Beacon(h.now, 56<<10) == nil {
			t.Fatal("a batch is too large for a beacon")
		}
		h.run()
		for _, entry := range h.entries() {
			if increments += int(entry.Amount); entry.Bits != nil {
				bits.Merge(entry.Bits)
			}
		}
		for _, frame := range h.frames {
			h.hear(wire.Ack{Writer: me, Sequence: frame.(wire.Batch).Sequence})
		}
	}
	equal(t, "bits", bitmap.AndCount(&bits, h.bitmap("b").Local()), ids)
	equal(t, "increments", increments, keys)
}

func TestBounds(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{MaxBatches: 2, MaxKeys: 2})
	equal(t, "empty key", h.Increment("", 1), ErrInvalidKey)
	_, err := h.HLL(strings.Repeat("k", wire.MaxKey+1))
	equal(t, "long key", err, ErrInvalidKey)

	a, b := h.hll("a"), h.bitmap("b")
	_, err = h.HLL("c")
	equal(t, "third value", err, ErrTooManyKeys)
	h.must(a.AddString("x"))
	h.Forget("a")
	equal(t, "forgotten handle", a.AddString("y"), ErrForgotten)
	equal(t, "count after Forget", h.hll("a").Local().Count(), 0)

	h.must(h.Increment("n", math.MaxInt64))
	equal(t, "overflow", h.Increment("n", 1), ErrOverflow)
	equal(t, "third changed key", b.Set(1), ErrTooManyKeys)
	h.Seal(h.now)
	h.must(h.Increment("n", math.MinInt64))
	equal(t, "underflow", h.Increment("n", -1), ErrOverflow)
	h.Seal(h.now)

	equal(t, "full backlog", b.Set(1), ErrBacklogFull)
	equal(t, "refused bit", b.Local().Get(1), false)
	h.expect("m1/0 m2/0")
	equal(t, "the forgotten key's delta", h.entries()[0].Registers.Count(), 1)
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	h.must(b.Set(1))

	h = newHost(t, Config{MaxBytes: 10})
	h.sealIncrements(2)
	equal(t, "full in bytes", h.Increment("n", 1), ErrBacklogFull)
}

func TestAddAllocatesNothing(t *testing.T) {
	hot, element := newHost(t, Config{}).hll("k"), strings.Repeat("e", 100)
	equal(t, "allocations", testing.AllocsPerRun(100, func() { _ = hot.AddString(element) }), 0)
}
