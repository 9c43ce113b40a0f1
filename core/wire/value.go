package wire

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
)

// Value is what a key holds: a sketch, bits, a counter or, as the zero value, nothing.
type Value struct {
	Registers *hll.Sketch
	Bits      *bitmap.Bitmap
	IsCounter bool
	Amount    int64
}

// The forms of a change, which are its first byte. An empty change leaves the value as it is.
const (
	formMissing = iota
	formSketch
	formBitmap
	formCounter
	formRaise
	formSetAndClear
	formFlips
)

// maxFlips is where Roaring's containers start to beat a list of gaps.
const maxFlips = 4096

// IsMissing reports whether there is no value.
func (v Value) IsMissing() bool { return v.Registers == nil && v.Bits == nil && !v.IsCounter }

// Count returns a sketch's estimate, the number of bits that are set, or a counter's amount.
func (v Value) Count() int64 {
	switch {
	case v.Registers != nil:
		return int64(v.Registers.Count())
	case v.Bits != nil:
		return int64(v.Bits.Count())
	}
	return v.Amount
}

// Clone returns a copy that shares no memory.
func (v Value) Clone() Value {
	if v.Registers != nil {
		v.Registers = v.Registers.Clone()
	} else if v.Bits != nil {
		v.Bits = v.Bits.Clone()
	}
	return v
}

// Digest names a value by its contents, so it means the same on every server and after any restart.
// It is from 1 to 2⁶³-1. It takes a step for each bit that is set, and is not made to withstand forgery.
func (v Value) Digest() uint64 {
	var digest uint64
	mix := func(number uint64) {
		digest = (digest ^ number + 1) * 0x9e3779b97f4a7c15
		digest ^= digest >> 32
	}
	switch {
	case v.Registers != nil:
		mix(formSketch)
		for register := range v.Registers.All() {
			mix(uint64(register.Index)<<8 | uint64(register.Rank))
		}
	case v.Bits != nil:
		mix(formBitmap)
		for id := range v.Bits.All() {
			mix(uint64(id))
		}
	case v.IsCounter:
		mix(formCounter)
		mix(uint64(v.Amount))
	}
	return max(digest>>1, 1)
}

// AppendValue appends the change that turns any value into v.
func AppendValue(dst []byte, v Value) []byte {
	switch {
	case v.Registers != nil:
		return v.Registers.AppendDelta(append(dst, formSketch))
	case v.Bits != nil:
		return v.Bits.AppendPortable(append(dst, formBitmap))
	case v.IsCounter:
		return binary.AppendVarint(append(dst, formCounter), v.Amount)
	}
	return append(dst, formMissing)
}

// AppendChange appends a short change that turns one value into another. It appends nothing if they are equal.
func AppendChange(dst []byte, from, to Value) []byte {
	switch {
	case from.Registers != nil && to.Registers != nil:
		raised, fell := compareSketches(from.Registers, to.Registers)
		if fell {
			break
		} else if raised.Len() > 0 {
			dst = raised.AppendDelta(append(dst, formRaise))
		}
		return dst
	case from.Bits != nil && to.Bits != nil:
		return appendBitChanges(dst, from.Bits, to.Bits)
	case from == to:
		return dst
	}
	return AppendValue(dst, to)
}

func compareSketches(from, to *hll.Sketch) (raised *hll.Sketch, fell bool) {
	raised, before := new(hll.Sketch), from.Clone()
	for register := range to.All() {
		if before.Raise(register) {
			raised.Raise(register)
		}
	}
	return raised, to.Clone().Merge(from)
}

func appendBitChanges(dst []byte, from, to *bitmap.Bitmap) []byte {
	flipped := bitmap.Xor(from, to)
	if flipped.Count() == 0 {
		return dst
	}
	set, cleared := bitmap.And(flipped, to), bitmap.And(flipped, from)
	set.Compact()
	cleared.Compact()
	size := set.PortableSize() + cleared.PortableSize()
	if start := len(dst); flipped.Count() <= maxFlips {
		dst = append(dst, formFlips)
		var next uint64
		for id := range flipped.All() {
			dst, next = binary.AppendUvarint(dst, uint64(id)-next), uint64(id)+1
		}
		if len(dst)-start <= min(size, to.PortableSize()) {
			return dst
		}
		dst = dst[:start]
	}
	if size >= to.PortableSize() {
		return AppendValue(dst, Value{Bits: to})
	}
	return cleared.AppendPortable(set.AppendPortable(appendNumbers(append(dst, formSetAndClear), uint64(set.PortableSize()))))
}

// Apply makes a change, in place where it can. After an error the value is as it was.
func (v *Value) Apply(change []byte) (err error) {
	if len(change) == 0 {
		return nil
	}
	var next Value
	switch form, in := change[0], (reader{rest: change[1:]}); {
	case form == formMissing && len(in.rest) == 0:
	case form == formSketch:
		next.Registers, err = hll.ParseDelta(in.rest)
	case form == formBitmap:
		next.Bits, err = bitmap.ParsePortable(in.rest)
	case form == formCounter:
		if next.IsCounter, next.Amount = true, in.signed(); in.err != nil || len(in.rest) > 0 {
			err = ErrMalformed
		}
	case form == formRaise && v.Registers != nil:
		raised, err := hll.ParseDelta(in.rest)
		if err != nil {
			return ErrMalformed
		}
		v.Registers.Merge(raised)
		return nil
	case form == formSetAndClear && v.Bits != nil:
		return setAndClear(v.Bits, &in)
	case form == formFlips && v.Bits != nil:
		return flip(v.Bits, &in)
	default:
		err = ErrMalformed
	}
	if err != nil {
		return ErrMalformed
	}
	*v = next
	return nil
}

func setAndClear(bits *bitmap.Bitmap, in *reader) error {
	set, badSet := bitmap.ParsePortable(in.bytes(MaxMessage))
	cleared, badCleared := bitmap.ParsePortable(in.rest)
	if in.err != nil || badSet != nil || badCleared != nil {
		return ErrMalformed
	}
	bits.Merge(set)
	bits.Remove(cleared)
	return nil
}

func flip(bits *bitmap.Bitmap, in *reader) error {
	var ids []uint32
	for next := uint64(0); len(in.rest) > 0; next++ {
		if next += in.number(); in.err != nil || next >= 1<<32 || len(ids) == maxFlips {
			return ErrMalformed
		}
		ids = append(ids, uint32(next))
	}
	for _, id := range ids {
		if !bits.Set(id) {
			bits.Clear(id)
		}
	}
	return nil
}
