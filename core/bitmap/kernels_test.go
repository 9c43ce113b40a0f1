package bitmap

import (
	"math/bits"
	"slices"
	"testing"
)

// The kernel in use, assembly or not, and its Go twin must both match plain arithmetic.
func TestBitsetKernels(t *testing.T) {
	t.Parallel()
	r := seeded(8)
	plain := map[operation]func(x, y uint64) uint64{
		opAnd:    func(x, y uint64) uint64 { return x & y },
		opOr:     func(x, y uint64) uint64 { return x | y },
		opXor:    func(x, y uint64) uint64 { return x ^ y },
		opAndNot: func(x, y uint64) uint64 { return x &^ y },
	}
	for range 100 {
		var a, b, want bitset
		a.writeBytes(randomBytes(r, bitsetBytes), 0)
		b.writeBytes(randomBytes(r, bitsetBytes), 0)
		for op, word := range plain {
			count := 0
			for i := range want {
				want[i] = word(a[i], b[i])
				count += bits.OnesCount64(want[i])
			}
			got, twin := a, bitset{}
			if combineBitsets(op, &got, &got, &b) != count || got != want {
				t.Fatalf("combineBitsets(%04b) is wrong", op)
			}
			if combineBitsetsGo(op, &twin, &a, &b) != count || twin != want {
				t.Fatalf("combineBitsetsGo(%04b) is wrong", op)
			}
			if op == opAnd && (countAnd(&a, &b) != count || countAndGo(&a, &b) != count) {
				t.Fatalf("countAnd = %d, in Go %d, want %d", countAnd(&a, &b), countAndGo(&a, &b), count)
			}
		}
	}
}

func TestArrayKernels(t *testing.T) {
	t.Parallel()
	r := seeded(9)
	draw := func(span int) []uint16 {
		values := make([]uint16, r.IntN(2<<r.IntN(12)))
		for i := range values {
			values[i] = uint16(r.IntN(span) - span/2)
		}
		slices.Sort(values)
		return slices.Compact(values)
	}
	check := func(a, b []uint16) {
		want := 0
		for _, v := range a {
			_, found := slices.BinarySearch(b, v)
			want += btoi(found)
		}
		if got, twin := countShared(a, b), countSharedGo(a, b); got != want || twin != want {
			t.Fatalf("%d and %d values: counted %d, in Go %d, want %d", len(a), len(b), got, twin, want)
		}
	}
	for range 2000 {
		span := 16 << r.IntN(13)
		check(draw(span), draw(span))
	}
	full := make([]uint16, arrayLimit)
	for i := range full {
		full[i] = uint16(16 * i)
	}
	check(full, full)
}

func TestExtractKernels(t *testing.T) {
	t.Parallel()
	r := seeded(10)
	for range 300 {
		var s bitset
		var want []uint16
		span := 64 << r.IntN(11)
		for range r.IntN(2 << r.IntN(12)) {
			want = append(want, uint16(r.IntN(span)-span/2))
		}
		slices.Sort(want)
		want = slices.Compact(want)
		s.setValues(want)

		n := len(want)
		got, twin := make([]uint16, n+4), make([]uint16, n)
		extract(got[:n], &s)
		extractGo(twin, &s, 0)
		if !slices.Equal(twin, want) || !slices.Equal(got, append(want, 0, 0, 0, 0)) {
			t.Fatalf("%d values come out wrong, or spill past the end", n)
		}
	}
}
