package wire

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
)

// Kind says what an entry does to its key.
type Kind byte

// The kinds of entry. A server refuses any other with CodeUnsupported, and applies the rest.
const (
	Raise     Kind = 1
	SetBits   Kind = 2
	ClearBits Kind = 3
	Increment Kind = 4
	Visit     Kind = 5
	// Claim sets the one bit in Bits. The Ack has it among its Firsts if the bit was clear.
	Claim Kind = 6
)

// Entry is one change to one key. Of its last four fields, it uses the one that its Kind needs.
type Entry struct {
	Kind      Kind
	Key       string
	Registers *hll.Sketch
	Bits      *bitmap.Bitmap
	Amount    int64
	Visit     *VisitValue
}

// AppendEntry appends entry to a batch's Entries.
func AppendEntry(entries []byte, entry Entry) []byte {
	entries = appendText(append(entries, byte(entry.Kind)), entry.Key)
	start := len(entries)
	switch entry.Kind {
	case Raise:
		entries = entry.Registers.AppendDelta(entries)
	case SetBits, ClearBits:
		entries = entry.Bits.AppendPortable(entries)
	case Claim:
		id, _ := entry.Bits.Max()
		entries = appendNumbers(entries, uint64(id))
	case Increment:
		entries = binary.AppendVarint(entries, entry.Amount)
	case Visit:
		entries = entry.Visit.append(entries)
	}
	return prefixLength(entries, start)
}

// ParseEntries decodes and validates a batch's Entries. It returns none unless all are well formed.
func ParseEntries(data []byte) ([]Entry, error) {
	var entries []Entry
	for in := (reader{rest: data}); len(in.rest) > 0; {
		if len(entries) == MaxEntries {
			return nil, ErrTooLarge
		}
		entry := Entry{Kind: Kind(in.byte()), Key: in.text(MaxKey)}
		value := in.bytes(MaxMessage)
		if in.err != nil {
			return nil, in.err
		}
		if !entry.parseValue(value) {
			return nil, ErrMalformed
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (e *Entry) parseValue(value []byte) (ok bool) {
	var err error
	switch e.Kind {
	case Raise:
		e.Registers, err = hll.ParseDelta(value)
	case SetBits, ClearBits:
		e.Bits, err = bitmap.ParsePortable(value)
	case Claim:
		in := reader{rest: value}
		id := in.number()
		e.Bits = bitmap.Of(uint32(id))
		return in.err == nil && len(in.rest) == 0 && id < 1<<32
	case Increment:
		in := reader{rest: value}
		e.Amount = in.signed()
		return in.err == nil && len(in.rest) == 0
	case Visit:
		e.Visit = parseVisit(value)
		return e.Visit != nil
	}
	return err == nil
}
