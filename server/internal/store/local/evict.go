package local

import "github.com/headcount/headcount/server/internal/store/local/table"

// evict frees the oldest segments until the table is within its budget. The batch must be empty.
func (f *flusher) evict() error {
	s := f.store
	// Hot keys move to the newest segment, so a round may free nothing. The bound keeps eviction from starving
	// checkpoints. Writers that are still waiting will wake the flusher again.
	for round := 0; round < shardCount && f.isOverLimit(); round++ {
		if f.evictChunks() {
			break
		}
		index, serial := s.oldestSegment()
		before := f.savedCost
		for at, more := (table.Cursor{}), true; more && !at.Past(serial); {
			var err error
			if more, err = f.collectDirty(index, &at); err != nil {
				return err
			}
			if f.batchIsFull() || !more || at.Past(serial) {
				if err := f.commit(); err != nil {
					return err
				}
			}
		}
		f.evictedCost.Add(f.savedCost - before)
		sh := &s.shards[index]
		s.lock(1 << index)
		sh.drops++
		sh.table.Evict(func(entry table.Entry) {
			sh.complete = false
			s.evictions.Add(1)
			if entry.Kind() == kindLargeBits {
				sh.dropLarge(string(entry.Key()))
			}
		})
		s.unlock(1 << index)
		f.notifyWriters()
	}
	return nil
}

func (s *Store) oldestSegment() (index int, serial uint64) {
	for i := range s.shards {
		s.lock(1 << i)
		if oldest, ok := s.shards[i].table.Oldest(); ok && (serial == 0 || oldest < serial) {
			index, serial = i, oldest
		}
		s.unlock(1 << i)
	}
	return index, serial
}

// maxSweptBitmaps bounds how long evictChunks holds a shard's lock.
const maxSweptBitmaps = 256

// evictChunks frees chunks that need no write-back, while large bitmaps take most of a table that is over
// its budget. It reports whether that was enough.
func (f *flusher) evictChunks() bool {
	s := f.store
	// In its first pass over the shards, it spares the bitmaps that were used since the last.
	for step := 0; step < 2*keyShardCount && f.isOverLimit() && s.onHeap.Load() > s.resident.Load()/2; step++ {
		f.nextSweep = (f.nextSweep + 1) % keyShardCount
		sh, limit, visited := &s.shards[f.nextSweep], s.tableLimit.Load(), 0
		s.lock(1 << f.nextSweep)
		goal := sh.largeBytes - int(s.resident.Load()-limit+limit/64)
		for _, l := range sh.large {
			if !l.used.Swap(false) || step >= keyShardCount {
				l.dropChunks(sh.largeBytes - goal)
				sh.account(l)
			}
			visited++
			if sh.largeBytes <= goal || visited == maxSweptBitmaps {
				break
			}
		}
		s.unlock(1 << f.nextSweep)
		f.notifyWriters()
	}
	return !f.isOverLimit()
}
