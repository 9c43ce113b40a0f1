package local

import (
	"maps"
	"slices"
	"sync"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local/table"
)

// feed implements store.Feed. The shards know who follows their keys, so a key that nobody follows costs a
// writer one test of an empty map.
type feed struct {
	store *Store
	// mutex is taken under shards' locks.
	mutex   sync.Mutex
	changed map[string]struct{}
}

// followed is a key and the feeds that follow it. Unlike a writer's copy of the key, this one may be kept.
type followed struct {
	key   string
	feeds []*feed
}

// NewFeed implements store.Store.
func (s *Store) NewFeed() store.Feed { return &feed{store: s, changed: map[string]struct{}{}} }

func (f *feed) Add(key string) {
	sh := f.store.shardOf(public, table.Hash(key))
	sh.mutex.Lock()
	defer sh.mutex.Unlock()
	if sh.followed == nil {
		sh.followed = map[string]followed{}
	}
	if feeds := sh.followed[key].feeds; !slices.Contains(feeds, f) {
		sh.followed[key] = followed{key, append(feeds, f)}
	}
	f.markChanged(key)
}

func (f *feed) Remove(key string) {
	sh := f.store.shardOf(public, table.Hash(key))
	sh.mutex.Lock()
	defer sh.mutex.Unlock()
	if feeds := slices.DeleteFunc(sh.followed[key].feeds, func(other *feed) bool { return other == f }); len(feeds) > 0 {
		sh.followed[key] = followed{key, feeds}
	} else {
		delete(sh.followed, key)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.changed, key)
}

func (f *feed) Changed() []string {
	f.mutex.Lock()
	changed := f.changed
	f.changed = map[string]struct{}{}
	f.mutex.Unlock()
	return slices.Collect(maps.Keys(changed))
}

func (f *feed) markChanged(key string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.changed[key] = struct{}{}
}

// notify needs the shard's lock, so that a reader who is told finds the change.
func (k followed) notify() {
	for _, f := range k.feeds {
		f.markChanged(k.key)
	}
}
