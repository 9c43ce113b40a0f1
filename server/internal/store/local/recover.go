package local

import (
	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/local/journal"
)

// recover rebuilds the dirty keys by replaying the journal since the last checkpoint.
func (s *Store) recover(options journal.Options) error {
	last, err := readCheckpoint(s.disk.Reader)
	if err != nil {
		return err
	}
	s.epoch.Store(last.Epoch)
	s.flusher.init(s, last)
	if err := s.findEmptySpaces(); err != nil {
		return err
	}
	// Eviction during the replay waits on the journal. This temporary one never blocks it, since all that is
	// replayed is durable.
	s.journal = journal.New(s.log, s.health, options, last, 0)

	tx := &Tx{store: s, replaying: true}
	var size int64
	err = s.log.Replay(last.Group, func(end journal.Position, effects []byte) error {
		last, size = end, size+int64(len(effects))
		return tx.replayGroup(effects)
	})
	if s.log.HasTornTail() {
		s.logger.Warn("dropped an incomplete write at the end of the journal; after a crash that is expected")
	}
	s.journal = journal.New(s.log, s.health, options, last, size)
	return err
}

func readCheckpoint(from disk.Reader) (journal.Position, error) {
	last := journal.Position{Epoch: firstEpoch}
	_, err := from.Get(checkpointKey, func(encoded []byte) (err error) {
		last, _, err = journal.CutPosition(encoded)
		return err
	})
	return last, err
}

func (tx *Tx) replayGroup(effects []byte) error {
	for len(effects) > 0 {
		it, rest, err := cutItem(effects)
		if err != nil {
			return err
		}
		effects = rest
		replay := tx.replay
		if it.effect == effectFlush {
			tx.WantAll()
			replay = tx.replayFlush
		}
		if err := tx.run(it.namespace, []string{it.key}, false, func() error { return replay(it) }); err != nil {
			return err
		}
		if err := tx.store.flusher.evict(); err != nil {
			return err
		}
	}
	return nil
}

// findEmptySpaces marks the shards of an empty namespace complete, so that their misses skip the disk.
func (s *Store) findEmptySpaces() error {
	for _, n := range []namespace{public, private} {
		values := appendSection(nil, s.space(n), sectionValues)
		empty, err := s.disk.IsEmpty(values, pastPrefix(values))
		if err != nil {
			return err
		}
		for i := range s.shards {
			if namespaceOf(i) == n {
				s.shards[i].complete = empty
			}
		}
	}
	return nil
}
