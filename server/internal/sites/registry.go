package sites

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	recordPrefix  = "site/"
	recordVersion = 1

	// cacheLife is how long a change made through another server of the same store can go unseen.
	cacheLife = 2 * time.Second
	maxCached = 10_000
)

type record struct {
	Version int `json:"version"`
	Site
}

type cached struct {
	site    *Site // nil if there is no such site
	expires time.Time
}

// Registry keeps sites in a store.
type Registry struct {
	store store.Store
	demo  bool

	mu    sync.RWMutex
	cache map[string]cached
	// edits keeps a read that an edit overtook out of the cache.
	edits uint64
}

// NewRegistry returns the registry of a store's sites. With demo, the site "demo" is open to the
// server's own pages.
func NewRegistry(records store.Store, demo bool) *Registry {
	return &Registry{store: records, demo: demo, cache: map[string]cached{}}
}

func unknown(id string) error {
	return fault.New(wire.CodeUnknownSite, "there is no site %.80q", id)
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
		stored, _, err := r.load(ctx, id)
		if err != nil {
			return nil, err
		}
		entry = cached{site: r.effective(id, stored), expires: now.Add(cacheLife)}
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

func (r *Registry) effective(id string, stored *Site) *Site {
	if r.demo && id == demoID {
		return withDemo(stored, store.SplitsBatches(r.store))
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
	if store.SplitsBatches(r.store) {
		patch.suitFlatBitmaps()
	}
	for {
		site, old, err := r.load(ctx, id)
		if err != nil {
			return nil, err
		}
		if site == nil {
			site = new(defaultSite(id))
		}
		before := site
		if site, err = site.patched(patch); err == nil && old != nil && site.UserIDs != before.UserIDs {
			err = r.checkNoUsers(ctx, id)
		}
		if err != nil {
			return nil, err
		}
		value, err := json.Marshal(record{Version: recordVersion, Site: *site})
		if err != nil {
			return nil, err
		}
		if len(value) > store.MaxRecord {
			return nil, fault.New(wire.CodeTooLarge, "a site's settings may take at most %d bytes", store.MaxRecord)
		}
		if swapped, err := r.swap(ctx, id, old, value); err != nil {
			return nil, err
		} else if swapped {
			return r.effective(id, site), nil
		}
	}
}

func (r *Registry) checkNoUsers(ctx context.Context, id string) error {
	users, err := r.store.Record(ctx, UsersRecord(id))
	if users != nil {
		return fault.New(wire.CodeForbidden, "user_ids cannot change, because site %q has users", id)
	}
	return err
}

// ConfirmUserIDs refuses, for now, a site whose kind of id another server has just changed. It must
// pass before this server first stores any of the site's users.
func ConfirmUserIDs(ctx context.Context, records store.Store, site *Site) error {
	stored, _, err := (&Registry{store: records}).load(ctx, site.ID)
	if stored != nil && stored.UserIDs != site.UserIDs {
		return fault.New(wire.CodeBusy, "user_ids of site %q has just changed: try again", site.ID)
	}
	return err
}

// Delete removes a site's settings, and leaves its keys.
func (r *Registry) Delete(ctx context.Context, id string) error {
	if checkID(id) != nil {
		return unknown(id)
	}
	for {
		old, err := r.store.Record(ctx, recordPrefix+id)
		switch {
		case err != nil:
			return err
		case old == nil && r.effective(id, nil) != nil:
			return fault.New(wire.CodeForbidden, "the site %q stays for as long as the server runs with --demo", id)
		case old == nil:
			return unknown(id)
		}
		if swapped, err := r.swap(ctx, id, old, nil); swapped || err != nil {
			return err
		}
	}
}

// List returns all sites, by id.
func (r *Registry) List(ctx context.Context) ([]*Site, error) {
	const page = 256
	sites := []*Site{}
	for after := ""; ; {
		records, err := r.store.Records(ctx, recordPrefix, after, page)
		if err != nil {
			return nil, err
		}
		for _, stored := range records {
			site, err := parseRecord(stored.Name, stored.Value)
			if err != nil {
				return nil, err
			}
			sites, after = append(sites, r.effective(site.ID, site)), stored.Name
		}
		if len(records) < page {
			break
		}
	}
	for _, id := range []string{demoID, historyID} {
		at, found := slices.BinarySearchFunc(sites, id, func(site *Site, id string) int { return strings.Compare(site.ID, id) })
		if r.demo && !found {
			sites = slices.Insert(sites, at, r.effective(id, nil))
		}
	}
	return sites, nil
}

func (r *Registry) swap(ctx context.Context, id string, old, value []byte) (bool, error) {
	swapped, err := r.store.Swap(ctx, recordPrefix+id, old, value)
	r.forget(id)
	return swapped, err
}

func (r *Registry) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.edits++
	delete(r.cache, id)
}

// load returns a stored site, or nil, and the bytes that it came from.
func (r *Registry) load(ctx context.Context, id string) (*Site, []byte, error) {
	value, err := r.store.Record(ctx, recordPrefix+id)
	if err != nil || value == nil {
		return nil, nil, err
	}
	site, err := parseRecord(recordPrefix+id, value)
	return site, value, err
}

func parseRecord(name string, value []byte) (*Site, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(value, &header); err != nil {
		return nil, fmt.Errorf("record %s: %w", name, err)
	}
	if header.Version != recordVersion {
		return nil, fault.New(wire.CodeUnsupported, "record %s has format version %d, and this server reads version %d", name, header.Version, recordVersion)
	}
	// A setting that the record is too old to have takes its default.
	stored := record{Site: defaultSite("")}
	err := json.Unmarshal(value, &stored)
	if err == nil {
		stored.zone, err = time.LoadLocation(stored.Timezone)
	}
	if err != nil {
		return nil, fmt.Errorf("record %s: %w", name, err)
	}
	return &stored.Site, nil
}
