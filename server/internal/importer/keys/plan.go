package keys

import (
	"context"
	"errors"
	"fmt"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// plan works out what a copy does to its key, and to the key's note.
func (in *Intake) plan(ctx context.Context, m *merge) error {
	name := noteName(m.Key)
	record, err := in.store.Record(ctx, name)
	if err != nil {
		return err
	}
	last, err := parseNote(record)
	if err != nil {
		return fmt.Errorf("record %s: %w", name, err)
	}
	// A key that is gone took the earlier copies with it.
	if last.of != m.held.Type {
		last = note{}
	}
	unchanged, heldBits, err := in.compare(ctx, m, last)
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code == wire.CodeWrongType {
		m.refusal = failure // a client has just replaced the key
		return nil
	}
	if err != nil {
		return err
	}
	exists := m.held.Type != store.Missing
	if exists && m.held.Type != m.Type {
		if !unchanged {
			m.refusal = store.WrongType(m.Key, m.Type)
			return nil
		}
		m.recreate, last = true, note{}
	}
	m.merged = exists && !unchanged && m.Type != store.HLL && m.Offset == 0

	var next note
	switch m.Type {
	case store.Counter:
		next = m.planCounter(last)
	case store.Bitmap:
		next = m.planBitmap(last, heldBits)
	default:
	}
	if value := next.encode(); value != nil || record != nil {
		m.swaps = []store.Swap{{Name: name, Old: record, Value: value}}
	}
	return nil
}

// compare tells whether a key holds just its last copy, and returns the bits of a bitmap that does.
// The first part of a bitmap decides for the rest.
func (in *Intake) compare(ctx context.Context, m *merge, last note) (unchanged bool, held *bitmap.Bitmap, err error) {
	if last.of == store.Missing || m.Offset > 0 {
		return false, nil, nil
	}
	if last.of == store.Counter {
		return m.held.Count == last.value, nil, nil
	}
	if held, err = in.store.Bitmap(ctx, m.Key); err != nil || fingerprint(held) != last.fingerprint {
		return false, nil, err
	}
	return true, held, nil
}

func (m *merge) planCounter(last note) note {
	if m.amount = m.Value - last.value; (m.amount < m.Value) != (last.value > 0) {
		m.refusal = fault.New(wire.CodeOutOfRange, "counter %.80q would move by more than 64 bits hold", m.Key)
	}
	return note{of: store.Counter, value: m.Value}
}

// planBitmap takes the bits that the copy replaces, or nil if it only adds.
func (m *merge) planBitmap(last note, replaced *bitmap.Bitmap) note {
	next := note{of: store.Bitmap, fingerprint: fingerprint(m.Bits), length: max(m.Length, last.length), offset: m.Offset}
	switch {
	case m.Offset > last.offset:
		next.fingerprint += last.fingerprint
	case m.Offset > 0:
		return last // the part was sent again
	case replaced != nil && m.Length < last.length:
		// Only a deletion shortens a string.
		m.recreate, next.length = true, m.Length
	case replaced != nil:
		// Unlike a deletion, this spares a bit that a client has set since the comparison.
		m.stale = bitmap.AndNot(replaced, m.Bits)
	}
	return next
}

// restoreNote takes back the note of a copy that was refused.
func (in *Intake) restoreNote(ctx context.Context, m *merge) (err error) {
	for _, swap := range m.swaps {
		_, err = in.store.Swap(ctx, swap.Name, swap.Value, swap.Old)
	}
	return err
}
