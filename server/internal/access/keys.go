package access

import (
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// MayCount decides whether the caller may learn the count of a key, or of a union of keys.
func (g *Gate) MayCount(ctx context.Context, caller *Caller, keys ...string) error {
	if !caller.Anonymous() {
		return g.MayRead(caller, keys...)
	}
	if err := checkKeys(keys); err != nil {
		return err
	}
	site, err := g.siteOf(ctx, caller)
	switch {
	case err != nil:
		return err
	case len(keys) != 1:
		// Unions would let a page test whether a given element was counted.
		return fault.New(wire.CodeForbidden, "counting several keys at once needs a token")
	}
	if _, refusal := prefixFor(site, caller, keys[0]); refusal != nil {
		return refusal
	}
	return nil
}

// MayRead decides whether the caller may see what the keys hold.
func (g *Gate) MayRead(caller *Caller, keys ...string) error {
	if caller.Anonymous() {
		return fault.New(wire.CodeForbidden, "reading more than a count needs a token")
	}
	if err := checkKeys(keys); err != nil {
		return err
	}
	for _, key := range keys {
		if refusal := caller.checkScope(key, false); refusal != nil {
			return refusal
		}
	}
	return nil
}

// MayUsePrefix decides whether the caller may list and read, or write, every key with some prefix.
func (g *Gate) MayUsePrefix(caller *Caller, prefix string, writes bool) error {
	if !caller.Covers(prefix, writes) {
		return fault.New(wire.CodeForbidden, "this needs the admin token, or a token that may %s the prefix %.80q", verb(writes), prefix)
	}
	return nil
}

// prefixFor returns the public prefix that opens a key to a page.
func prefixFor(site *sites.Site, caller *Caller, key string) (*sites.Prefix, *fault.Error) {
	if refusal := checkKey(key); refusal != nil {
		return nil, refusal
	}
	switch prefix, user := site.PrefixOf(key), caller.User(); {
	case prefix == nil:
		return nil, fault.New(wire.CodeForbidden, "key %.80q is not under a public prefix of site %q", key, site.ID)
	case prefix.IsOwned() && (user == "" || key != site.OwnedKey(prefix, user)):
		return nil, fault.New(wire.CodeForbidden, "key %.80q needs the JWT of the user whose id follows %q", key, prefix.Prefix)
	default:
		return prefix, nil
	}
}

func checkKeys(keys []string) error {
	if len(keys) > wire.MaxUnion {
		return fault.New(wire.CodeTooLarge, "a union may have at most %d keys", wire.MaxUnion)
	}
	for _, key := range keys {
		if refusal := checkKey(key); refusal != nil {
			return refusal
		}
	}
	return nil
}

func checkKey(key string) *fault.Error {
	if key == "" || len(key) > wire.MaxKey {
		return fault.New(wire.CodeInvalidKey, "a key must be 1 to %d bytes long", wire.MaxKey)
	}
	return nil
}

var typeWritten = map[store.Op]store.Type{
	store.Raise: store.HLL, store.SetBits: store.Bitmap, store.ClearBits: store.Bitmap, store.Increment: store.Counter,
}

// publicPrefix returns the prefix under which a page may make this change, budgets aside.
func publicPrefix(site *sites.Site, caller *Caller, change store.Change) (*sites.Prefix, *fault.Error) {
	if refusal := checkKey(change.Key); refusal != nil {
		return nil, refusal
	}
	prefix, refusal := prefixFor(site, caller, change.Key)
	written, isWrite := typeWritten[change.Op]
	switch {
	case !isWrite:
		return nil, fault.New(wire.CodeForbidden, "deleting a key or setting its expiry needs a token")
	case refusal != nil:
		return nil, refusal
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
