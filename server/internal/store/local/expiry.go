package local

import (
	"encoding/binary"
	"errors"

	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// The expiry index on disk names each key that has a deadline, at that deadline or earlier.
// Putting a deadline off therefore costs the index nothing until the old one comes.

// reapLimit is how many keys are reclaimed before checkpoints and eviction get another turn.
const reapLimit = 4096

func (s *Store) noteUnfiled(deadline int64) {
	for {
		soonest := s.soonestUnfiled.Load()
		if soonest != 0 && soonest <= deadline || s.soonestUnfiled.CompareAndSwap(soonest, deadline) {
			return
		}
	}
}

// file adds a key to the index, never behind the part that has been worked off.
func (u *upkeep) file(n namespace, space uint32, key string, deadline int64) {
	disk.Set(u.openBatch(), expiryKey(space, max(deadline, u.reapedUntil[n]), key), nil)
}

// reap deletes the expired keys and records that nobody has touched.
func (u *upkeep) reap() error {
	for _, n := range []namespace{public, private} {
		err := u.reapNamespace(n)
		if failure := u.commit(); failure != nil {
			return failure
		}
		if err != nil && !errors.Is(err, errClosed) {
			u.store.logger.Error("expired keys cannot be reclaimed", "cause", err)
		}
	}
	return nil
}

func (u *upkeep) reapNamespace(n namespace) error {
	s := u.store
	now, space := s.now().UnixMilli(), s.space(n)
	if now < u.reapedUntil[n] {
		return nil
	}
	tx, reaped := s.NewTx(), 0
	return s.disk.Each(expiryKey(space, u.reapedUntil[n], ""), expiryKey(space, now+1, ""), func(filed, _ []byte) (bool, error) {
		u.reapedUntil[n] = int64(binary.BigEndian.Uint64(filed[sectionPrefixSize:]))
		key := string(filed[sectionPrefixSize+8:])
		disk.Delete(u.openBatch(), filed)
		err := tx.run(n, []string{key}, false, func() error {
			var c cell
			if tx.open(&c, n, key, toGlance); !c.exists() {
				tx.open(&c, n, key, toReplace) // which deletes it if it is there and expired
			} else if c.deadline != 0 {
				u.file(n, space, key, c.deadline)
			}
			return nil
		})
		// The index must not forget the key before the journal has its deletion.
		u.batchGroup = max(u.batchGroup, tx.group)
		if errors.Is(err, errClosed) {
			disk.Set(u.openBatch(), filed, nil)
		}
		if reaped++; reaped == reapLimit || u.isOverfull() {
			u.wakeUp()
			return false, err
		}
		return true, err
	})
}
