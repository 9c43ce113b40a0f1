package bitmap

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

// randomBytes returns zeros, ones, noise, scattered bits or long stretches.
func randomBytes(r *rand.Rand, n int) []byte {
	out, kind, level := make([]byte, n), r.IntN(5), byte(0)
	for i := range out {
		switch {
		case kind == 1:
			out[i] = 0xff
		case kind == 2:
			out[i] = byte(r.Uint32())
		case kind == 3 && r.IntN(20) == 0:
			out[i] = 1 << r.IntN(8)
		case kind == 4 && r.IntN(50) == 0:
			out[i], level = level^0xff>>r.IntN(8), ^level
		default:
			out[i] = level
		}
	}
	return out
}

func TestFlatViewAgreesWithBytes(t *testing.T) {
	t.Parallel()
	const size = 3 * bitsetBytes
	for seed := range 20 {
		r, b, model := seeded(seed), new(Bitmap), make([]byte, size)
		base := uint64(seed % 2 * (flatLimit - size))
		window := func() (from, to int) {
			from = r.IntN(size)
			if r.IntN(3) == 0 {
				from = max(from/bitsetBytes*bitsetBytes-r.IntN(9), 0)
			}
			return from, min(from+r.IntN(2<<r.IntN(16)), size)
		}
		for step := range 150 {
			from, to := window()
			copy(model[from:], randomBytes(r, to-from))
			b.WriteBytes(model[from:to], base+uint64(from))
			checkStructure(t, b)

			from, to = window()
			got := bytes.Repeat([]byte{0xa5}, to-from)
			if b.ReadBytes(got, base+uint64(from)); !bytes.Equal(got, model[from:to]) {
				t.Fatalf("seed %d, step %d: bytes %d to %d differ", seed, step, from, to)
			}
		}
		want := 0
		for _, octet := range model {
			want += bits.OnesCount8(octet)
		}
		for id := range b.All() {
			if want--; model[uint64(id/8)-base]&(0x80>>(id%8)) == 0 {
				t.Fatalf("seed %d: id %d is set", seed, id)
			}
		}
		if want != 0 {
			t.Fatalf("seed %d: %d ids are missing", seed, want)
		}
	}
}

func TestFlatViewEndsAtTheLastID(t *testing.T) {
	t.Parallel()
	var b Bitmap
	b.WriteBytes([]byte{0x01, 0xff}, flatLimit-1)
	b.WriteBytes([]byte{0xff, 0xff}, math.MaxUint64)
	wantIDs(t, &b, math.MaxUint32)
	got := []byte{9, 9, 9}
	if b.ReadBytes(got, flatLimit-2); !bytes.Equal(got, []byte{0, 1, 0}) {
		t.Fatalf("read %x", got)
	}
}

func TestUniformStretchesTakeNoBitsets(t *testing.T) {
	t.Parallel()
	for _, step := range []int{8, 1000, 1 << 18} {
		var b Bitmap
		for at := 0; at < 1<<18; at += step {
			b.WriteBytes(bytes.Repeat([]byte{0xff}, step), uint64(at+4000))
			b.WriteBytes(make([]byte, step), uint64(at+1<<20))
		}
		checkStructure(t, &b)
		if b.Count() < 8<<18 || b.MemorySize() >= bitsetBytes {
			t.Errorf("writes of %d bytes: %d ids in %d bytes", step, b.Count(), b.MemorySize())
		}
	}
}
