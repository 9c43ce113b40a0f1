package access

import (
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

// MayFollow decides whether the caller may see a key's whole value. A following outlasts its request, so
// this also confirms the caller's credentials.
func (g *Gate) MayFollow(ctx context.Context, caller *Caller, key string) error {
	if err := g.Confirm(ctx, caller); err != nil {
		return err
	} else if !caller.Anonymous() {
		return g.MayRead(caller, key)
	}
	site, err := g.siteOf(ctx, caller)
	if err != nil {
		return err
	}
	prefix, refusal := prefixFor(site, caller, key)
	if refusal == nil {
		refusal = checkReadable(prefix)
	}
	if refusal != nil {
		return refusal
	}
	return nil
}

// checkReadable is for a prefix that prefixFor has returned, so the caller owns the key if anyone does.
func checkReadable(prefix *sites.Prefix) *fault.Error {
	if prefix.Readable || prefix.IsOwned() {
		return nil
	}
	return fault.New(wire.CodeForbidden, "pages may not follow or claim keys under %q: readable is off", prefix.Prefix)
}
