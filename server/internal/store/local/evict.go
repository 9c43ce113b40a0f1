package local

import "github.com/headcount/headcount/server/internal/store/local/table"

// evict frees the oldest segments until the table is within its budget. The batch must be empty.
func (u *upkeep) evict() error {
	s := u.store
	// Hot keys move to the back of the queue, so a round may free nothing. The bound lets
	// checkpoints have their turn; those who wait for room will ask again.
	for round := 0; round < shardCount && u.isFull(); round++ {
		index, serial := s.oldestSegment()
		before := u.saved
		for at := (table.Cursor{}); !at.Past(serial) && u.gather(index, &at); {
			if err := u.commit(); err != nil {
				return err
			}
		}
		u.evicted.Add(u.saved - before)
		sh := &s.shards[index]
		s.lock(1 << index)
		sh.table.Evict(func(entry table.Entry) {
			sh.complete = false
			s.evictions.Add(1)
			if entry.Kind() == kindLargeBits {
				sh.release(string(entry.Key()))
			}
		})
		s.unlock(1 << index)
		u.announce()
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
