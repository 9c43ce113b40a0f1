package store

import (
	"maps"
	"slices"
)

// Feed tells one reader which of the keys that it follows to read again. Its methods do not wait for the
// disk, and must be called one at a time. The reads that follow wait for durability, as all reads do.
type Feed interface {
	// Add follows a key, and counts as a change to it, even if it is followed already.
	Add(key string)
	Remove(key string)
	// Changed returns, in no order, the keys that may have changed since the last call. Expiry is a
	// change, which may be told a second late.
	Changed() []string
}

// PollingFeed is the Feed of a store that cannot tell what has changed: it always names every key.
type PollingFeed map[string]struct{}

// Add implements Feed.
func (f PollingFeed) Add(key string) { f[key] = struct{}{} }

// Remove implements Feed.
func (f PollingFeed) Remove(key string) { delete(f, key) }

// Changed implements Feed.
func (f PollingFeed) Changed() []string { return slices.Collect(maps.Keys(f)) }
