package cluster

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

// A few compressed bytes can stand for megabytes of flat bitmap, so changes are weighed before they
// are encoded. A weight is in bytes, and bounds both this server's memory and the engine's time.
const (
	changeWeight = 512
	// bitWeight is that of one SETBIT.
	bitWeight      = 32
	maxBatchWeight = 64 << 20
	// Up to this many SETBITs cost no more than the commands that merge a string.
	fewBits = 16
)

func weightOf(change *store.Change) int {
	if change.Bits == nil {
		return changeWeight
	}
	_, size := spanOf(change.Bits)
	return changeWeight + int(min(size, bitWeight*change.Bits.Count()))
}

// spanOf returns the bytes from the lowest bit to the highest.
func spanOf(bits *bitmap.Bitmap) (offset, size uint64) {
	lowest, _ := bits.NextSet(0)
	highest, _ := bits.Max()
	return uint64(lowest / 8), uint64(highest/8-lowest/8) + 1
}

func goesFlat(bits *bitmap.Bitmap) bool {
	_, size := spanOf(bits)
	return bits.Count() > fewBits && size < bitWeight*bits.Count()
}

// startPayload has the first four bytes of the bitmap, by which the script sees a HYLL coming.
func startPayload(bits *bitmap.Bitmap, room uint64) []byte {
	payload := make([]byte, 4, 4+room)
	bits.ReadBytes(payload, 0)
	return payload
}

func encodeIDs(bits *bitmap.Bitmap) []byte {
	payload := startPayload(bits, 4*bits.Count())
	for id := range bits.All() {
		payload = binary.BigEndian.AppendUint32(payload, id)
	}
	return payload
}

func encodeFlat(bits *bitmap.Bitmap) []byte {
	offset, size := spanOf(bits)
	payload := binary.BigEndian.AppendUint32(startPayload(bits, 4+size), uint32(offset))[:8+size]
	bits.ReadBytes(payload[8:], offset)
	return payload
}
