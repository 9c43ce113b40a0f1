package replica

import (
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

const (
	// batchBytes lets any one batch, with a Hello, fit the 64 KiB that browsers give to beacons.
	batchBytes = 48 << 10
	maxStretch = 50
)

// delta is a value with unsealed changes.
type delta interface {
	// drain hands the changes to s, and leaves none.
	drain(s *sealer)
}

func (h *HLL) drain(s *sealer) {
	s.add(wire.Entry{Kind: wire.Raise, Key: h.key, Registers: &h.added})
	h.added, h.changed = hll.Sketch{}, false
}

func (b *Bitmap) drain(s *sealer) {
	s.addBits(wire.SetBits, b.key, &b.set, 0, 1<<32)
	s.addBits(wire.ClearBits, b.key, &b.cleared, 0, 1<<32)
	b.set, b.cleared, b.changed = bitmap.Bitmap{}, bitmap.Bitmap{}, false
}

func (c *counter) drain(s *sealer) {
	s.add(wire.Entry{Kind: wire.Increment, Key: c.key, Amount: c.amount})
	delete(c.replica.counters, c.key)
}

// sealer packs entries into batches.
type sealer struct {
	replica *Replica
	entries []byte
	count   int
	hasBits bool
}

func (s *sealer) add(entry wire.Entry) {
	start := len(s.entries)
	s.entries = wire.AppendEntry(s.entries, entry)
	if s.count == wire.MaxEntries || s.count > 0 && len(s.entries) > batchBytes {
		s.cut(start)
	}
	s.count++
	s.hasBits = s.hasBits || changesBits(entry.Kind)
}

// addBits halves the range [from, to), in which bits lie, until each part fits a batch.
func (s *sealer) addBits(kind wire.Kind, key string, bits *bitmap.Bitmap, from, to uint64) {
	if bits.Count() == 0 {
		return
	}
	bits.Compact()
	if bits.PortableSize() <= batchBytes {
		s.add(wire.Entry{Kind: kind, Key: key, Bits: bits})
		return
	}
	middle := (from + to) / 2
	// Bits that lie in one half are not sliced, or each level of the recursion would keep a whole copy.
	switch bits.CountRange(from, middle) {
	case 0:
		s.addBits(kind, key, bits, middle, to)
	case bits.Count():
		s.addBits(kind, key, bits, from, middle)
	default:
		s.addBits(kind, key, bits.Slice(from, middle), from, middle)
		s.addBits(kind, key, bits.Slice(middle, to), middle, to)
	}
}

// cut makes a batch of the first size bytes.
func (s *sealer) cut(size int) {
	r := s.replica
	r.sequence++
	r.keep(&batch{sequence: r.sequence, createdAt: r.clock, entries: slices.Clone(s.entries[:size]), hasBits: s.hasBits})
	*s = sealer{replica: r, entries: append(s.entries[:0], s.entries[size:]...)}
}

// keep queues a batch of the replica's own writer, and has the host store it.
func (r *Replica) keep(sealed *batch) {
	r.enqueue(r.own, sealed)
	if r.config.Persist {
		record := encodeRecord(r.own.writer, r.wall-(r.clock-sealed.createdAt), sealed)
		r.emit(Event{Kind: Sealed, Writer: r.own.writer, Sequence: sealed.sequence, Record: record})
	}
}

func changesBits(kind wire.Kind) bool {
	return kind == wire.SetBits || kind == wire.ClearBits || kind == wire.Claim
}

// Seal turns all changes into batches without waiting for the linger. It returns a ticket that
// covers every batch sealed or adopted so far.
func (r *Replica) Seal(now int64) (ticket uint64) {
	r.advance(now)
	s := sealer{replica: r}
	for _, value := range r.changed {
		value.drain(&s)
	}
	if s.count > 0 {
		s.cut(len(s.entries))
	}
	r.changed, r.sealAt = nil, never
	return r.ticket
}

// Unsealed returns the number of values with changes that are in no batch yet. Of a run of
// writes, only the one that makes it positive has to be followed by a Step.
func (r *Replica) Unsealed() int { return len(r.changed) }

// sealIfDue starts the linger at the first Step after a change, which spares writes the clock.
func (r *Replica) sealIfDue() {
	if len(r.changed) > 0 && r.sealAt == never {
		r.sealAt = r.clock + r.config.LingerMillis*int64(min(1+r.batches/8, maxStretch))
	}
	if r.clock >= r.sealAt {
		r.Seal(r.wall)
	}
}
