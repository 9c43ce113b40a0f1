package hll

import (
	"encoding/binary"
	"math/bits"
)

// Bit streams fill each byte from its lowest bit. One 64-bit load or store at
// any bit position reaches windowBits bits.
const windowBits = 56

// A bitWriter is passed by value, and apart from its buffer, to stay in registers.
type bitWriter struct {
	pending uint64 // the bits of the unfinished byte
	pos     uint
}

// bitBuffer returns dst with room for size bits, and that room, which includes
// the slack that 64-bit stores need.
func bitBuffer(dst []byte, size int) (grown, room []byte) {
	start := len(dst)
	dst = append(dst, make([]byte, size/8+8)...)
	return dst, dst[start:]
}

// put writes a value of at most windowBits bits.
func (w bitWriter) put(buf []byte, value uint64, width uint) bitWriter {
	word := w.pending | value<<(w.pos%8)
	binary.LittleEndian.PutUint64(buf[w.pos/8:], word)
	return bitWriter{word >> ((w.pos%8 + width) & windowBits), w.pos + width}
}

// putUnary writes any number of zeros and then a one.
func (w bitWriter) putUnary(buf []byte, zeros uint) bitWriter {
	for ; zeros >= windowBits; zeros -= windowBits {
		w = w.put(buf, 0, windowBits)
	}
	return w.put(buf, 1<<zeros, zeros+1)
}

func (w bitWriter) size() int { return int(w.pos+7) / 8 }

// peek returns at least windowBits bits from pos on. Past the end they are zero.
func peek(data []byte, pos uint) uint64 {
	if i := pos / 8; i+8 <= uint(len(data)) {
		return binary.LittleEndian.Uint64(data[i:]) >> (pos % 8)
	}
	var word uint64
	for i := uint(len(data)); i > pos/8; i-- {
		word = word<<8 | uint64(data[i-1])
	}
	return word >> (pos % 8)
}

// peekUnary counts the zeros from pos on. At the end of the data it returns
// Registers or more, which no field allows.
func peekUnary(data []byte, pos uint) (zeros uint) {
	for ; zeros < Registers; zeros += windowBits {
		if word := peek(data, pos+zeros); word != 0 {
			return zeros + uint(bits.TrailingZeros64(word))
		}
	}
	return zeros
}

// checkEnd accepts only data whose last byte holds bit pos−1 and then zeros.
func checkEnd(data []byte, pos uint) error {
	if (pos+7)/8 != uint(len(data)) || peek(data, pos) != 0 {
		return ErrCorrupt
	}
	return nil
}
