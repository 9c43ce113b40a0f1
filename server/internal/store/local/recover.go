package local

// recover rebuilds the dirty keys by replaying the journal since the last checkpoint.
func (s *Store) recover(options journalOptions) error {
	last, err := readCheckpoint(s.disk.reader)
	if err != nil {
		return err
	}
	s.epoch.Store(last.epoch)
	s.upkeep.prepare(s, last)
	if err := s.findEmptySpaces(); err != nil {
		return err
	}
	// Eviction during the replay needs a journal to ask, and all that it replays is durable.
	s.journal = newJournal(s.log, s.health, options, last, 0)

	tx := &Tx{store: s, replaying: true}
	var size int64
	err = s.log.replay(last.group, func(end position, effects []byte) error {
		last, size = end, size+int64(len(effects))
		return tx.replayGroup(effects)
	})
	if s.log.hasTornTail() {
		s.logger.Warn("dropped an incomplete write at the end of the journal; after a crash that is expected")
	}
	s.journal = newJournal(s.log, s.health, options, last, size)
	return err
}

func readCheckpoint(from reader) (position, error) {
	last := position{epoch: firstEpoch}
	_, err := from.get(checkpointKey, func(encoded []byte) (err error) {
		last, _, err = cutPosition(encoded)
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
		if err := tx.store.upkeep.evict(); err != nil {
			return err
		}
	}
	return nil
}

// findEmptySpaces spares the misses of a new store their look at the disk.
func (s *Store) findEmptySpaces() error {
	for _, n := range []namespace{public, private} {
		values := appendSection(nil, s.space(n), sectionValues)
		empty, err := s.disk.isEmpty(values, pastPrefix(values))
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
