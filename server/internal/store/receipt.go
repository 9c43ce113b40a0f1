package store

import (
	"cmp"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// ReceiptOf returns the receipt of a batch that was applied, with a result for each change.
func ReceiptOf(batch *Batch, results []Result) Receipt {
	receipt := Receipt{Results: results, Refusals: slices.Clone(batch.Refusals)}
	for i, result := range results {
		if change := &batch.Changes[i]; result.Err != nil {
			receipt.Refusals = append(receipt.Refusals, wire.Refusal{Entry: change.Entry, Code: result.Err.Code, Message: result.Err.Message})
		} else if change.ReportFirst && result.Changed {
			receipt.Firsts = append(receipt.Firsts, change.Entry)
		}
	}
	slices.SortStableFunc(receipt.Refusals, func(a, b wire.Refusal) int { return cmp.Compare(a.Entry, b.Entry) })
	receipt.Refusals = slices.CompactFunc(receipt.Refusals, func(a, b wire.Refusal) bool { return a.Entry == b.Entry })
	return receipt
}

// Overflow is the refusal of an increment that does not fit.
func Overflow(key string) *fault.Error {
	return fault.New(wire.CodeOutOfRange, "counter %.80q would overflow 64 bits", key)
}

// CheckSwaps refuses a record that is too large.
func CheckSwaps(swaps []Swap) error {
	for _, swap := range swaps {
		if len(swap.Name) >= 4*wire.MaxKey || len(swap.Value) > MaxRecord {
			return fault.New(wire.CodeTooLarge, "a record has at most %d bytes", MaxRecord)
		}
	}
	return nil
}
