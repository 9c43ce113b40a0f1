// Package dedupe is what a store remembers of a writer, so that a retry changes nothing and gets the
// same answer. Both stores keep it in this one encoding.
package dedupe

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// LifetimeMillis is a day longer than a batch may be sent, to allow for clocks.
	LifetimeMillis = wire.MaxAgeMillis + 24*60*60*1000
	// maxRefusalRuns bounds a writer's remembered refusals to about 2 kB. The oldest go first.
	maxRefusalRuns = 96
	// wasFirst lets a receipt's firsts be remembered in the same way.
	wasFirst wire.Code = ""
)

var errDamaged = errors.New("a writer's stored mark is damaged")

// Name tells a mark's writer from all others.
func Name(mark *store.Mark) string { return string(mark.Writer[:]) + mark.Scope }

// Memory is what a store knows of one writer. The zero value is that of a new one.
type Memory struct {
	// Every number up to floor is applied or given up. Bit i of window stands for floor+1+i.
	floor, window uint64
	refusals      []refusalRun
}

// refusalRun is neighbouring entries of one batch that were refused for one reason.
type refusalRun struct {
	sequence, first, count uint64
	code                   wire.Code
}

// settle forgets what the writer will never send again.
func (m *Memory) settle(settled uint64) {
	if settled > m.floor {
		m.window >>= settled - m.floor
		m.floor = settled
		m.advance()
	}
	m.refusals = slices.DeleteFunc(m.refusals, func(run refusalRun) bool { return run.sequence <= settled })
}

func (m *Memory) advance() {
	applied := bits.TrailingZeros64(^m.window)
	m.floor += uint64(applied)
	m.window >>= applied
}

// Judge says what to do with a batch that has a mark. One with bits must come right after those before it.
func (m *Memory) Judge(batch *store.Batch) store.Status {
	if m.settle(batch.Mark.Settled); batch.Mark.Sequence <= m.floor {
		return store.Repeated
	}
	switch ahead := batch.Mark.Sequence - m.floor - 1; {
	case ahead >= wire.Window:
		return store.OutOfOrder
	case m.window&(1<<ahead) != 0:
		return store.Repeated
	case ahead > 0 && slices.ContainsFunc(batch.Changes, func(c store.Change) bool { return c.Op == store.SetBits || c.Op == store.ClearBits }):
		return store.OutOfOrder
	}
	return store.Applied
}

// Remember notes that a batch was applied, unless that is known.
func (m *Memory) Remember(mark *store.Mark, receipt store.Receipt) {
	m.settle(mark.Settled)
	bit := uint64(1) << (mark.Sequence - m.floor - 1)
	if mark.Sequence <= m.floor || m.window&bit != 0 {
		return
	}
	m.window |= bit
	m.advance()
	refusals := slices.Clone(receipt.Refusals)
	for _, entry := range receipt.Firsts {
		refusals = append(refusals, wire.Refusal{Entry: entry, Code: wasFirst})
	}
	for i, refusal := range refusals {
		if i > 0 && refusals[i-1].Entry+1 == refusal.Entry && refusals[i-1].Code == refusal.Code {
			m.refusals[len(m.refusals)-1].count++
		} else {
			m.refusals = append(m.refusals, refusalRun{mark.Sequence, uint64(refusal.Entry), 1, refusal.Code})
		}
	}
	m.refusals = m.refusals[max(0, len(m.refusals)-maxRefusalRuns):]
}

// Recall returns the receipt of a batch that is not to be applied now.
func (m *Memory) Recall(mark *store.Mark, status store.Status) store.Receipt {
	receipt := store.Receipt{Status: status}
	for _, run := range m.refusals {
		for i := uint64(0); run.sequence == mark.Sequence && i < run.count; i++ {
			if entry := int(run.first + i); run.code == wasFirst {
				receipt.Firsts = append(receipt.Firsts, entry)
			} else {
				receipt.Refusals = append(receipt.Refusals, wire.Refusal{Entry: entry, Code: run.code, Message: "refused when the batch first arrived"})
			}
		}
	}
	return receipt
}

// Encode returns the floor, the window, and each run's sequence, first entry, count and sized code,
// all as unsigned varints. The store's own format version covers it.
func (m *Memory) Encode() []byte {
	encoded := binary.AppendUvarint(binary.AppendUvarint(make([]byte, 0, 16), m.floor), m.window)
	for _, run := range m.refusals {
		for _, number := range [...]uint64{run.sequence, run.first, run.count, uint64(len(run.code))} {
			encoded = binary.AppendUvarint(encoded, number)
		}
		encoded = append(encoded, run.code...)
	}
	return encoded
}

// Decode reads what Encode wrote. Nothing at all is a new writer.
func Decode(encoded []byte) (m Memory, err error) {
	read := func(numbers ...*uint64) bool {
		for _, number := range numbers {
			var size int
			if *number, size = binary.Uvarint(encoded); size <= 0 {
				return false
			}
			encoded = encoded[size:]
		}
		return true
	}
	if len(encoded) > 0 && !read(&m.floor, &m.window) {
		return Memory{}, errDamaged
	}
	for len(encoded) > 0 {
		var run refusalRun
		var size uint64
		if !read(&run.sequence, &run.first, &run.count, &size) || size > uint64(len(encoded)) || run.count > wire.MaxEntries {
			return Memory{}, errDamaged
		}
		run.code, encoded = wire.Code(encoded[:size]), encoded[size:]
		m.refusals = append(m.refusals, run)
	}
	return m, nil
}
