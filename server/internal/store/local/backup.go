package local

import (
	"fmt"
	"io"
)

// Backup writes all keys and records as they were at one moment, while writes go on.
func (s *Store) Backup(destination io.Writer) error {
	s.scanning.RLock()
	defer s.scanning.RUnlock()
	if s.closed {
		return errClosed
	}
	return writeBackup(destination, s.backUpItems)
}

func (s *Store) backUpItems(w *backupWriter) error {
	unpin := s.log.pin()
	defer unpin()
	snapshot, release := s.disk.snapshot()
	defer release()
	start, err := readCheckpoint(snapshot)
	if err != nil {
		return err
	}
	_, last := s.journal.keys()
	if err := s.journal.await(last); err != nil {
		return err
	}
	reached := start.group
	err = s.log.readGroups(start.group, last, func(end position, effects []byte) error {
		reached = end.group
		return w.Group(end, effects)
	})
	unpin()
	if err != nil {
		return err
	} else if reached < last {
		return fmt.Errorf("group %d of the journal: %w", reached+1, errDamaged)
	}
	return snapshot.each(nil, nil, func(key, value []byte) (bool, error) { return true, w.Pair(key, value) })
}

// VerifyBackup reads a whole backup, and reports what is wrong with it.
func VerifyBackup(source io.Reader) error { return verifyBackup(source) }
