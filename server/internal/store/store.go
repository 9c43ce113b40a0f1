// Package store declares what doors and features need from storage, whichever engine provides it.
//
// Every method answers only once the state that it reports is durable. Errors that a caller can
// cause are *fault.Error; any other error means that storage itself failed.
package store

import (
	"context"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// Store holds keys, which users see, and records, which only the server does.
// A key that is missing or expired reads as an empty value of whichever type is asked for.
type Store interface {
	// Apply applies each batch atomically, in order, and returns a receipt for each. The batches
	// share one commit. After an error any of them may have been applied. In a cluster a batch is
	// atomic slot by slot, its swaps first, and sending a marked one again completes it.
	Apply(ctx context.Context, batches ...Batch) ([]Receipt, error)

	// Count returns the estimated size of the union of HLLs.
	Count(ctx context.Context, keys ...string) (uint64, error)
	// CountEach counts each row of a grid, and CountAll the whole of it. They are for reports: cold
	// keys stay cold, and are read fastest when the names are in order.
	CountEach(ctx context.Context, grid Grid) ([]int64, error)
	CountAll(ctx context.Context, grid Grid) (int64, error)
	// Sketch returns the union of HLLs.
	Sketch(ctx context.Context, keys ...string) (*hll.Sketch, error)
	// Bitmap returns a copy of a bitmap.
	Bitmap(ctx context.Context, key string) (*bitmap.Bitmap, error)
	// ViewBitmap lends a bitmap to use, which must be quick, and must not change it or call the store.
	ViewBitmap(ctx context.Context, key string, use func(*bitmap.Bitmap)) error
	// Bits reads one bit of each of some bitmaps, without bringing cold ones into memory.
	Bits(ctx context.Context, id uint32, keys ...string) ([]bool, error)
	// Stat describes each key. It is cheap enough for watches to poll.
	Stat(ctx context.Context, keys ...string) ([]Info, error)
	// Exists is a hint for quotas. Unlike the other methods, it does not wait for durability.
	Exists(ctx context.Context, key string) (bool, error)
	// Scan describes, in byte order, up to limit keys that start with prefix and sort after after.
	Scan(ctx context.Context, prefix, after string, limit int) ([]Info, error)

	// Record returns a record's value, or nil if there is none.
	Record(ctx context.Context, name string) ([]byte, error)
	// Lookup is Record for many.
	Lookup(ctx context.Context, names ...string) ([][]byte, error)
	// Swap replaces a record's value if it still equals old. An empty value stands for no record.
	Swap(ctx context.Context, name string, old, value []byte) (swapped bool, err error)
	// Records is Scan for records.
	Records(ctx context.Context, prefix, after string, limit int) ([]Record, error)

	// Ready returns the reason why writes would fail now, if there is one.
	Ready(ctx context.Context) error
	// Close finishes pending writes and lets go of the storage.
	Close() error
}

// Grid is the keys that are one of Prefixes followed by one of Names, with a row for each name.
type Grid struct {
	// Type is HLL, which counts as a union, or Counter, which counts as a sum.
	Type            Type
	Prefixes, Names []string
}

// MaxRecord is the most bytes in a record's value.
const MaxRecord = 32 << 10

// Record is a named value in the private namespace.
type Record struct {
	Name  string
	Value []byte
}

// Type is the type of a key's value.
type Type string

// The types of value. Missing is that of a key that does not exist.
const (
	Missing Type = ""
	HLL     Type = "hll"
	Bitmap  Type = "bitmap"
	Counter Type = "counter"
)

// Info describes a key.
type Info struct {
	Key  string
	Type Type
	// Count is an HLL's estimate, a bitmap's number of set bits, or a counter's value.
	Count int64
	// Size is about how many bytes the key takes while it is in memory.
	Size int64
	// Deadline is when the key expires, in Unix milliseconds, or 0.
	Deadline int64
}

// Op is what a Change does.
type Op uint8

// The operations. All but Delete and Expire create a missing key.
const (
	Raise Op = iota + 1
	SetBits
	ClearBits
	Increment
	Delete
	Expire
)

// Change is one operation on one key.
type Change struct {
	Op        Op
	Key       string
	Registers *hll.Sketch
	Bits      *bitmap.Bitmap
	Amount    int64
	// Length is the least length in bytes that SetBits leaves a bitmap with, as a Redis string.
	Length uint64
	// Deadline, in Unix milliseconds, is what Expire sets, 0 meaning never. The other operations
	// set it only when they create the key.
	Deadline int64
	// Entry is the index of the wire entry that this change came from.
	Entry int
	// ReportFirst puts Entry among the receipt's Firsts if the change changes anything.
	ReportFirst bool
}

// Batch is a list of changes that are stored together or not at all. A change that its key
// refuses is skipped, and the rest go ahead.
type Batch struct {
	Changes []Change
	// Swaps are made with the changes. If a record no longer holds its old value, nothing is done.
	Swaps []Swap
	// Mark, if set, makes a repeat of the batch change nothing.
	Mark *Mark
	// Refusals are the entries that were refused before they reached the store. They are kept
	// with the mark, so that a repeat gets the same answer.
	Refusals []wire.Refusal
}

// Swap replaces a record's value. An empty value stands for no record.
type Swap struct {
	Name       string
	Old, Value []byte
}

// Mark is a batch's place among those of its writer.
type Mark struct {
	// Scope names the credentials, so that no caller can use up another's numbers.
	Scope    string
	Writer   wire.Writer
	Sequence uint64
	Settled  uint64
}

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
	// Refusals has the batch's own and those of its changes, by entry, at most one for each. For a
	// Repeated batch they are those of the first time, with a general message.
	Refusals []wire.Refusal
	// Firsts are entries that were asked for with ReportFirst. A Repeated batch has those of the first time.
	Firsts []int
}

// Result is what one change did.
type Result struct {
	// Changed says that a register rose, a bit flipped or a counter moved; for Delete and Expire,
	// that the key existed.
	Changed bool
	Created bool
	// Count is the key's Info.Count after any operation but Delete and Expire.
	// For a batch with a mark, a store may leave it out, except after a subtraction, and let
	// neighbouring raises share Changed.
	Count int64
	// Err is why the change was refused.
	Err *fault.Error
}

// WrongType is the refusal of a key that does not hold the wanted type.
func WrongType(key string, wanted Type) *fault.Error {
	return fault.New(wire.CodeWrongType, "key %.80q holds a value that is not of type %s", key, wanted)
}
