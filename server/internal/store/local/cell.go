package local

import (
	"fmt"
	"strings"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store/local/journal"
	"github.com/headcount/headcount/server/internal/store/local/table"
)

// cell is a key in a locked shard, with its value. It is current until that key is next changed
// through another cell.
type cell struct {
	value
	namespace namespace
	key       string
	hash      uint64
	shard     *shard
	// entry does not exist if the key is missing, or was read from disk without being kept.
	entry table.Entry
}

// openMode decides whether a key that is read from disk is cached in the table.
type openMode int

const (
	toInspect  openMode = iota // never: scans and expiry must not evict hot keys
	toDescribe                 // like toRead, but a large bitmap's head is enough, and is not kept
	toRead                     // if memory is free, or on its second use in a short while
	toPrepare                  // always, and its absence too: it is about to be written
	toWrite                    // always
	toReplace                  // like toWrite, but a large bitmap's head is enough, as it is about to be replaced
)

// open finds a key. An expired one reads as missing, and is deleted if the mode is a writing one.
func (tx *Tx) open(c *cell, n namespace, key string, mode openMode) {
	tx.openResident(c, n, key)
	switch {
	case c.entry.Exists() && mode != toInspect:
		c.entry.Touch()
	case c.entry.Exists() || c.shard.complete:
	case tx.peeking:
		tx.missedCache = true
	default:
		tx.load(c, mode)
	}
	if tx.err != nil {
		c.value = value{} // so that nothing is changed in place
	}
	if tx.expired(c.deadline) {
		if mode >= toWrite {
			tx.remove(c)
		}
		c.value = value{}
	}
}

// Prepare brings a key into memory. A transaction that changes several keys prepares them
// beforehand, so that one which cannot be read fails it before it has changed anything.
// One that is only to be deleted is checked, and not kept.
func (tx *Tx) Prepare(key string, toDelete bool) {
	mode := toPrepare
	if toDelete {
		mode = toInspect
	}
	if len(key) <= wire.MaxKey && !tx.store.shards[public.shardOf(table.Hash(key))].complete {
		var c cell
		tx.open(&c, public, key, mode)
	}
}

func (tx *Tx) openResident(c *cell, n namespace, key string) {
	hash := table.Hash(key)
	index := n.shardOf(hash)
	if tx.shards&(1<<index) == 0 {
		panic("local: a transaction used a key that it did not ask for")
	}
	*c = cell{namespace: n, key: key, hash: hash, shard: &tx.store.shards[index]}
	c.entry = c.shard.table.Find(hash, key)
	if c.entry.Exists() {
		c.value = c.shard.valueOf(c.entry)
	}
}

func (tx *Tx) expired(deadline int64) bool {
	return deadline != 0 && !tx.replaying && deadline <= tx.Now()
}

func (tx *Tx) load(c *cell, mode openMode) {
	s := tx.store
	space := s.space(c.namespace)
	tx.diskKey = appendValueKey(tx.diskKey[:0], space, c.key)
	var loaded value
	found, err := s.disk.Get(tx.diskKey, func(encoded []byte) (err error) {
		loaded, err = decodeValue(encoded)
		return err
	})
	if found {
		s.coldReads.Add(1)
	}
	chunked := loaded.large != nil
	if mode == toDescribe && chunked {
		mode = toInspect
	}
	if err == nil && chunked && mode != toInspect && mode != toReplace {
		err = loaded.large.loadChunks(s.disk, space, c.key)
	}
	switch {
	case err != nil:
		tx.err = fmt.Errorf("reading key %.80q: %w", c.key, err)
	case !found && mode != toPrepare:
	case mode >= toPrepare || mode != toInspect && s.flusher.shouldCache(c.shard, c.hash, tx.Footprint()):
		c.put(loaded)
		c.entry.Set(flagChunks, chunked)
	default:
		c.value = loaded
	}
}

// update makes next the value of a cell that was opened to write. The caller journals the effect.
func (tx *Tx) update(c *cell, next value) {
	if tx.err != nil {
		return
	}
	created, removed := !c.exists() && next.exists(), c.exists() && !next.exists()
	sooner := next.deadline != 0 && (c.deadline == 0 || next.deadline < c.deadline || tx.replaying)
	c.put(next)
	c.shard.table.MarkDirty(c.entry)
	c.entry.Set(flagCounted, false)
	if sooner {
		c.entry.Set(flagUnindexed, true)
		tx.store.trackUnindexed(next.deadline)
	}
	if created && (c.namespace == public || strings.HasPrefix(c.key, recordPrefix)) {
		tx.store.created[c.namespace].Add(1)
	}
	if c.namespace == public && created {
		tx.change.Keys++
	} else if c.namespace == public && removed {
		tx.change.Keys--
	}
}

// replace gives a cell a whole new value.
func (tx *Tx) replace(c *cell, next value) {
	tx.update(c, next)
	if next.large != nil && len(tx.change.Effects) == 0 && !tx.replaying && next.large.memorySize() >= journal.LargeChange {
		tx.change.UseLargeBuffer()
	}
	tx.record(effectPut, c, func(dst []byte) []byte { return appendWholeValue(dst, c.value) })
}

func (tx *Tx) remove(c *cell) (existed bool) {
	if !c.exists() {
		return false
	}
	tx.update(c, value{})
	tx.record(effectDelete, c, nil)
	return true
}

// setDeadline sets when a key expires, 0 meaning never. One that has passed deletes it.
func (tx *Tx) setDeadline(c *cell, deadline int64) (existed bool) {
	if !c.exists() || tx.expired(deadline) {
		return tx.remove(c)
	}
	if deadline != c.deadline {
		next := c.value
		next.deadline = deadline
		tx.update(c, next)
		tx.record(effectDeadline, c, func(dst []byte) []byte { return appendNumber(dst, uint64(deadline)) })
	}
	return true
}
