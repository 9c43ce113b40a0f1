// Package access is the one place that decides who a caller is and what they may do.
//
// Doors write only through Gate.Apply, and read only after one of the May methods. An anonymous
// caller's site is looked up again for every decision, so new settings reach open connections.
// The tables behind the budgets have a fixed size.
package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/netip"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Gate stands between the doors and the store.
type Gate struct {
	store      store.Store
	sites      *sites.Registry
	adminToken [sha256.Size]byte
	ledger     *ledger
	quotas     quotas
	now        func() time.Time
}

// NewGate returns the gate of a store.
func NewGate(keys store.Store, registry *sites.Registry, adminToken string) *Gate {
	return &Gate{store: keys, sites: registry, adminToken: sha256.Sum256([]byte(adminToken)), ledger: newLedger(), now: time.Now}
}

type role uint8

const (
	anonymous role = iota
	admin
)

// Caller is a peer whose credentials were accepted.
type Caller struct {
	role role
	site string
	user string
	peer Peer
}

// Neighbour is a caller of a Redis port that is bound to loopback, who needs no token.
func Neighbour() *Caller { return &Caller{role: admin} }

// Covers reports whether the caller may read, or write, every key with some prefix.
func (c *Caller) Covers(_ string, _ bool) bool { return c.role == admin }

// Anonymous reports whether the caller showed no token.
func (c *Caller) Anonymous() bool { return c.role == anonymous }

// Address is the address that the caller's limits are kept under. A token holder has none.
func (c *Caller) Address() netip.Addr { return c.peer.Address }

// Site is the site that the caller named, if any.
func (c *Caller) Site() string { return c.site }

// User is the id of a signed-in user, or empty.
func (c *Caller) User() string { return c.user }

// MayUseSite decides whether the caller may read, or write, all that is kept about a site.
func (*Gate) MayUseSite(caller *Caller, siteID string, writes bool) error {
	if !caller.Covers("hc:"+siteID+":", writes) {
		return fault.New(wire.CodeForbidden, "this needs a token that covers the site")
	}
	return nil
}

// Scope names the caller's credentials in a store.Mark.
func (c *Caller) Scope() string {
	if c.role == admin {
		return "admin"
	}
	return "site/" + c.site
}

// Identify checks a token or, if there is none, that the peer is a page of the site.
func (g *Gate) Identify(ctx context.Context, peer Peer, token, site string) (*Caller, error) {
	if token != "" {
		// Digests have one length, so the time taken does not tell the token's.
		digest := sha256.Sum256([]byte(token))
		if subtle.ConstantTimeCompare(digest[:], g.adminToken[:]) != 1 {
			return nil, fault.New(wire.CodeUnauthorized, "the token is not valid")
		}
		return &Caller{role: admin, site: site}, nil
	}
	if site == "" {
		return nil, fault.New(wire.CodeUnauthorized, "a token or a site is required")
	}
	caller := &Caller{role: anonymous, site: site, peer: peer}
	if err := g.Confirm(ctx, caller); err != nil {
		return nil, err
	}
	return caller, nil
}

// Confirm checks that the caller's credentials still hold.
func (g *Gate) Confirm(ctx context.Context, caller *Caller) error {
	if !caller.Anonymous() {
		return nil
	}
	_, err := g.siteOf(ctx, caller)
	return err
}

func (g *Gate) siteOf(ctx context.Context, caller *Caller) (*sites.Site, error) {
	site, err := g.sites.Get(ctx, caller.site)
	switch {
	case err != nil:
		return nil, err
	case site.Allows(caller.peer.Origin, caller.peer.Host):
		return site, nil
	case caller.peer.Origin == "":
		return nil, fault.New(wire.CodeOriginNotAllowed, "site %q needs an Origin header from callers without a token", site.ID)
	}
	return nil, fault.New(wire.CodeOriginNotAllowed, "%.80q is not among the origins of site %q", caller.peer.Origin, site.ID)
}

// MayCount decides whether the caller may learn the count of a key, or of a union of keys.
func (g *Gate) MayCount(ctx context.Context, caller *Caller, keys ...string) error {
	if err := checkKeys(keys); err != nil || !caller.Anonymous() {
		return err
	}
	site, err := g.siteOf(ctx, caller)
	switch {
	case err != nil:
		return err
	case len(keys) != 1:
		// Unions would let a page test whether a given element was counted.
		return fault.New(wire.CodeForbidden, "counting several keys at once needs a token")
	case site.PrefixOf(keys[0]) == nil:
		return notPublic(site, keys[0])
	}
	return nil
}

// MayRead decides whether the caller may see what the keys hold.
func (g *Gate) MayRead(caller *Caller, keys ...string) error {
	if caller.Anonymous() {
		return fault.New(wire.CodeForbidden, "reading more than a count needs a token")
	}
	return checkKeys(keys)
}

// MayAdminister decides whether the caller may list keys and manage sites.
func (g *Gate) MayAdminister(caller *Caller) error {
	if caller.role != admin {
		return fault.New(wire.CodeForbidden, "this needs the admin token")
	}
	return nil
}

func notPublic(site *sites.Site, key string) *fault.Error {
	return fault.New(wire.CodeForbidden, "key %.80q is not under a public prefix of site %q", key, site.ID)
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
