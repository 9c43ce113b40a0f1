package redis

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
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
	// spanBits is the most bits in a span. Each span is encoded by itself, so the zeros between distant bits
	// are not sent.
	spanBits = 1 << 16
	// minBulkLimit is the least proto-max-bulk-len.
	minBulkLimit = 1 << 20
	// headBytes is the size of a piece of a payload, without its bytes.
	headBytes = 6
)

// span is the bits from one id up to another, and how many of them are set.
type span struct{ from, to, count uint64 }

func spansOf(bits *bitmap.Bitmap) iter.Seq[span] {
	return func(yield func(span) bool) {
		highest, _ := bits.Max()
		for s := (span{}); ; {
			lowest, found := bits.NextSet(s.to)
			s = span{from: uint64(lowest), to: uint64(min(lowest|(spanBits-1), highest)) + 1}
			s.count = bits.CountRange(s.from, s.to)
			if !found || !yield(s) {
				return
			}
		}
	}
}

func (s span) bytes() uint64 { return (s.to-1)/8 - s.from/8 + 1 }

// isDense reports whether a span is cheaper to send as bytes than as a SETBIT for each bit.
func (s span) isDense() bool { return s.count > fewBits && s.bytes() < bitWeight*s.count }

func weightOf(change *store.Change) int {
	weight := changeWeight
	if change.Bits != nil {
		for s := range spansOf(change.Bits) {
			weight += int(min(s.bytes(), bitWeight*s.count))
		}
	}
	return weight
}

// encodeBits starts with the bitmap's first four bytes, so that the script can refuse to write HYLL there. Then
// each piece is an id and a 0, or an offset, a length and that many bytes.
func encodeBits(bits *bitmap.Bitmap) []byte {
	payload := make([]byte, 4)
	bits.ReadBytes(payload, 0)
	appendHead := func(at, length uint64) {
		payload = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(payload, uint32(at)), uint16(length))
	}
	for s := range spansOf(bits) {
		if s.isDense() {
			appendHead(s.from/8, s.bytes())
			payload = append(payload, make([]byte, s.bytes())...)
			bits.ReadBytes(payload[len(payload)-int(s.bytes()):], s.from/8)
			continue
		}
		for id := range bits.From(uint32(s.from)) {
			if uint64(id) >= s.to {
				break
			}
			appendHead(uint64(id), 0)
		}
	}
	return payload
}

// encodedSize is the length of what encodeBits returns.
func encodedSize(bits *bitmap.Bitmap) uint64 {
	size := uint64(4)
	for s := range spansOf(bits) {
		if s.isDense() {
			size += headBytes + s.bytes()
		} else {
			size += headBytes * s.count
		}
	}
	return size
}

// takesBits asks whether a change's payload is within proto-max-bulk-len, which also bounds GETBIT's offset.
// The engine hangs up on a longer argument, and so would fail the whole round at every retry.
func (e *engine) takesBits(change *store.Change) bool {
	size := encodedSize(change.Bits)
	if size <= minBulkLimit {
		return true
	}
	probe := command("getbit", change.Key, 8*size-1)
	e.run(context.Background(), 0, []*request{probe})
	return !redis.HasErrorPrefix(probe.err, "bit offset")
}

func tooLong(key string) *fault.Error {
	return fault.New(wire.CodeOutOfRange, "these bits would make %.80q longer than the engine's proto-max-bulk-len", key)
}
