package userjwt

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	// refreshAge is about how long a key that its provider has withdrawn goes on working.
	refreshAge = 5 * time.Minute
	// maxKeyAge is how long cached keys outlast a provider that is down.
	maxKeyAge = 24 * time.Hour
	// fetchInterval keeps JWTs with made-up key ids from flooding a provider.
	fetchInterval = 10 * time.Second
)

// keyCache has the key sets of identity providers, by address. Only the admin names addresses, which bounds it.
type keyCache struct {
	now     func() time.Time
	timeout time.Duration

	mu   sync.Mutex
	sets map[string]*keySet
}

// keySet is what one address last gave. It is fetched only when it is used, and by one request at a time.
type keySet struct {
	cache   *keyCache
	address string

	// The cache's lock guards the rest.
	keys             []publicKey
	fetched, triedAt time.Time
	failure          error
	// fetching is closed when the fetch under way ends, and is nil if there is none.
	fetching chan struct{}
}

func (c *keyCache) at(address string) *keySet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sets[address] == nil {
		maps.DeleteFunc(c.sets, func(_ string, s *keySet) bool { return !s.triedAt.IsZero() && s.age(s.triedAt) > maxKeyAge })
		c.sets[address] = &keySet{cache: c, address: address}
	}
	return c.sets[address]
}

func (s *keySet) age(since time.Time) time.Duration { return s.cache.now().Sub(since) }

// find returns the keys with an id, and waits for the provider only if none is cached. It returns none
// only if the provider has just said so: a key that may be new gets a transient error, so clients retry.
func (s *keySet) find(ctx context.Context, id string) ([]publicKey, error) {
	s.cache.mu.Lock()
	keys := s.withID(id)
	if len(keys) == 0 || s.age(s.fetched) > refreshAge {
		s.startFetch()
	}
	fetching, failure := s.fetching, s.failure
	s.cache.mu.Unlock()
	switch {
	case len(keys) > 0:
		return keys, nil
	case fetching == nil && failure == nil:
		return nil, fault.New(wire.CodeBusy, "the identity provider had no key %.80q a moment ago: try again in %d seconds", id, fetchInterval/time.Second)
	case fetching == nil:
		return nil, failure
	}
	select {
	case <-fetching:
	case <-ctx.Done():
		return nil, fault.New(wire.CodeBusy, "the identity provider's keys are still being fetched")
	}
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return s.withID(id), s.failure
}

// hasWithdrawn reports whether the provider is known to have dropped a key. It never waits.
func (s *keySet) hasWithdrawn(thumbprint string) bool {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	if s.age(s.fetched) > refreshAge {
		s.startFetch()
	}
	return !s.fetched.IsZero() && !slices.ContainsFunc(s.keys, func(key publicKey) bool { return key.thumbprint == thumbprint })
}

// withID needs the cache's lock, as does startFetch. A JWT need not name the key of a provider that has only one.
func (s *keySet) withID(id string) (keys []publicKey) {
	if s.age(s.fetched) > maxKeyAge {
		return nil
	}
	for _, key := range s.keys {
		if key.id == id || id == "" && len(s.keys) == 1 {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *keySet) startFetch() {
	if s.fetching == nil && s.age(s.triedAt) >= fetchInterval {
		s.fetching, s.triedAt = make(chan struct{}), s.cache.now()
		go s.fetch()
	}
}

// fetch has a context of its own, because other callers wait for it too.
func (s *keySet) fetch() {
	ctx, cancel := context.WithTimeout(context.Background(), s.cache.timeout)
	defer cancel()
	keys, err := fetchKeys(ctx, s.address)
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	if err != nil {
		s.failure = fault.New(wire.CodeBusy, "the identity provider's keys cannot be fetched: %v", err)
	} else {
		s.keys, s.fetched, s.failure = keys, s.cache.now(), nil
	}
	close(s.fetching)
	s.fetching = nil
}
