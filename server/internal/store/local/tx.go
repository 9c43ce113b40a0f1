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
	// peeking is set during Peek, and missedCache if that has missed a key that may be on disk.
	peeking, missedCache bool
	diskKey              []byte
	scratch              []byte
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
	s.lock(tx.shards)
	// Check while holding the locks. Otherwise all the writers that queue for them would pass at once.
	for writes && s.flusher.needsBackpressure() {
		s.unlock(tx.shards)
		if err := s.flusher.waitForCapacity(); err != nil {
			tx.shards = 0
			return err
		}
		s.lock(tx.shards)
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
// error, the transaction's results must be discarded.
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

// Peek runs a read-only transaction under shared locks. It returns false if a key was not in memory. The
// caller must then discard the results and use Begin, for which the keys are still wanted.
func (tx *Tx) Peek(read func()) (complete bool) {
	s := tx.store
	for set := tx.shards; set != 0; set &= set - 1 {
		s.shards[bits.TrailingZeros64(uint64(set))].mutex.RLock()
	}
	tx.clock, tx.peeking = 0, true
	tx.missedCache = s.closed // so that the caller goes on to Begin, which reports it
	if !s.closed {
		read()
	}
	for set := tx.shards; set != 0; set &= set - 1 {
		sh := &s.shards[bits.TrailingZeros64(uint64(set))]
		tx.group = max(tx.group, sh.lastGroup)
		sh.mutex.RUnlock()
	}
	tx.peeking = false
	if !tx.missedCache {
		tx.shards = 0
	}
	return !tx.missedCache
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
	workErr := work()
	if err := tx.End(); err != nil {
		return err
	}
	return workErr
}

// durably runs transactions on a pooled Tx, and waits for them.
func (s *Store) durably(work func(*Tx) error) error {
	tx := s.txs.Get().(*Tx)
	defer s.txs.Put(tx)
	err := work(tx)
	if waitErr := tx.Wait(); waitErr != nil {
		return waitErr
	}
	return err
}
