package local

import (
	"math/bits"

	"github.com/headcount/headcount/server/internal/store/local/journal"
	"github.com/headcount/headcount/server/internal/store/local/table"
)

// Tx runs transactions, one after another, for one goroutine:
//
//	tx.Want(key)…, tx.Begin(writes), operations, tx.End() … tx.Wait()
//
// Several transactions may share one Wait, and their results must not be shown before it succeeds.
// Operations keep no reference to their arguments.
type Tx struct {
	store  *Store
	shards shardSet
	change journal.Change
	// group is the latest journal group that any result since the last Wait depends on.
	group uint64
	// clock is the transaction's time in Unix milliseconds, once it has been needed.
	clock int64
	// err is a failed read of the disk. The key then reads as missing, and nothing more is changed.
	err error
	// replaying is set during recovery, when nothing expires and nothing is journalled.
	replaying bool
	// peeking is set during Peek, and metCold if that has missed a key that may be on disk.
	peeking, metCold bool
	diskKey          []byte
	scratch          []byte
}

// NewTx returns a Tx on the store.
func (s *Store) NewTx() *Tx { return &Tx{store: s} }

// Want names a key that the next transaction will use.
func (tx *Tx) Want(key string) { tx.want(public, key) }

// WantAll lets the next transaction use any key.
func (tx *Tx) WantAll() { tx.shards |= keyShards }

func (tx *Tx) want(n namespace, key string) { tx.shards |= 1 << n.shardOf(table.Hash(key)) }

// Begin locks the wanted keys. If writes is set, it first waits for write-back to keep up.
// After an error there is no transaction to end.
func (tx *Tx) Begin(writes bool) error {
	s := tx.store
	// The check comes under the locks, or all who queue for them would pass it at once.
	for s.lock(tx.shards); writes && s.upkeep.isPressed(); s.lock(tx.shards) {
		s.unlock(tx.shards)
		if err := s.upkeep.awaitRoom(); err != nil {
			tx.shards = 0
			return err
		}
	}
	if tx.shards != 0 && s.closed {
		s.unlock(tx.shards)
		tx.shards = 0
		return errClosed
	}
	tx.clock = 0
	return nil
}

// End journals the transaction's effects as one record and unlocks its keys. If it returns an
// error, the transaction's results are void.
func (tx *Tx) End() error {
	s, err := tx.store, tx.err
	var written uint64
	if len(tx.change.Effects) > 0 && !tx.replaying {
		if err != nil {
			// Half a transaction is in memory, and must reach neither the disk nor a reader.
			s.health.Fail(err)
		}
		written = s.journal.Append(&tx.change)
	}
	for set := tx.shards; set != 0; set &= set - 1 {
		sh := &s.shards[bits.TrailingZeros64(uint64(set))]
		sh.lastGroup = max(sh.lastGroup, written)
		tx.group = max(tx.group, sh.lastGroup)
	}
	s.unlock(tx.shards)
	tx.shards, tx.err = 0, nil
	tx.change.Reset()
	if err != nil {
		s.logger.Error("a stored value cannot be read", "cause", err)
	}
	return err
}

// Peek is a whole transaction that only reads, beside others of its kind. If it reports false, it
// met a key that is not in memory: its results are void, and the keys are still wanted for Begin.
func (tx *Tx) Peek(read func()) (complete bool) {
	s := tx.store
	for set := tx.shards; set != 0; set &= set - 1 {
		s.shards[bits.TrailingZeros64(uint64(set))].mutex.RLock()
	}
	if tx.clock, tx.peeking, tx.metCold = 0, true, s.closed; !s.closed {
		read()
	}
	for set := tx.shards; set != 0; set &= set - 1 {
		sh := &s.shards[bits.TrailingZeros64(uint64(set))]
		tx.group = max(tx.group, sh.lastGroup)
		sh.mutex.RUnlock()
	}
	if tx.peeking = false; !tx.metCold {
		tx.shards = 0
	}
	return !tx.metCold
}

// Wait returns once everything that the ended transactions wrote or saw is durable.
func (tx *Tx) Wait() error {
	group := tx.group
	tx.group = 0
	return tx.store.journal.WaitToAnswer(group)
}

// Now returns the time that the transaction goes by, in Unix milliseconds.
func (tx *Tx) Now() int64 {
	if tx.clock == 0 {
		tx.clock = tx.store.now().UnixMilli()
	}
	return tx.clock
}

// run is one whole transaction on some names.
func (tx *Tx) run(n namespace, names []string, writes bool, work func() error) error {
	for _, name := range names {
		tx.want(n, name)
	}
	if err := tx.Begin(writes); err != nil {
		return err
	}
	refusal := work()
	if err := tx.End(); err != nil {
		return err
	}
	return refusal
}

// durably runs transactions on a pooled Tx, and waits for them.
func (s *Store) durably(work func(*Tx) error) error {
	tx := s.txs.Get().(*Tx)
	defer s.txs.Put(tx)
	err := work(tx)
	if failure := tx.Wait(); failure != nil {
		return failure
	}
	return err
}
