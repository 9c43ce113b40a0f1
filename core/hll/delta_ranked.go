package hll

import (
	"encoding/binary"
	"math/bits"
)

// placeCode returns the code of the rank that is place-th commonest. Its widths,
// 2, 2, 3, 3, 3, 4, 5, 6…, fit the one shape that ranks take around their mode.
func placeCode(place int) (code uint64, width uint) {
	if place < 4 {
		zeros := uint(place / 2)
		return uint64(place%2<<1|1) << zeros, zeros + 2
	}
	return 1 << (place - 2), uint(place - 1)
}

// commonestFirst appends the ranks that occur; of two equally common, the lower comes first.
func (h *histogram) commonestFirst(order []uint8) []uint8 {
	for rank, n := range h {
		if n == 0 {
			continue
		}
		i := len(order)
		for order = append(order, 0); i > 0 && h[order[i-1]] < n; i-- {
			order[i] = order[i-1]
		}
		order[i] = uint8(rank)
	}
	return order
}

func (h *histogram) rankedBits(order []uint8) int {
	size := 8 * (1 + len(order))
	for place, rank := range order {
		_, width := placeCode(place)
		size += int(width) * int(h[rank])
	}
	return size
}

func (all *ranks) appendRanked(dst []byte, order []uint8, size int) []byte {
	var book codebook
	for place, rank := range order {
		code, width := placeCode(place)
		book.codes[rank], book.widths[rank] = code, uint8(width)
	}
	grown, buf := bitBuffer(dst, size)
	buf[0] = byte(len(order))<<layoutBits | layoutRanked
	w := bitWriter{pos: 8 * uint(1+copy(buf[1:], order))}
	return grown[:len(dst)+book.write(buf, w, all).size()]
}

// A codebook gives each rank a code of at most windowBits bits.
type codebook struct {
	codes  [256]uint64
	widths [256]uint8
}

func (book *codebook) write(buf []byte, w bitWriter, all *ranks) bitWriter {
	codes, widths := &book.codes, &book.widths
	for i := 0; i < Registers; i += 4 {
		a, b, c, d := all[i], all[i+1], all[i+2], all[i+3]
		wa, wb, wc := uint(widths[a]), uint(widths[b]), uint(widths[c])
		if width := wa + wb + wc + uint(widths[d]); width <= windowBits {
			w = w.put(buf, ((codes[d]<<(wc%64)|codes[c])<<(wb%64)|codes[b])<<(wa%64)|codes[a], width)
			continue
		}
		for _, rank := range all[i : i+4] {
			w = w.put(buf, codes[rank], uint(widths[rank]))
		}
	}
	return w
}

const (
	lookupBits       = 10
	lookupsPerWindow = windowBits / lookupBits
	ranksPerLookup   = lookupBits / 2
)

// A rankLookup decodes all the whole codes in lookupBits bits at once. An entry
// has their total width in byte 0, their number in byte 1 and then their ranks.
// It is zero where the first code is too long or names no rank.
type rankLookup [1 << lookupBits]uint64

// extend fills the entries that start with prefix, whose codes entry describes.
func (t *rankLookup) extend(order []byte, prefix, entry uint64) {
	used, n := uint(uint8(entry)), uint8(entry>>8)
	for place, rank := range order {
		code, width := placeCode(place)
		if used+width > lookupBits {
			return
		}
		code = prefix | code<<used
		longer := entry + uint64(width) + 1<<8 + uint64(rank)<<(16+8*n)
		for i := code; i < uint64(len(t)); i += 1 << (used + width) {
			t[i] = longer
		}
		if used+width+2 <= lookupBits {
			t.extend(order, code, longer)
		}
	}
}

// rankedOrder returns the ranks that the header lists, or nil if it is corrupt.
func rankedOrder(data []byte) []byte {
	n := int(data[0] >> layoutBits)
	if n == 0 || n >= len(data) {
		return nil
	}
	var seen uint64
	for _, rank := range data[1 : 1+n] {
		if rank > MaxRank || seen>>rank&1 != 0 {
			return nil
		}
		seen |= 1 << rank
	}
	return data[1 : 1+n]
}

//go:noinline
func (all *ranks) addRanked(data []byte) error {
	order := rankedOrder(data)
	if order == nil {
		return ErrCorrupt
	}
	var (
		lookup  rankLookup
		decoded ranks
	)
	lookup.extend(order, 0, 0)
	pos := 8 * uint(1+len(order))
	for n := uint(0); n < Registers; {
		word := peek(data, pos)
		if n < Registers-lookupsPerWindow*ranksPerLookup-8 && lookup[word%(1<<lookupBits)] != 0 {
			for range lookupsPerWindow {
				entry := lookup[word%(1<<lookupBits)]
				binary.LittleEndian.PutUint64(decoded[n:n+8], entry>>16)
				word >>= entry % 64
				pos += uint(uint8(entry))
				n += uint(uint8(entry >> 8))
			}
			continue
		}
		zeros := bits.TrailingZeros64(word)
		place := zeros + 2
		if zeros < 2 {
			place = 2*zeros + int(word>>(zeros+1)&1)
		}
		if place >= len(order) {
			return ErrCorrupt
		}
		_, width := placeCode(place)
		decoded[n] = order[place]
		n, pos = n+1, pos+width
	}
	if err := checkEnd(data, pos); err != nil {
		return err
	}
	mergeRanks(all, &decoded)
	return nil
}
