package access

import (
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

var typeWritten = map[store.Op]store.Type{
	store.Raise: store.HLL, store.SetBits: store.Bitmap, store.ClearBits: store.Bitmap, store.Increment: store.Counter,
}

// publicPrefix returns the prefix under which a page may make this change, budgets aside.
func publicPrefix(site *sites.Site, change store.Change) (*sites.Prefix, *fault.Error) {
	if refusal := checkKey(change.Key); refusal != nil {
		return nil, refusal
	}
	prefix := site.PrefixOf(change.Key)
	written, isWrite := typeWritten[change.Op]
	switch {
	case !isWrite:
		return nil, fault.New(wire.CodeForbidden, "deleting a key or setting its expiry needs a token")
	case prefix == nil:
		return nil, notPublic(site, change.Key)
	case written != prefix.Type:
		return nil, fault.New(wire.CodeWrongType, "keys under %q are of type %s", prefix.Prefix, prefix.Type)
	case !prefix.Clearing && (change.Op == store.ClearBits || change.Amount < 0):
		return nil, fault.New(wire.CodeForbidden, "clearing is off for keys under %q", prefix.Prefix)
	}
	if written == store.Bitmap {
		if highest, ok := change.Bits.Max(); ok && highest > prefix.MaxOffset {
			return nil, fault.New(wire.CodeOutOfRange, "offset %d is above %d, the highest for keys under %q", highest, prefix.MaxOffset, prefix.Prefix)
		}
	}
	return prefix, nil
}

// price is what a change costs, by what it could do and not by its size in bytes.
func price(change store.Change, budgets sites.Budgets) (of resource, amount uint64, limit int64) {
	switch change.Op {
	case store.Raise:
		return registers, uint64(change.Registers.Len()), budgets.Registers
	case store.Increment:
		return increments, uint64(max(change.Amount, -change.Amount)), budgets.Increments
	}
	return bits, change.Bits.Count(), budgets.Bits
}
