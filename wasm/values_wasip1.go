package main

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
)

// Each call here takes the key as its first field. A write returns whether a step must follow it.

//go:wasmexport add
func add(count uint32) bool {
	in, first := fields(input), local.Unsealed() == 0
	sketch, err := local.HLL(in.key())
	for ; count > 0 && err == nil; count-- {
		err = sketch.Add(in.next())
	}
	return succeeded(err) && first
}

// setBits takes the ids as one field of little-endian 32-bit numbers.
//
//go:wasmexport setBits
func setBits(value bool) bool {
	in, first := fields(input), local.Unsealed() == 0
	bits, err := local.Bitmap(in.key())
	for ids := in.next(); len(ids) > 0 && err == nil; ids = ids[4:] {
		if id := binary.LittleEndian.Uint32(ids); value {
			err = bits.Set(id)
		} else {
			err = bits.Clear(id)
		}
	}
	return succeeded(err) && first
}

//go:wasmexport increment
func increment(amount int64) bool {
	first := local.Unsealed() == 0
	return succeeded(local.Increment(firstKey(), amount)) && first
}

//go:wasmexport forget
func forget() { local.Forget(firstKey()) }

//go:wasmexport sketchCount
func sketchCount() float64 {
	if sketch, err := local.HLL(firstKey()); succeeded(err) {
		return float64(sketch.Local().Count())
	}
	return 0
}

//go:wasmexport sketchRegisters
func sketchRegisters() {
	if sketch, err := local.HLL(firstKey()); succeeded(err) {
		putRanks(sketch.Local())
	}
}

//go:wasmexport bitCount
func bitCount() float64 {
	if bits, err := local.Bitmap(firstKey()); succeeded(err) {
		return float64(bits.Local().Count())
	}
	return 0
}

//go:wasmexport getBit
func getBit(id uint32) bool {
	bits, err := local.Bitmap(firstKey())
	return succeeded(err) && bits.Local().Get(id)
}

// ranks is scratch space for results.
var ranks [hll.Registers]byte

func putRanks(sketch *hll.Sketch) {
	clear(ranks[:])
	for register := range sketch.All() {
		ranks[register.Index] = register.Rank
	}
	putBytes(ranks[:])
}

// The calls below read what the host fetched. The two that parse take its bytes as their field.

//go:wasmexport parseSketch
func parseSketch() {
	if sketch, err := hll.ParseDelta(firstField()); succeeded(err) {
		putNumber(float64(sketch.Count()))
		putRanks(sketch)
	}
}

// fetched holds bitmaps under handles of the host's choosing, until it releases them.
var fetched = map[uint32]*bitmap.Bitmap{}

//go:wasmexport parseBitmap
func parseBitmap(handle uint32) float64 {
	if bits, err := bitmap.ParsePortable(firstField()); succeeded(err) {
		fetched[handle] = bits
		return float64(bits.Count())
	}
	return 0
}

//go:wasmexport fetchedHas
func fetchedHas(handle, id uint32) bool { return fetched[handle].Get(id) }

//go:wasmexport fetchedIDs
func fetchedIDs(handle, from, limit uint32) {
	for id := range fetched[handle].From(from) {
		putNumber(float64(id))
		if limit--; limit == 0 {
			return
		}
	}
}

//go:wasmexport releaseFetched
func releaseFetched(handle uint32) { delete(fetched, handle) }
