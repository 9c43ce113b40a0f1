package sites

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// cacheTTL is how long a change made through another server of the same store can go unseen.
	cacheTTL  = 2 * time.Second
	maxCached = 10_000
)

type cached struct {
	site    *Site // nil if there is no such site
	expires time.Time
}

// Registry keeps sites in a store.
type Registry struct {
	store store.Store
	table store.Table[Site]
	demo  bool
	mu    sync.RWMutex
	cache map[string]cached
	// edits keeps a read that an edit overtook out of the cache.
	edits uint64
}

// NewRegistry returns the registry of a store's sites. With demo, the site "demo" is open to the
// server's own pages.
func NewRegistry(records store.Store, demo bool) *Registry {
	return &Registry{store: records, table: tableOf(records), demo: demo, cache: map[string]cached{}}
}

func unknown(id string) error {
	return fault.New(wire.CodeUnknownSite, "there is no site %.80q", id)
}

func staysForDemo(id string) error {
	return fault.New(wire.CodeForbidden, "the site %q stays for as long as the server runs with --demo", id)
}

// Get returns a site, or CodeUnknownSite. It is cheap enough to call for every decision.
func (r *Registry) Get(ctx context.Context, id string) (*Site, error) {
	r.mu.RLock()
	entry, edits := r.cache[id], r.edits
	r.mu.RUnlock()
	if now := time.Now(); now.After(entry.expires) {
		if checkID(id) != nil {
			return nil, unknown(id)
		}
		stored, err := load(ctx, r.table, id)
		if err != nil {
			return nil, err
		}
		entry = cached{site: r.effective(id, stored), expires: now.Add(cacheTTL)}
		r.remember(id, entry, edits)
	}
	if entry.site == nil {
		return nil, unknown(id)
	}
	return entry.site, nil
}

// GetLatest is Get with all that other servers have changed, for whoever may edit it next.
func (r *Registry) GetLatest(ctx context.Context, id string) (*Site, error) {
	r.forget(id)
	return r.Get(ctx, id)
}

func (r *Registry) remember(id string, entry cached, edits uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.cache) >= maxCached {
		// Entries live so briefly that starting over costs each real site one early read.
		clear(r.cache)
	}
	if edits == r.edits {
		r.cache[strings.Clone(id)] = entry
	}
}

// Demo returns the site of the live demo, if the server runs it.
func (r *Registry) Demo(ctx context.Context) (*Site, error) {
	if !r.demo {
		return nil, fault.New(wire.CodeForbidden, "this needs a server that runs with --demo")
	}
	return r.Get(ctx, demoID)
}

func (r *Registry) effective(id string, stored *Site) *Site {
	if r.demo && id == demoID {
		return withDemo(stored, r.store.Traits().FlatBitmaps)
	} else if r.demo && id == historyID {
		return withHistory(stored)
	}
	return stored
}

// Put creates a site or changes its settings.
func (r *Registry) Put(ctx context.Context, id string, patch Patch) (*Site, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	if r.store.Traits().FlatBitmaps {
		patch.lowerDefaultOffsets()
	}
	defer r.forget(id)
	site, err := r.table.Update(ctx, id, func(row store.Row[Site]) (Site, error) {
		before, err := r.startingPoint(ctx, row, patch)
		if err != nil {
			return Site{}, err
		}
		after, err := before.patched(patch)
		if err == nil && row.Exists() && after.UserIDs != before.UserIDs {
			err = r.checkNoUsers(ctx, id)
		}
		if err != nil {
			return Site{}, err
		}
		return *after, checkSize(*after)
	})
	if err != nil {
		return nil, nameVersion(err)
	}
	return r.effective(id, &site), nil
}

// startingPoint returns the settings that a patch applies to, if they pass its precondition.
func (r *Registry) startingPoint(ctx context.Context, row store.Row[Site], patch Patch) (Site, error) {
	var stored *Site
	if row.Exists() {
		stored = &row.Value
	}
	if patch.Precondition != nil {
		if err := patch.Precondition(r.effective(row.ID, stored)); err != nil {
			return Site{}, err
		}
	}
	if stored == nil {
		return r.newSite(ctx, row.ID, patch)
	}
	return *stored, nil
}

// Delete removes a site's settings, and leaves its keys.
func (r *Registry) Delete(ctx context.Context, id string) error {
	if checkID(id) != nil {
		return unknown(id)
	}
	defer r.forget(id)
	switch existed, err := r.table.Remove(ctx, id); {
	case existed || err != nil:
		return err
	case r.effective(id, nil) != nil:
		return staysForDemo(id)
	}
	return unknown(id)
}

// List returns all sites, by id.
func (r *Registry) List(ctx context.Context) ([]*Site, error) {
	stored, err := r.table.Values(ctx)
	if err != nil {
		return nil, nameVersion(err)
	}
	sites := make([]*Site, len(stored))
	for i := range stored {
		sites[i] = r.effective(stored[i].ID, &stored[i])
	}
	for _, id := range []string{demoID, historyID} {
		at, found := slices.BinarySearchFunc(sites, id, func(site *Site, id string) int { return strings.Compare(site.ID, id) })
		if r.demo && !found {
			sites = slices.Insert(sites, at, r.effective(id, nil))
		}
	}
	return sites, nil
}

func (r *Registry) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.edits++
	delete(r.cache, id)
}
