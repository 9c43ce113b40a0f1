package store

import (
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// WrongType is the refusal of a key that does not hold the wanted type.
func WrongType(key string, wanted Type) *fault.Error {
	return fault.New(wire.CodeWrongType, "key %.80q holds a value that is not of type %s", key, wanted)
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
