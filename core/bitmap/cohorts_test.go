package bitmap

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// mixedForms returns a bitmap whose few containers have any form and size.
func mixedForms(random *rand.Rand) *Bitmap {
	b := new(Bitmap)
	for _, key := range []uint32{0, 1, 2, 9, lastValue} {
		switch base := key << 16; random.IntN(5) {
		case 0:
		case 1:
			from := random.Uint64N(containerSpan)
			b.SetRange(uint64(base)+from, uint64(base)+min(from+1<<random.IntN(17), containerSpan))
		default:
			for range 1 << random.IntN(15) {
				b.Set(base + random.Uint32N(containerSpan))
			}
		}
	}
	return b
}

func TestCohortsAgreeWithAndCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var cohorts Cohorts
	for round := range 30 {
		seen := new(Bitmap)
		if round > 0 {
			seen = mixedForms(random)
			cohorts.Reset(seen)
		}
		var members []*Bitmap
		for step := range 20 {
			active, first := mixedForms(random), random.IntN(len(members)+1)
			got := slices.Repeat([]uint64{7}, random.IntN(len(members)-first+1))
			cohorts.Count(got, first, active)
			for i, count := range got {
				if want := AndCount(members[first+i], active); count != want {
					t.Fatalf("round %d, step %d: %d of cohort %d, want %d", round, step, count, first+i, want)
				}
			}
			members = append(members, AndNot(active, seen))
			if size, want := cohorts.Add(active), seen.Merge(active); size != want {
				t.Fatalf("round %d, step %d: a cohort of %d, want %d", round, step, size, want)
			}
		}
	}
}

func TestUnionAgreesWithMerge(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 100 {
		all, want := make([]*Bitmap, round%6), new(Bitmap)
		for i := range all {
			all[i] = mixedForms(random)
			want.Merge(all[i])
		}
		// Parsing checks that each container has a form that suits its count.
		got, err := ParsePortable(Union(all...).AppendPortable(nil))
		if err != nil || XorCount(got, want) != 0 {
			t.Fatalf("round %d differs: %v", round, err)
		}
	}
}

func TestPortablePiecesMakeUpAppendPortable(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 100 {
		whole := mixedForms(random).Slice(0, uint64(round)<<random.IntN(30))
		parts := []*Bitmap{whole.Slice(0, 2<<16), new(Bitmap), whole.Slice(2<<16, 3<<16), whole.Slice(3<<16, idLimit)}
		var got []byte
		for piece := range PortablePieces(slices.Values(parts)) {
			got = append(got, piece...)
		}
		if !bytes.Equal(got, whole.AppendPortable(nil)) {
			t.Fatalf("round %d differs", round)
		}
	}
}

func ExampleCohorts() {
	var cohorts Cohorts
	for day, active := range []*Bitmap{Of(1, 2, 3), Of(2, 3, 4), Of(3, 4)} {
		returned := make([]uint64, day)
		cohorts.Count(returned, 0, active)
		fmt.Println(cohorts.Add(active), "new, and of earlier cohorts", returned)
	}
	// Output:
	// 3 new, and of earlier cohorts []
	// 1 new, and of earlier cohorts [2]
	// 0 new, and of earlier cohorts [1 1]
}
