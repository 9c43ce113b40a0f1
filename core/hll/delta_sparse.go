package hll

import (
	"encoding/binary"
	"math/bits"
)

const (
	moreFollow = 1 << 15 // set beside the index in all but a list's last entry

	riceFieldBits  = 4
	maxRice        = indexBits - 1
	gapsHeaderBits = layoutBits + indexBits + riceFieldBits
)

func appendListDelta(dst []byte, l list) []byte {
	for i := range l.len() {
		r := l.at(i)
		if i < l.len()-1 {
			r.Index |= moreFollow
		}
		dst = append(dst, r.Rank<<layoutBits+layoutList, byte(r.Index), byte(r.Index>>8))
	}
	return dst
}

// riceFor returns the best Rice parameter for the gaps between n uniform
// indexes: the least k with 2^k ≥ ln φ · (Registers/n − ½), where ln φ ≈ 77/160.
func riceFor(n int) (k uint) {
	for k < maxRice && 160*n<<k < 77*(Registers-n/2) {
		k++
	}
	return k
}

// gapsBits bounds the size of n registers in the gaps layout.
func gapsBits(n, rankSum int) int {
	k := riceFor(n)
	return gapsHeaderBits + n*int(k+1) + (Registers-n)>>k + rankSum
}

type gapsWriter struct {
	bitWriter
	rice uint
	next uint // the index after the last one written
}

func startGaps(buf []byte, n int) gapsWriter {
	rice := riceFor(n)
	header := layoutGaps | uint64(n-1)<<layoutBits | uint64(rice)<<(layoutBits+indexBits)
	return gapsWriter{bitWriter: bitWriter{}.put(buf, header, gapsHeaderBits), rice: rice}
}

func (g *gapsWriter) write(buf []byte, l list) {
	w, rice, next := g.bitWriter, g.rice%64, g.next
	lowMask := uint(1)<<rice - 1
	for i := 0; i+entrySize <= len(l); i += entrySize {
		e := l[i : i+entrySize]
		index, rank := uint(binary.LittleEndian.Uint16(e)), uint(e[2])
		high, low := (index-next)>>rice, uint64((index-next)&lowMask)
		next = index + 1
		if width := high + 1 + rank + rice; width <= windowBits {
			w = w.put(buf, ((low<<1|1)<<(rank%64)|1)<<(high%64), width)
		} else {
			w = w.putUnary(buf, high).putUnary(buf, rank-1).put(buf, low, rice)
		}
	}
	g.bitWriter, g.next = w, next
}

func (g *gapsWriter) writeAll(buf []byte, all *ranks) {
	if g.rice == 0 {
		// A gap is then one zero bit a zero register, so every rank has a fixed
		// code, and looking those up is twice as quick as finding the gaps.
		var book codebook
		for rank := range uint8(MaxRank + 1) {
			book.codes[rank], book.widths[rank] = 1|1<<rank, rank+1
		}
		book.codes[0] = 0
		g.bitWriter = book.write(buf, g.bitWriter, all)
		for i := Registers - 1; all[i] == 0; i-- {
			g.pos-- // the last gap is not written
		}
		return
	}
	const chunkWords = 8
	var (
		nonZero marks
		chunk   [chunkWords * 64 * entrySize]byte
	)
	markAbove(&nonZero, all, 0)
	for i := 0; i < len(nonZero); i += chunkWords {
		g.write(buf, all.gather(chunk[:], &nonZero, i, i+chunkWords))
	}
}

// A sparseReader decodes the two layouts that name their registers one by one.
type sparseReader struct {
	data []byte
	left int  // registers still to read
	pos  uint // in bits
	next uint // the lowest index the next register may have
	rice uint
}

func openSparse(data []byte) (sparseReader, error) {
	if layoutOf(data) == layoutList {
		if len(data)%entrySize != 0 || len(data) > Registers*entrySize {
			return sparseReader{}, ErrCorrupt
		}
		return sparseReader{data: data, left: len(data) / entrySize}, nil
	}
	header := uint(peek(data, 0) % (1 << gapsHeaderBits))
	n, rice := header>>layoutBits%Registers+1, header>>(layoutBits+indexBits)
	// A few bytes must not claim thousands of registers and the memory for them.
	if rice > maxRice || (gapsHeaderBits+n*(rice+2))/8 > uint(len(data)) {
		return sparseReader{}, ErrCorrupt
	}
	return sparseReader{data: data, left: int(n), pos: gapsHeaderBits, rice: rice}, nil
}

// read fills l with the next registers. After the last, it checks that the data ends.
func (d *sparseReader) read(l list) error {
	var ok bool
	if layoutOf(d.data) == layoutList {
		ok = d.readList(l)
	} else {
		ok = d.readGaps(l)
	}
	if !ok {
		return ErrCorrupt
	}
	if d.left -= l.len(); d.left == 0 {
		return checkEnd(d.data, d.pos)
	}
	return nil
}

func (d *sparseReader) readList(l list) bool {
	for i := range l.len() {
		e := d.data[d.pos/8:]
		r := Register{binary.LittleEndian.Uint16(e[1:]), e[0] >> layoutBits}
		if len(e) > entrySize {
			r.Index ^= moreFollow // a wrong flag leaves the index out of range
		}
		if layoutOf(e) != layoutList || !r.valid() || uint(r.Index) < d.next {
			return false
		}
		l.set(i, r)
		d.pos, d.next = d.pos+8*entrySize, uint(r.Index)+1
	}
	return true
}

func (d *sparseReader) readGaps(l list) bool {
	rice, next := d.rice%64, d.next
	lowMask := uint64(1)<<rice - 1
	for i := 0; i < len(l); {
		// Take every register that lies wholly within one window.
		word, used := peek(d.data, d.pos), uint(0)
		for i+entrySize <= len(l) {
			high := uint(bits.TrailingZeros64(word | 1<<63))
			stop := uint(bits.TrailingZeros64(word&(word-1) | 1<<63))
			if used+stop+rice >= MaxRank { // also keeps the rank in range
				break
			}
			used += stop + 1 + rice
			word = word >> 1 >> (stop % 64)
			next += high<<rice | uint(word&lowMask)
			word >>= rice
			e := l[i : i+entrySize]
			binary.LittleEndian.PutUint16(e, uint16(next))
			e[2] = uint8(stop - high)
			i, next = i+entrySize, next+1
		}
		d.pos += used
		if used == 0 {
			high := peekUnary(d.data, d.pos)
			rank := peekUnary(d.data, d.pos+high+1) + 1
			if rank > MaxRank {
				return false
			}
			d.pos += high + 1 + rank
			next += high<<rice | uint(peek(d.data, d.pos)&lowMask)
			d.pos += rice
			l[i:].set(0, Register{uint16(next), uint8(rank)})
			i, next = i+entrySize, next+1
		}
		if next > Registers {
			return false
		}
	}
	d.next = next
	return true
}
