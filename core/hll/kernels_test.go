package hll

import "testing"

// Where the processor has AVX2 this compares assembly, SWAR and the definition;
// elsewhere, the last two.
func TestKernelsAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		rng := seeded(seed)
		a, b := (*ranks)(anyModel(rng)), (*ranks)(anyModel(rng))
		floor, dropA, dropB := uint8(rng.IntN(MaxRank+1)), uint8(rng.IntN(2)*rng.IntN(maxBase)), uint8(rng.IntN(2)*rng.IntN(4))
		if seed%10 == 0 {
			b, dropA = a, 0 // nothing rises
		}
		baseA, baseB := uint8(MaxRank), uint8(MaxRank)
		for i := range a {
			baseA, baseB = min(baseA, a[i]), min(baseB, b[i])
		}
		var want struct {
			a, b, mergedCells cells
			merged, spread    ranks
			marks             marks
			above             uint64
			atBase            int
		}
		for i := range uint16(Registers) {
			cellA, cellB := min(a[i]-baseA, overflow), min(b[i]-baseB, overflow)
			packed(want.a[:]).raiseCell(i, cellA)
			packed(want.b[:]).raiseCell(i, cellB)
			packed(want.mergedCells[:]).raiseCell(i, uint8(max(0, int(cellA)-int(dropA), int(cellB)-int(dropB))))
			want.merged[i], want.spread[i] = max(a[i], b[i]), max(a[i], baseB+cellB)
			if a[i] > floor {
				want.marks[i/64] |= 1 << (i % 64)
			}
			if cellA == 0 {
				want.atBase++
			} else if cellA < overflow {
				want.above += 1 << (14 - cellA)
			}
		}

		check := func(kernel string, twin int, ok bool) {
			if !ok {
				t.Errorf("seed %d: %s (%s) is wrong", seed, kernel, []string{"chosen", "SWAR"}[twin])
			}
		}
		for twin := range 2 {
			c, all, m := want.b, *a, marks{1}
			either(twin, packCells, packCellsSWAR)(&c, a, baseA)
			check("packCells", twin, c == want.a)
			above, atBase := either(twin, weighCells, weighCellsSWAR)(&want.a)
			check("weighCells", twin, above == want.above && atBase == want.atBase)
			changed := either(twin, mergeCells, mergeCellsSWAR)(&c, &want.b, dropA, dropB)
			check("mergeCells", twin, c == want.mergedCells && changed == (c != want.a))
			either(twin, spreadCells, spreadCellsSWAR)(&all, &want.b, baseB)
			check("spreadCells", twin, all == want.spread)
			all = *a
			either(twin, mergeRanks, mergeRanksSWAR)(&all, b)
			check("mergeRanks", twin, all == want.merged)
			check("lowestRank", twin, either(twin, lowestRank, lowestRankSWAR)(a) == baseA)
			either(twin, markAbove, markAboveSWAR)(&m, a, floor)
			check("markAbove", twin, m == want.marks)
		}
	}
}

func either[Kernel any](i int, twins ...Kernel) Kernel { return twins[i] }
