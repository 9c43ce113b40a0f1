package local

import (
	"context"

	"github.com/headcount/headcount/server/internal/store"
)

// Scan implements store.Store.
func (s *Store) Scan(_ context.Context, prefix, after string, limit int) (infos []store.Info, err error) {
	err = s.scan(public, prefix, following("", after), limit, func(c *cell) { infos = append(infos, c.describe(c.key)) })
	return infos, err
}

// following returns the least name that sorts after a cursor, which is empty at the start.
func following(prefix, after string) string {
	if after == "" {
		return prefix
	}
	return prefix + after + "\x00"
}

// scan visits up to limit names that start with prefix, in order, from the name from onwards. The
// names come from the disk, and the values from memory where it has them. Nothing is kept.
func (s *Store) scan(n namespace, prefix, from string, limit int, visit func(*cell)) error {
	s.scanning.RLock()
	defer s.scanning.RUnlock()
	if s.closed {
		return errClosed
	}
	if err := s.upkeep.awaitListing(); err != nil {
		return err
	}
	space, commits := s.space(n), s.upkeep.commits.Load()
	lower, upper := appendValueKey(nil, space, max(prefix, from)), pastPrefix(appendValueKey(nil, space, prefix))
	if limit <= 0 || string(lower) >= string(upper) {
		return nil
	}
	return s.durably(func(tx *Tx) error {
		var c cell
		return s.disk.each(lower, upper, func(diskKey, encoded []byte) (bool, error) {
			key := string(diskKey[sectionPrefixSize:])
			err := tx.run(n, []string{key}, false, func() (err error) {
				// The iterator's value is current unless something has been written back since it opened.
				if tx.openResident(&c, n, key); c.entry.Exists() || s.upkeep.commits.Load() != commits || s.space(n) != space {
					tx.open(&c, n, key, toGlance)
				} else if c.value, err = decodeValue(encoded); err != nil {
					return err
				}
				if c.exists() && !tx.expired(c.deadline) {
					visit(&c)
					limit--
				}
				return nil
			})
			return limit > 0, err
		})
	})
}
