// Package apitoken keeps the API tokens of backends.
//
// Only a digest of a token is stored, so a token is seen once, when it is made. Whoever holds a
// Grant learns of its revocation at once, or within sweepInterval if another server revoked it.
package apitoken

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// tokenPrefix starts every token, so that a scanner for leaked secrets can find one.
	tokenPrefix = "hct_"
	idSize      = 12

	maxTokens     = 1000
	maxNameSize   = 100
	maxPrefixes   = 32
	maxPrefixSize = 128
)

// Scope is what a token is for.
type Scope struct {
	Name string `json:"name"`
	// Prefixes start the keys that the token may read. The empty one covers all keys.
	Prefixes []string `json:"prefixes"`
	// Write lets it change those keys too.
	Write bool `json:"write"`
}

// Covers reports whether the scope allows reading, or writing, every key with some prefix.
func (s *Scope) Covers(prefix string, writes bool) bool {
	return (s.Write || !writes) && slices.ContainsFunc(s.Prefixes, func(own string) bool { return strings.HasPrefix(prefix, own) })
}

func (s *Scope) check() error {
	switch {
	case strings.TrimSpace(s.Name) == "" || len(s.Name) > maxNameSize || strings.ContainsFunc(s.Name, unicode.IsControl):
		return fault.New(wire.CodeMalformed, "name must be 1 to %d bytes of text, with no control characters", maxNameSize)
	case len(s.Prefixes) == 0:
		return fault.New(wire.CodeMalformed, `prefixes is required; [""] covers every key`)
	case len(s.Prefixes) > maxPrefixes || slices.ContainsFunc(s.Prefixes, func(prefix string) bool { return len(prefix) > maxPrefixSize }):
		return fault.New(wire.CodeTooLarge, "a token may have %d prefixes, each of at most %d bytes", maxPrefixes, maxPrefixSize)
	}
	return nil
}

// Token is all that can be told about a token after it is made.
type Token struct {
	ID string `json:"id"`
	Scope
	Created time.Time `json:"created"`
}

type record struct {
	Digest []byte `json:"digest"`
	Token
}

// digestOf needs no salt or stretching, since a token has 128 random bits.
func digestOf(token string) []byte {
	digest := sha256.Sum256([]byte(token))
	return digest[:]
}

// Registry keeps tokens in a store.
type Registry struct {
	records store.Records
	table   store.Table[record]
	// grants has a *Grant by id, for each token that this server has seen in use.
	grants sync.Map
	// granting keeps a revocation from passing between a record's reading and its grant.
	granting sync.RWMutex
}

// NewRegistry returns the registry of a store's tokens.
func NewRegistry(records store.Records) *Registry {
	return &Registry{records: records, table: store.NewTable(records, "token/", store.JSON[record](1))}
}

// Create makes a token, and returns it with the text that its holder shows.
func (r *Registry) Create(ctx context.Context, scope Scope) (token Token, text string, err error) {
	if err := scope.check(); err != nil {
		return Token{}, "", err
	}
	// Racing creations may pass the limit by a few.
	if all, err := r.List(ctx); err != nil {
		return Token{}, "", err
	} else if len(all) >= maxTokens {
		return Token{}, "", fault.New(wire.CodeOverQuota, "there may be at most %d tokens", maxTokens)
	}
	for stored := false; !stored && err == nil; {
		var id [idSize / 2]byte
		_, _ = rand.Read(id[:]) // it never fails
		token = Token{ID: hex.EncodeToString(id[:]), Scope: scope, Created: time.Now().UTC().Truncate(time.Millisecond)}
		text = tokenPrefix + token.ID + "_" + rand.Text()
		stored, err = r.records.Swap(ctx, r.table.Insert(token.ID, record{digestOf(text), token}))
	}
	return token, text, err
}

// List returns all tokens, the oldest first.
func (r *Registry) List(ctx context.Context) ([]Token, error) {
	records, err := r.table.Values(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]Token, len(records))
	for i, stored := range records {
		all[i] = stored.Token
	}
	slices.SortStableFunc(all, func(a, b Token) int { return a.Created.Compare(b.Created) })
	return all, nil
}

// Revoke deletes a token and ends its grant.
func (r *Registry) Revoke(ctx context.Context, id string) error {
	missing := fault.New(wire.CodeNotFound, "there is no token with the id %.12q", id)
	if len(id) != idSize {
		return missing
	}
	existed, err := r.table.Remove(ctx, id)
	if existed {
		r.end(id)
	} else if err == nil {
		return missing
	}
	return err
}
