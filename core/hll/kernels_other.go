//go:build !amd64 || noasm

package hll

func mergeCells(dst, src *cells, dstDrop, srcDrop uint8) bool {
	return mergeCellsSWAR(dst, src, dstDrop, srcDrop)
}

func weighCells(c *cells) (above uint64, atBase int) {
	return weighCellsSWAR(c)
}

func spreadCells(dst *ranks, src *cells, base uint8) {
	spreadCellsSWAR(dst, src, base)
}

func packCells(dst *cells, src *ranks, base uint8) {
	packCellsSWAR(dst, src, base)
}

func mergeRanks(dst, src *ranks) {
	mergeRanksSWAR(dst, src)
}

func lowestRank(all *ranks) uint8 {
	return lowestRankSWAR(all)
}

func markAbove(dst *marks, src *ranks, floor uint8) {
	markAboveSWAR(dst, src, floor)
}
