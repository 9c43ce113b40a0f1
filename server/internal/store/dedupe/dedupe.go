// Package dedupe is what a store remembers of a writer, so that a retry changes nothing and gets the
// same answer. Both stores keep it in this one encoding.
package dedupe

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// LifetimeMillis is a day longer than a batch may be sent, to allow for clocks.
	LifetimeMillis = wire.MaxAgeMillis + 24*60*60*1000
	// DoneLifetimeMillis is for a writer that is done. It outlasts the copies that are still in flight.
	DoneLifetimeMillis = 60 * 60 * 1000
	// maxRuns bounds what is kept of a writer's receipts to about 2 kB. The oldest go first.
	maxRuns = 96
	// isMemo is the code of a run of memos.
	isMemo wire.Code = ""
)

var errDamaged = errors.New("a writer's stored mark is damaged")

// Name tells a mark's writer from all others.
func Name(mark *store.Mark) string { return string(mark.Writer[:]) + mark.Scope }

// Memory is what a store knows of one writer. The zero value is that of a new one.
type Memory struct {
	// Every number up to floor is applied or given up. Bit i of window stands for floor+1+i.
	floor, window uint64
	runs          []run
}

// run is consecutive numbers from one receipt: items that were refused with one code, or memos.
type run struct {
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
	m.runs = slices.DeleteFunc(m.runs, func(r run) bool { return r.sequence <= settled })
}

func (m *Memory) advance() {
	applied := bits.TrailingZeros64(^m.window)
	m.floor += uint64(applied)
	m.window >>= applied
}

// Judge says what to do with a batch that has a mark. One with bits must come right after those before it.
func (m *Memory) Judge(batch *store.Batch) store.Status {
	m.settle(batch.Mark.Settled)
	if batch.Mark.Sequence <= m.floor {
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

// EndsBy reports whether the writer has no batch after a sequence.
func (m *Memory) EndsBy(sequence uint64) bool {
	return m.floor+uint64(bits.Len64(m.window)) <= sequence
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
	for _, refusal := range receipt.Refusals {
		m.add(mark.Sequence, uint64(refusal.Item), refusal.Err.Code)
	}
	for _, memo := range receipt.Memos {
		m.add(mark.Sequence, uint64(memo), isMemo)
	}
	m.runs = m.runs[max(0, len(m.runs)-maxRuns):]
}

func (m *Memory) add(sequence, number uint64, code wire.Code) {
	if len(m.runs) > 0 {
		if last := &m.runs[len(m.runs)-1]; last.sequence == sequence && last.code == code && last.first+last.count == number {
			last.count++
			return
		}
	}
	m.runs = append(m.runs, run{sequence, number, 1, code})
}

// Recall returns the receipt of a batch that is not to be applied now.
func (m *Memory) Recall(mark *store.Mark, status store.Status) store.Receipt {
	receipt := store.Receipt{Status: status}
	for _, run := range m.runs {
		for i := uint64(0); run.sequence == mark.Sequence && i < run.count; i++ {
			if number := int(run.first + i); run.code == isMemo {
				receipt.Memos = append(receipt.Memos, number)
			} else {
				receipt.Refusals = append(receipt.Refusals, store.Refusal{Item: number, Err: &fault.Error{Code: run.code, Message: "refused when the batch first arrived"}})
			}
		}
	}
	return receipt
}

// Encode returns the floor, the window, and each run's sequence, first number, count and sized code,
// all as unsigned varints. The store's own format version covers it.
func (m *Memory) Encode() []byte {
	encoded := binary.AppendUvarint(binary.AppendUvarint(make([]byte, 0, 16), m.floor), m.window)
	for _, run := range m.runs {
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
			*number, size = binary.Uvarint(encoded)
			if size <= 0 {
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
		var run run
		var size uint64
		if !read(&run.sequence, &run.first, &run.count, &size) || size > uint64(len(encoded)) || run.count > wire.MaxEntries {
			return Memory{}, errDamaged
		}
		run.code, encoded = wire.Code(encoded[:size]), encoded[size:]
		m.runs = append(m.runs, run)
	}
	return m, nil
}
