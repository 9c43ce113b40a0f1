package local

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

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
	if err := s.purge.resume(s.disk.Reader); err != nil {
		return err
	}
	if err := s.findEmptySpaces(); err != nil {
		return err
	}
	// Eviction during the replay waits on the journal. This temporary one never blocks it, since all that is
	// replayed is durable.
	s.journal = journal.New(s.log, s.health, options, last, 0)

	tx := &Tx{store: s, replaying: true}
	staged, err := s.findStagedBitmaps(last.Group)
	if err != nil {
		return err
	}
	awaited := maps.Clone(staged)
	var size int64
	err = s.log.Replay(last.Group, func(end journal.Position, effects []byte) error {
		last, size = end, size+int64(len(effects))
		return tx.replayGroup(effects, awaited)
	})
	if s.log.HasTornTail() {
		s.logger.Warn("dropped an incomplete write at the end of the journal; after a crash that is expected")
	}
	s.journal = journal.New(s.log, s.health, options, last, size)
	if err != nil {
		return err
	}
	return s.abandonUnfinished(staged)
}

func readCheckpoint(from disk.Reader) (journal.Position, error) {
	last := journal.Position{Epoch: firstEpoch}
	_, err := from.Get(checkpointKey, func(encoded []byte) (err error) {
		last, _, err = journal.CutPosition(encoded)
		return err
	})
	return last, err
}

// stagedID returns the id of the staged bitmap that an item puts, or 0.
func (it item) stagedID() uint64 {
	if it.effect != effectPut || it.namespace != public {
		return 0
	}
	if v, data, err := cutKind(it.payload); err == nil && v.kind == kindLargeBits {
		if l, err := parseHead(data); err == nil {
			return l.id
		}
	}
	return 0
}

// findStagedBitmaps returns the id of the last staged bitmap that the journal puts in each key.
func (s *Store) findStagedBitmaps(after uint64) (map[string]uint64, error) {
	staged := map[string]uint64{}
	return staged, s.log.ReadGroups(after, math.MaxUint64, func(_ journal.Position, effects []byte) error {
		for len(effects) > 0 {
			it, rest, err := cutItem(effects)
			if err != nil {
				return err
			}
			if id := it.stagedID(); id != 0 {
				staged[it.key] = id
			}
			effects = rest
		}
		return nil
	})
}

// abandonUnfinished has all staged chunks deleted but those that the replay has given to keys.
func (s *Store) abandonUnfinished(staged map[string]uint64) error {
	kept, markers := slices.Collect(maps.Values(staged)), appendSection(nil, s.space(public), sectionMarkers)
	return s.disk.Each(markers, pastPrefix(markers), func(marker, _ []byte) (bool, error) {
		if id := marker[sectionPrefixSize:]; len(id) == 8 && !slices.Contains(kept, binary.BigEndian.Uint64(id)) {
			s.flusher.abandon(inSection(marker, sectionChunks))
		}
		return true, nil
	})
}

// replayGroup skips what happens to a key before the staged bitmap that it awaits. The journal cannot
// rebuild that bitmap, so earlier effects must not reach it if it has been written back.
func (tx *Tx) replayGroup(effects []byte, awaited map[string]uint64) error {
	for len(effects) > 0 {
		it, rest, err := cutItem(effects)
		if err != nil {
			return err
		}
		effects = rest
		if id, ok := awaited[it.key]; ok && it.namespace == public && it.effect != effectFlush {
			if it.stagedID() != id {
				continue
			}
			delete(awaited, it.key)
		}
		replay := tx.replay
		if it.effect == effectFlush {
			tx.WantAll(false)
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
