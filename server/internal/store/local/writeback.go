package local

import (
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/local/table"
)

// Eviction waits for a write-back batch to be committed, so these stay small.
const writeBackBatchSize = 256 << 10

// Decoding this much of a value takes about as long as finding a key on disk.
const bytesPerLookup = 512

// checkpoint writes back every dirty key, and then trims the journal that is no longer needed.
func (u *upkeep) checkpoint() error {
	s := u.store
	keys, records := s.created[public].Load(), s.created[private].Load()
	s.soonestUnfiled.Store(0)
	end, size, err := s.journal.BeginCheckpoint()
	if err != nil {
		return err
	}
	u.lastTime = time.Now()
	defer u.evicted.Add(-u.evicted.Load())
	if end == u.last && keys == u.listed[public].Load() && records == u.listed[private].Load() {
		return nil
	}
	for index := range s.shards {
		for at := (table.Cursor{}); u.gather(index, &at); {
			if err := u.commitIfFull(); err != nil {
				return err
			}
		}
	}
	batch := u.openBatch()
	disk.Set(batch, checkpointKey, end.AppendTo(nil))
	if end.Epoch != u.last.Epoch {
		disk.DeleteRange(batch, appendSpace(nil, firstEpoch), appendSpace(nil, end.Epoch))
	}
	if err := u.commitWith(pebble.Sync); err != nil {
		return err
	}
	u.last = end
	u.listed[public].Store(keys)
	u.listed[private].Store(records)
	s.journal.EndCheckpoint(size)
	u.announce()
	return s.log.Trim(end.Group)
}

func (u *upkeep) commitIfFull() error {
	if !u.batchIsFull() {
		return nil
	}
	if err := u.commit(); err != nil {
		return err
	}
	return u.evict()
}

func (u *upkeep) batchIsFull() bool { return u.batch != nil && u.batch.Len() >= writeBackBatchSize }

func (u *upkeep) openBatch() *pebble.Batch {
	if u.batch == nil {
		u.batch = u.store.disk.Pebble.NewBatch()
	}
	return u.batch
}

// gather moves the next few of a shard's dirty entries to the batch, and reports false at the end.
func (u *upkeep) gather(index int, at *table.Cursor) bool {
	s, sh := u.store, &u.store.shards[index]
	s.lock(1 << index)
	defer s.unlock(1 << index)
	n := namespaceOf(index)
	// Even with nothing to save: a flush may have dropped the dirty keys, and must be durable first.
	u.batchGroup = max(u.batchGroup, sh.lastGroup)
	return sh.table.Clean(at, func(entry table.Entry) bool {
		u.batchShards |= 1 << index
		u.save(n, entry, sh.valueOf(entry))
		return !u.batchIsFull()
	})
}

func (u *upkeep) save(n namespace, entry table.Entry, v value) {
	batch, space, key := u.openBatch(), u.store.space(n), string(entry.Key())
	if entry.Has(markChunks) && (v.large == nil || !v.large.saved) {
		disk.DeleteRange(batch, chunkKey(space, key, 0), chunkKey(space, key, chunkCount))
	}
	entry.Set(markChunks, v.large != nil)
	if v.large != nil {
		v.large.saveChunks(batch, space, key)
	}
	if entry.Has(markUnfiled) && v.deadline != 0 {
		u.file(n, space, key, v.deadline)
	}
	entry.Set(markUnfiled, false)
	u.key = appendValueKey(u.key[:0], space, key)
	if !v.exists() {
		disk.Delete(batch, u.key)
		return
	}
	u.value = appendValue(u.value[:0], v)
	disk.Set(batch, u.key, u.value)
	u.saved += 1 + v.size(key)/bytesPerLookup
}

// commit writes the batch behind the journal that it depends on. It needs no sync of its own: the
// checkpoint that trims that journal has one.
func (u *upkeep) commit() error { return u.commitWith(pebble.NoSync) }

func (u *upkeep) commitWith(options *pebble.WriteOptions) error {
	if u.batch == nil {
		return nil
	}
	s := u.store
	if err := s.journal.Sync(u.batchGroup); err != nil {
		return err
	}
	if err := s.disk.Commit(u.batch, options); err != nil {
		return err
	}
	u.commits.Add(1)
	for index := range s.shards {
		if u.batchShards&(1<<index) != 0 {
			u.tidy(index)
		}
	}
	u.batch, u.batchShards = nil, 0
	u.announce()
	return nil
}

// tidy frees what deleted keys took, a segment at a time so that others get their turns at the lock.
func (u *upkeep) tidy(index int) {
	s, sh := u.store, &u.store.shards[index]
	s.lock(1 << index)
	sh.table.DropTombstones()
	for sh.table.Untidy() {
		s.unlock(1 << index)
		s.lock(1 << index)
	}
	s.unlock(1 << index)
}
