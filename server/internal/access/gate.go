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
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access/apitoken"
	"github.com/headcount/headcount/server/internal/access/login"
	"github.com/headcount/headcount/server/internal/access/userjwt"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// maxGuesses is how many wrong tokens an address may show in a window, at all doors together.
	maxGuesses = 100
	// SafeTokenLength is that of a generated admin token. A shorter one might be guessed.
	SafeTokenLength = 26
)

// Gate stands between the doors and the store.
type Gate struct {
	// Tokens and Secrets are for callers who pass MayAdminister.
	Tokens  *apitoken.Registry
	Secrets *userjwt.Secrets

	store      store.Store
	sites      *sites.Registry
	adminToken [sha256.Size]byte
	ledger     *ledger
	quotas     quotas
	guesses    login.Attempts
	now        func() time.Time
}

// NewGate returns the gate of a store.
func NewGate(keys store.Store, registry *sites.Registry, adminToken string) *Gate {
	return &Gate{
		Tokens: apitoken.NewRegistry(keys), Secrets: userjwt.New(keys),
		store: keys, sites: registry, adminToken: sha256.Sum256([]byte(adminToken)), ledger: newLedger(), now: time.Now,
		guesses: login.Attempts{Most: maxGuesses},
	}
}

// Identify checks a token or, if there is none, that the peer is a page of the site.
func (g *Gate) Identify(ctx context.Context, peer Peer, token, site string) (*Caller, error) {
	if token != "" {
		return g.identifyHolder(ctx, peer, token, site)
	}
	if site == "" {
		return nil, fault.New(wire.CodeUnauthorized, "a token or a site is required")
	}
	caller := &Caller{role: page, site: site, peer: peer}
	if err := g.Confirm(ctx, caller); err != nil {
		return nil, err
	}
	return caller, nil
}

// identifyHolder stops taking a short admin token from an address that keeps guessing. All other
// tokens are too long to guess, and so a neighbour cannot lock them out.
func (g *Gate) identifyHolder(ctx context.Context, peer Peer, token, site string) (*Caller, error) {
	// Digests have one length, so the time taken does not tell the token's.
	digest := sha256.Sum256([]byte(token))
	if subtle.ConstantTimeCompare(digest[:], g.adminToken[:]) == 1 && (len(token) >= SafeTokenLength || !g.guesses.Spent(peer.Address, g.now())) {
		return &Caller{role: admin, site: site}, nil
	}
	caller, err := g.identifyIssued(ctx, peer, token, site)
	if err == nil || fault.Of(err).Code == wire.CodeCredentialsExpired {
		return caller, err
	}
	// A token that the store could not look up was still a guess at the admin's, but it may be good.
	if wait := g.guesses.Spend(peer.Address, g.now()); wait > 0 && !fault.Of(err).Transient() {
		return nil, fault.New(wire.CodeOverBudget, "too many wrong tokens from your address: try again in %d seconds", wait/time.Second+1)
	}
	return nil, err
}

func (g *Gate) identifyIssued(ctx context.Context, peer Peer, token, site string) (*Caller, error) {
	if userjwt.IsJWT(token) {
		return g.identifyUser(ctx, peer, token, site)
	}
	grant, err := g.Tokens.Find(ctx, token)
	if err != nil {
		return nil, err
	} else if grant == nil {
		return nil, fault.New(wire.CodeUnauthorized, "the token is not valid")
	}
	return &Caller{role: backend, site: site, grant: grant}, nil
}

func (g *Gate) identifyUser(ctx context.Context, peer Peer, token, id string) (*Caller, error) {
	if id == "" {
		return nil, fault.New(wire.CodeUnauthorized, "the token is not valid; a user's JWT needs its site named")
	}
	site, err := g.sites.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	pass, err := g.Secrets.Verify(ctx, site, token)
	if err != nil {
		return nil, err
	}
	return &Caller{role: page, site: site.ID, peer: peer, pass: pass}, nil
}

// Confirm checks that the caller's credentials still hold.
func (g *Gate) Confirm(ctx context.Context, caller *Caller) error {
	if caller.grant != nil && caller.grant.Revoked() {
		return errRevoked
	} else if !caller.Anonymous() {
		return nil
	}
	if _, err := g.siteOf(ctx, caller); err != nil || caller.pass == nil {
		return err
	}
	return g.Secrets.Confirm(ctx, caller.site, caller.pass)
}

func (g *Gate) siteOf(ctx context.Context, caller *Caller) (*sites.Site, error) {
	site, err := g.sites.Get(ctx, caller.site)
	switch {
	case err != nil:
		return nil, err
	case caller.pass != nil, site.Allows(caller.peer.Origin, caller.peer.Host):
		return site, nil
	case caller.peer.Origin == "":
		return nil, fault.New(wire.CodeOriginNotAllowed, "site %q needs an Origin header from callers without a token", site.ID)
	}
	return nil, fault.New(wire.CodeOriginNotAllowed, "%.80q is not among the origins of site %q", caller.peer.Origin, site.ID)
}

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
	if err := checkKeys(keys); err != nil {
		return err
	}
	for _, key := range keys {
		if refusal := caller.reach(key, false); refusal != nil {
			return refusal
		}
	}
	return nil
}

// MayImport decides whether the caller may bring in keys at all. Each key also needs MayReplace.
func (g *Gate) MayImport(caller *Caller) error {
	if caller.Anonymous() {
		return fault.New(wire.CodeForbidden, "an import needs the admin token or an API token")
	}
	return nil
}

// MayReplace decides whether the caller may do anything to a key.
func (g *Gate) MayReplace(caller *Caller, key string) error {
	if refusal := caller.reach(key, true); refusal != nil {
		return refusal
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

// MayUseSite decides whether the caller may read, or write, all that is kept about a site.
func (g *Gate) MayUseSite(caller *Caller, siteID string, writes bool) error {
	return g.MayUsePrefix(caller, wire.SitePrefix(siteID), writes)
}

// MayAdminister decides whether the caller may manage sites and credentials.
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
