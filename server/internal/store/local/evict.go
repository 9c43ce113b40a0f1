package local

import "github.com/headcount/headcount/server/internal/store/local/table"

// evict frees the oldest segments until the table is within its budget. The batch must be empty.
func (f *flusher) evict() error {
	s := f.store
	// Hot keys move to the newest segment, so a round may free nothing. The bound keeps eviction from starving
	// checkpoints. Writers that are still waiting will wake the flusher again.
	for round := 0; round < shardCount && f.isOverLimit(); round++ {
		index, serial := s.oldestSegment()
		before := f.savedCost
		for at := (table.Cursor{}); !at.Past(serial) && f.collectDirty(index, &at); {
			if err := f.commit(); err != nil {
				return err
			}
		}
		f.evictedCost.Add(f.savedCost - before)
		sh := &s.shards[index]
		s.lock(1 << index)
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
