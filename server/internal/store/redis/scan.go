package redis

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

const scanStep = 5000

var globEscapes = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// firstKeys returns the smallest keys that start with prefix and sort after after.
func (e *engine) firstKeys(ctx context.Context, prefix, after string, limit int) (keys []string, err error) {
	var mutex sync.Mutex
	keepSmallest := func() {
		slices.Sort(keys)
		keys = slices.Compact(keys)
		keys = keys[:min(len(keys), limit)]
	}
	err = e.eachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		found := node.ScanType(ctx, 0, globEscapes.Replace(prefix)+"*", scanStep, "string").Iterator()
		for key := range found.Vals(ctx) {
			if (after == "" || key > after) && !isInternalKey(key) {
				mutex.Lock()
				keys = append(keys, key)
				if len(keys)/2 > limit {
					keepSmallest()
				}
				mutex.Unlock()
			}
		}
		return found.Err()
	})
	if err != nil {
		return nil, e.clientError(err)
	}
	keepSmallest()
	return keys, nil
}
