package local

import (
	"encoding/binary"
	"errors"

	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// The expiry index on disk names each key that has a deadline, at that deadline or earlier.
// So extending a TTL writes nothing to the index until the old deadline comes.

// maxExpiredPerPass keeps expiry from starving checkpoints and eviction.
const maxExpiredPerPass = 4096

// trackUnindexed lowers soonestUnindexed to a deadline, so that a checkpoint indexes it in time.
func (s *Store) trackUnindexed(deadline int64) {
	for {
		soonest := s.soonestUnindexed.Load()
		if soonest != 0 && soonest <= deadline || s.soonestUnindexed.CompareAndSwap(soonest, deadline) {
			return
		}
	}
}

// indexDeadline adds a key to the expiry index, never in the part that has been processed already.
func (f *flusher) indexDeadline(n namespace, space uint32, key string, deadline int64) {
	disk.Set(f.openBatch(), expiryKey(space, max(deadline, f.expiredUntil[n]), key), nil)
}

// deleteExpired deletes the expired keys and records that nobody has touched.
func (f *flusher) deleteExpired() error {
	for _, n := range []namespace{public, private} {
		err := f.deleteExpiredIn(n)
		if commitErr := f.commit(); commitErr != nil {
			return commitErr
		}
		if err != nil && !errors.Is(err, errClosed) {
			f.store.logger.Error("expired keys cannot be reclaimed", "cause", err)
		}
	}
	return nil
}

func (f *flusher) deleteExpiredIn(n namespace) error {
	s := f.store
	now, space := s.now().UnixMilli(), s.space(n)
	if now < f.expiredUntil[n] {
		return nil
	}
	tx, visited := s.NewTx(), 0
	return s.disk.Each(expiryKey(space, f.expiredUntil[n], ""), expiryKey(space, now+1, ""), func(indexKey, _ []byte) (bool, error) {
		f.expiredUntil[n] = int64(binary.BigEndian.Uint64(indexKey[sectionPrefixSize:]))
		key := string(indexKey[sectionPrefixSize+8:])
		disk.Delete(f.openBatch(), indexKey)
		err := tx.run(n, []string{key}, false, func() error {
			var c cell
			tx.open(&c, n, key, toInspect)
			if !c.exists() {
				tx.open(&c, n, key, toReplace) // which deletes it if it is there and expired
			} else if c.deadline != 0 {
				f.indexDeadline(n, space, key, c.deadline)
			}
			return nil
		})
		// The index must not forget the key before the journal has its deletion.
		f.batchGroup = max(f.batchGroup, tx.group)
		if errors.Is(err, errClosed) {
			disk.Set(f.openBatch(), indexKey, nil)
		}
		visited++
		if visited == maxExpiredPerPass || f.isOverHardLimit() {
			f.wakeUp()
			return false, err
		}
		return true, err
	})
}
