package budget

import (
	"context"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// A prefix's keys are counted again to see expiries, deletes and other writers' keys: soon when it
// seems full, and seldom otherwise.
const (
	recountWhenFull = time.Second
	recountAnyway   = 5 * time.Minute
	// restAfterScan keeps scanning to a fiftieth of the time, however many keys there are.
	restAfterScan = 50
	scanPage      = 1000
)

// quotas holds a quota for each public prefix, and only the admin makes those.
type quotas struct{ byPrefix sync.Map }

func (q *quotas) of(prefix string) *quota {
	held, ok := q.byPrefix.Load(prefix)
	if !ok {
		held, _ = q.byPrefix.LoadOrStore(prefix, &quota{creating: map[string]int{}})
	}
	return held.(*quota)
}

// quota counts the keys under one prefix.
type quota struct {
	mu        sync.Mutex
	keys      int64
	countedAt time.Time
	scanTook  time.Duration
	// spare is how many slots this server has taken from a shared quota of maxKeys, and not used.
	spare, maxKeys int64
	// creating has the missing keys that changes are on their way to, and how many changes.
	creating map[string]int
}

// reserve holds a slot for a missing key, until release.
func (q *quota) reserve(ctx context.Context, keys store.Store, prefix *sites.Prefix, key string, now time.Time) (bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if keys.Traits().Shared {
		return q.reserveShared(ctx, keys, prefix, key, now)
	}
	full := func() bool { return q.creating[key] == 0 && q.keys+int64(len(q.creating)) >= prefix.MaxKeys }
	age := now.Sub(q.countedAt)
	if age > restAfterScan*q.scanTook && (age > recountAnyway || age > recountWhenFull && full()) {
		started := time.Now()
		count, err := countKeys(ctx, keys, prefix.Prefix, scanPage)
		if err != nil {
			return false, err
		}
		q.keys, q.countedAt, q.scanTook = count, now, time.Since(started)
	}
	if full() {
		return false, nil
	}
	q.creating[key]++
	return true, nil
}

func (q *quota) reserveShared(ctx context.Context, keys store.Store, prefix *sites.Prefix, key string, now time.Time) (bool, error) {
	if prefix.MaxKeys < q.maxKeys {
		q.spare = 0
	}
	q.maxKeys = prefix.MaxKeys
	if q.creating[key] == 0 && q.spare <= int64(len(q.creating)) {
		taken, err := takeSlots(ctx, keys, prefix, now)
		q.spare += taken
		if taken == 0 {
			return false, err
		}
	}
	q.creating[key]++
	return true, nil
}

func (q *quota) release(key string, created bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.creating[key]--
	if q.creating[key] == 0 {
		delete(q.creating, key)
	}
	if created {
		q.keys, q.spare = q.keys+1, max(0, q.spare-1)
	}
}

func countKeys(ctx context.Context, keys store.Keys, prefix string, pageSize int) (count int64, err error) {
	for page, err := range store.KeyPages(ctx, keys, prefix, pageSize) {
		if err != nil {
			return 0, err
		}
		count += int64(len(page))
	}
	return count, nil
}
