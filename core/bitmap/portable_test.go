package bitmap

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/headcount/headcount/core/internal/alloctest"
)

func fromHex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The set in the reference files of RoaringBitmap/RoaringFormatSpec.
func TestFormatSpecValues(t *testing.T) {
	t.Parallel()
	var ids []uint32
	for _, part := range [][3]uint32{{0, 100_000, 1000}, {300_000, 600_000, 3}, {700_000, 800_000, 1}} {
		for id := part[0]; id < part[1]; id += part[2] {
			ids = append(ids, id)
		}
	}
	peer := roaring.BitmapOf(ids...)
	for _, withRuns := range []bool{false, true} {
		if withRuns {
			peer.RunOptimize()
		}
		data, err := peer.ToBytes()
		if err != nil {
			t.Fatal(err)
		}
		b, err := ParsePortable(data)
		if err != nil || b.Count() != 200_100 {
			t.Fatalf("runs %v: %v", withRuns, err)
		}
		wantIDs(t, b, ids...)
		if withRuns && !bytes.Equal(b.AppendPortable(nil), data) {
			t.Error("our bytes differ from the library's")
		}
	}
}

func TestAppendKeepsThePrefixAndIgnoresSpareCapacity(t *testing.T) {
	t.Parallel()
	b := Of(7)
	b.SetRange(1<<16, 1<<16+10)
	got := b.AppendPortable(bytes.Repeat([]byte{0xff}, 100)[:1])
	if want := fromHex(t, "ff 3b300100 02 00000000 01000900 0700 0100 00000900"); !bytes.Equal(got, want) {
		t.Fatalf("got %x, want %x", got, want)
	}
}

var corruptInputs = map[string]string{
	"unknown cookie":      "3c300000 00000000",
	"too many containers": "3a300000 01000100",
	"huge promise":        "3a300000 00000100",
	"trailing byte":       "3a300000 00000000 00",
	"repeated key":        "3a300000 02000000 05000000 05000000 18000000 1a000000 0100 0200",
	"wrong offset":        "3a300000 01000000 00000000 11000000 0100",
	"repeated value":      "3a300000 01000000 00000100 10000000 0100 0100",
	"descending values":   "3a300000 01000000 00000100 10000000 0200 0100",
	"no runs":             "3b300000 01 00000000 0000",
	"overlapping runs":    "3b300000 01 00000900 0200 00000400 04000400",
	"run past the end":    "3b300000 01 00000100 0100 ffff0100",
	"wrong run count":     "3b300000 01 00000800 0100 00000900",
	"wrong bitset count":  "3a300000 01000000 00000010 10000000" + strings.Repeat("11", bitsetBytes),
}

func TestParseRefusesCorruptInput(t *testing.T) {
	t.Parallel()
	for name, text := range corruptInputs {
		if b, err := ParsePortable(fromHex(t, text)); b != nil || !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	data := everyForm().AppendPortable(nil)
	for n := range data {
		if _, err := ParsePortable(data[:n]); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("first %d bytes: got %v", n, err)
		}
	}
}

func everyForm() *Bitmap {
	b := Of(1, 5, 1<<31)
	b.SetRange(1<<16, 1<<16+100)
	b.WriteBytes(bytes.Repeat([]byte{0x55}, 2000), 1<<20)
	return b
}

func TestParseAcceptsWastefulRuns(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][]uint32{
		"3b300000 01 00000500 0200 00000200 03000200": {0, 1, 2, 3, 4, 5},
		"3b300000 01 00000100 0200 01000000 09000000": {1, 9},
	} {
		b, err := ParsePortable(fromHex(t, text))
		if err != nil {
			t.Fatal(err)
		}
		wantIDs(t, b, want...)
	}
}

func TestParseCopiesAndAllocatesLittle(t *testing.T) {
	data := everyForm().AppendPortable(nil)
	b, err := ParsePortable(data)
	clear(data)
	if err != nil || XorCount(b, everyForm()) != 0 {
		t.Fatalf("the bitmap changed with its input (%v)", err)
	}
	data = Of(1, 2, 3).AppendPortable(nil)
	// One more is allowed for the race detector, which turns off an optimisation of append.
	if n := testing.AllocsPerRun(10, func() { _, err = ParsePortable(data) }); n > 3 || err != nil {
		t.Fatalf("%v allocations for three ids (%v)", n, err)
	}
}

func FuzzParsePortable(f *testing.F) {
	for _, text := range corruptInputs {
		f.Add(fromHex(f, text))
	}
	small := Of(1, 2, 9, 1<<20, 1<<30)
	f.Add(small.AppendPortable(nil))
	small.SetRange(65000, 66000)
	f.Add(small.AppendPortable(nil))
	f.Add(everyForm().AppendPortable(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		alloctest.Check(t, data, func() { _, _ = ParsePortable(data) })
		b, err := ParsePortable(data)
		if err != nil {
			if !errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		checkStructure(t, b)
		if b.MemorySize() > 128+8*len(data) {
			t.Fatalf("%d bytes became %d", len(data), b.MemorySize())
		}
		again, err := ParsePortable(b.AppendPortable(nil))
		if err != nil || XorCount(b, again) != 0 {
			t.Fatalf("the set changed in a round trip (%v)", err)
		}
	})
}
