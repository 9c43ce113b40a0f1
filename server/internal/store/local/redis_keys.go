package local

import (
	"bytes"
	"math"

	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// The methods in the files named redis_* are for the Redis port, to which every value is a string.

// Deadline returns when a key expires, in Unix milliseconds, or 0 for never.
func (tx *Tx) Deadline(key string) (deadline int64, exists bool) {
	var c cell
	tx.open(&c, public, key, toRead)
	return c.deadline, c.exists()
}

// SetDeadline sets when a key expires, 0 meaning never. One that has passed deletes it.
func (tx *Tx) SetDeadline(key string, deadline int64) {
	var c cell
	tx.open(&c, public, key, toWrite)
	tx.setDeadline(&c, deadline)
}

// Size returns about how many bytes a key takes while it is in memory.
func (tx *Tx) Size(key string) (size int64, exists bool) {
	var c cell
	tx.open(&c, public, key, toRead)
	return c.size(key), c.exists()
}

// Delete removes a key.
func (tx *Tx) Delete(key string) (existed bool) {
	var c cell
	tx.open(&c, public, key, toWrite)
	return tx.remove(&c)
}

// Rename moves a value and its deadline to another key.
func (tx *Tx) Rename(from, to string) (existed bool) {
	var source, target cell
	tx.open(&source, public, from, toWrite)
	if !source.exists() || from == to {
		return source.exists()
	}
	moved := source.value
	if moved.large != nil {
		result := tx.newBuilder(moved.large.length)
		for number := range moved.large.present.All() {
			result.add(number, tx.readChunk(moved.large, number), true)
		}
		tx.remove(&source)
		result.finish(to, moved.deadline)
		return true
	}
	moved.data = bytes.Clone(moved.data)
	tx.remove(&source)
	tx.open(&target, public, to, toWrite)
	tx.replace(&target, moved)
	return true
}

// Keys returns the number of keys, with any that have expired and are not yet reclaimed.
func (tx *Tx) Keys() int64 {
	keys, group := tx.store.journal.Keys()
	tx.group = max(tx.group, group)
	if tx.change.Epoch != 0 {
		keys = 0
	}
	return keys + tx.change.Keys
}

// Flush deletes every key, in constant time, and leaves the records. It needs WantAll.
func (tx *Tx) Flush() {
	if tx.err != nil {
		return
	}
	epoch := tx.store.epoch.Load() + 1
	tx.store.switchEpoch(epoch, true)
	tx.change.Epoch, tx.change.Keys = epoch, 0
	tx.record(effectFlush, &cell{}, func(dst []byte) []byte { return appendNumber(dst, uint64(epoch)) })
}

func (tx *Tx) replayFlush(it item) error {
	epoch, _, err := cutNumber(it.payload)
	if err != nil || epoch <= firstEpoch || epoch > math.MaxUint32 {
		return disk.ErrDamaged
	}
	// Later keys may have been written back to the new space already.
	tx.store.switchEpoch(uint32(epoch), false)
	return nil
}

func (s *Store) switchEpoch(epoch uint32, isEmpty bool) {
	s.epoch.Store(epoch)
	for i := range keyShardCount {
		s.shards[i].clear()
		s.shards[i].complete = isEmpty
		for _, key := range s.shards[i].followed {
			key.notify()
		}
	}
}

// Journalled returns the size of the transaction's effects so far. It grows with every change.
func (tx *Tx) Journalled() int { return len(tx.change.Effects) }

// Footprint returns about how much memory the transaction has added so far.
func (tx *Tx) Footprint() int {
	if tx.detached {
		return len(tx.change.Effects) + tx.privateBytes + int(tx.builtBytes)
	}
	return len(tx.change.Effects) + tx.unreportedBytes()
}

// Resident returns the bytes that keys and records take in memory.
func (s *Store) Resident() int64 { return s.resident.Load() }
