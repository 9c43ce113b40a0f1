package local

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/local/journal"
)

// After a purge comes a pause of this many times its length, since one may rewrite all the records.
const purgePause = 10

// purge removes the bytes of deleted records from the files. Records hold users' ids, salts and secrets,
// and a deletion alone only hides them. purgeKey is on disk while one is due, so a restart does not forget it.
type purge struct {
	// wanted counts the deletions that have been written back, and done is how many of them are purged.
	wanted, done atomic.Uint64
	// marked says that purgeKey is on disk or in the flusher's batch. It belongs to the flusher.
	marked bool
	// notBefore belongs to the reclaimer.
	notBefore time.Time
}

// resume reads whether a purge was due when the store last stopped.
func (p *purge) resume(from disk.Reader) (err error) {
	p.marked, err = from.Get(purgeKey, func([]byte) error { return nil })
	if p.marked {
		p.wanted.Add(1)
	}
	return err
}

// requestPurge goes with a record's deletion in the flusher's batch.
func (f *flusher) requestPurge() {
	p := &f.store.purge
	if !p.marked {
		disk.Set(f.openBatch(), purgeKey, nil)
		p.marked = true
	}
	p.wanted.Add(1)
}

func (f *flusher) unmarkFinishedPurge() error {
	if p := &f.store.purge; p.marked && p.done.Load() == p.wanted.Load() {
		disk.Delete(f.openBatch(), purgeKey)
		p.marked = false
	}
	return f.commit()
}

// purgeIfDue runs on the reclaimer's goroutine.
func (s *Store) purgeIfDue(ctx context.Context) error {
	p := &s.purge
	wanted := p.wanted.Load()
	if wanted == p.done.Load() || time.Now().Before(p.notBefore) {
		return nil
	}
	if trimmed, err := s.purgeJournal(); !trimmed {
		return err
	}
	work, err := s.disk.Purge(ctx, appendValueKey(nil, privateSpace, recordPrefix))
	if err == nil {
		p.done.Store(wanted)
	}
	p.notBefore = time.Now().Add(purgePause * work)
	return err
}

// purgeJournal deletes the files that hold the journal so far. It cannot while a backup is reading them.
func (s *Store) purgeJournal() (trimmed bool, err error) {
	_, last := s.journal.Keys()
	if err := s.journal.Sync(last); err != nil {
		return false, err
	}
	s.log.RotateAfter(last)
	// The next file starts with the next group. This one deletes a private name that nothing has.
	var tx Tx
	tx.record(effectDelete, &cell{namespace: private}, nil)
	s.journal.Append(&journal.Change{Effects: tx.change.Effects})
	if err := s.flusher.waitForCheckpoint(); err != nil {
		return false, err
	}
	return s.log.StartsAfter(last), nil
}
