//go:build !noasm

package hll

import "github.com/headcount/headcount/core/internal/cpu"

//go:noescape
func mergeCellsAVX2(dst, src *cells, dstDrop, srcDrop uint8) bool

func mergeCells(dst, src *cells, dstDrop, srcDrop uint8) bool {
	if cpu.HasAVX2 {
		return mergeCellsAVX2(dst, src, dstDrop, srcDrop)
	}
	return mergeCellsSWAR(dst, src, dstDrop, srcDrop)
}

//go:noescape
func weighCellsAVX2(c *cells) (above uint64, atBase int)

func weighCells(c *cells) (above uint64, atBase int) {
	if cpu.HasAVX2 {
		return weighCellsAVX2(c)
	}
	return weighCellsSWAR(c)
}

//go:noescape
func spreadCellsAVX2(dst *ranks, src *cells, base uint8)

func spreadCells(dst *ranks, src *cells, base uint8) {
	if cpu.HasAVX2 {
		spreadCellsAVX2(dst, src, base)
		return
	}
	spreadCellsSWAR(dst, src, base)
}

//go:noescape
func packCellsAVX2(dst *cells, src *ranks, base uint8)

func packCells(dst *cells, src *ranks, base uint8) {
	if cpu.HasAVX2 {
		packCellsAVX2(dst, src, base)
		return
	}
	packCellsSWAR(dst, src, base)
}

//go:noescape
func mergeRanksAVX2(dst, src *ranks)

func mergeRanks(dst, src *ranks) {
	if cpu.HasAVX2 {
		mergeRanksAVX2(dst, src)
		return
	}
	mergeRanksSWAR(dst, src)
}

//go:noescape
func lowestRankAVX2(all *ranks) uint8

func lowestRank(all *ranks) uint8 {
	if cpu.HasAVX2 {
		return lowestRankAVX2(all)
	}
	return lowestRankSWAR(all)
}

//go:noescape
func markAboveAVX2(dst *marks, src *ranks, floor uint8)

func markAbove(dst *marks, src *ranks, floor uint8) {
	if cpu.HasAVX2 {
		markAboveAVX2(dst, src, floor)
		return
	}
	markAboveSWAR(dst, src, floor)
}
