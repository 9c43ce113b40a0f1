package local

import (
	"math/bits"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// A writer is remembered for a day longer than its batches may be sent, to allow for clocks.
	markLifetime = wire.MaxAgeMillis + 24*60*60*1000
	// maxRefusalRuns bounds a writer's remembered refusals to about 2 kB. The oldest go first.
	maxRefusalRuns = 96
	// wasFirst lets a receipt's firsts be remembered in the same way.
	wasFirst wire.Code = ""
)

func markName(mark *store.Mark) string { return "m" + string(mark.Writer[:]) + mark.Scope }

// writerMemory is what the store knows of one writer.
type writerMemory struct {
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
func (w *writerMemory) settle(settled uint64) {
	if settled > w.floor {
		w.window >>= settled - w.floor
		w.floor = settled
		w.advance()
	}
	w.refusals = slices.DeleteFunc(w.refusals, func(run refusalRun) bool { return run.sequence <= settled })
}

func (w *writerMemory) advance() {
	applied := bits.TrailingZeros64(^w.window)
	w.floor += uint64(applied)
	w.window >>= applied
}

// judge says what to do with a batch. An ordered one must come right after those before it.
func (w *writerMemory) judge(sequence uint64, ordered bool) store.Status {
	if sequence <= w.floor {
		return store.Repeated
	}
	ahead := sequence - w.floor - 1
	switch {
	case ahead >= wire.Window:
		return store.OutOfOrder
	case w.window&(1<<ahead) != 0:
		return store.Repeated
	case ordered && ahead > 0:
		return store.OutOfOrder
	}
	return store.Applied
}

func (w *writerMemory) remember(sequence uint64, receipt store.Receipt) {
	refusals := slices.Clone(receipt.Refusals)
	for _, entry := range receipt.Firsts {
		refusals = append(refusals, wire.Refusal{Entry: entry, Code: wasFirst})
	}
	w.window |= 1 << (sequence - w.floor - 1)
	w.advance()
	for i, refusal := range refusals {
		if i > 0 && refusals[i-1].Entry+1 == refusal.Entry && refusals[i-1].Code == refusal.Code {
			w.refusals[len(w.refusals)-1].count++
		} else {
			w.refusals = append(w.refusals, refusalRun{sequence, uint64(refusal.Entry), 1, refusal.Code})
		}
	}
	w.refusals = w.refusals[max(0, len(w.refusals)-maxRefusalRuns):]
}

func (w *writerMemory) recall(sequence uint64, status store.Status) store.Receipt {
	receipt := store.Receipt{Status: status}
	for _, run := range w.refusals {
		for i := uint64(0); run.sequence == sequence && i < run.count; i++ {
			if entry := int(run.first + i); run.code == wasFirst {
				receipt.Firsts = append(receipt.Firsts, entry)
			} else {
				receipt.Refusals = append(receipt.Refusals, wire.Refusal{Entry: entry, Code: run.code, Message: "refused when the batch first arrived"})
			}
		}
	}
	return receipt
}

func (w *writerMemory) encode() []byte {
	encoded := appendNumber(appendNumber(make([]byte, 0, 16), w.floor), w.window)
	for _, run := range w.refusals {
		encoded = appendNumber(appendNumber(appendNumber(encoded, run.sequence), run.first), run.count)
		encoded = appendSized(encoded, string(run.code))
	}
	return encoded
}

func decodeWriterMemory(encoded []byte) (w writerMemory, err error) {
	if len(encoded) == 0 {
		return w, nil
	}
	if encoded, err = cutNumbers(encoded, &w.floor, &w.window); err != nil {
		return w, err
	}
	for len(encoded) > 0 {
		var run refusalRun
		var code []byte
		if encoded, err = cutNumbers(encoded, &run.sequence, &run.first, &run.count); err == nil {
			code, encoded, err = cutSized(encoded)
		}
		if err != nil || run.count > wire.MaxEntries {
			return w, errDamaged
		}
		run.code = wire.Code(code)
		w.refusals = append(w.refusals, run)
	}
	return w, nil
}
