package store

import (
	"cmp"
	"slices"

	"github.com/headcount/headcount/server/internal/fault"
)

// Status says what became of a batch.
type Status uint8

const (
	// Applied means that the batch was new and is now stored.
	Applied Status = iota
	// Repeated means that the batch had been applied before.
	Repeated
	// OutOfOrder means that nothing was done, because earlier batches of the writer are missing.
	OutOfOrder
	// Conflict means that nothing was done, because a record to be swapped had changed.
	Conflict
)

// Receipt is the answer to a batch.
type Receipt struct {
	Status Status
	// Results has an element for each change of an Applied batch.
	Results []Result
	// Refusals has the batch's own and those of its changes, by item, at most one for each. For a
	// Repeated batch they are those of the first time, with a general message.
	Refusals []Refusal
	// Memos are those of the changes that changed anything. A Repeated batch has those of the first time.
	Memos []int
}

// Result is what one change did.
type Result struct {
	// Changed says that a register rose, a bit flipped or a counter moved; for a deletion, that
	// the key was deleted; for Expire, that it existed.
	Changed bool
	Created bool
	// Count is the key's Info.Count after any operation but a deletion and Expire.
	// For a batch with a mark, a store may leave it out, and let neighbouring raises share Changed.
	Count int64
	// Err is why the change was refused.
	Err *fault.Error
}

// ReceiptOf returns the receipt of a batch that was applied, with a result for each change.
func ReceiptOf(batch *Batch, results []Result) Receipt {
	receipt := Receipt{Results: results, Refusals: slices.Clone(batch.Refusals)}
	for i, result := range results {
		if change := &batch.Changes[i]; result.Err != nil {
			receipt.Refusals = append(receipt.Refusals, Refusal{Item: change.Item, Err: result.Err})
		} else if change.Memo != nil && result.Changed {
			receipt.Memos = append(receipt.Memos, *change.Memo)
		}
	}
	slices.SortStableFunc(receipt.Refusals, func(a, b Refusal) int { return cmp.Compare(a.Item, b.Item) })
	receipt.Refusals = slices.CompactFunc(receipt.Refusals, func(a, b Refusal) bool { return a.Item == b.Item })
	return receipt
}

// Err returns the first refusal, if there is one.
func (r Receipt) Err() error {
	if len(r.Refusals) == 0 {
		return nil
	}
	return r.Refusals[0].Err
}
