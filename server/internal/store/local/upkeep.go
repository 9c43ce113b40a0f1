package local

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/local/journal"
)

const (
	upkeepTick = 500 * time.Millisecond
	// Under a steady load, a hot key is written back this often at least.
	checkpointInterval = 30 * time.Second
)

// upkeep is the one goroutine that writes values to disk and takes them out of memory. Because it
// does both, a key is never evicted while its write-back is still in an uncommitted batch.
type upkeep struct {
	store *Store
	wake  chan struct{}
	// requests carries the channels of those who wait for a checkpoint.
	requests chan chan struct{}
	stopping chan struct{}
	stopped  chan error

	// listed is the store's count of created names when the last checkpoint began.
	listed [2]atomic.Uint64
	// evicted weighs the dirty keys that eviction has written back since then. Recovery would read them again.
	evicted atomic.Int64
	// commits counts the batches written back.
	commits atomic.Uint64

	mutex sync.Mutex
	// progress is closed and replaced whenever waiting writers should look again.
	progress chan struct{}

	// The rest belongs to the goroutine.
	batch       *pebble.Batch
	batchGroup  uint64   // the latest journal group whose effects the batch may hold
	batchShards shardSet // the shards whose entries it holds
	key, value  []byte
	saved       int64            // the weight of all values written back
	last        journal.Position // of the last checkpoint
	lastTime    time.Time
	// reapedUntil is the time up to which each namespace's expiry index has been worked off.
	reapedUntil [2]int64
}

func (u *upkeep) prepare(s *Store, last journal.Position) {
	u.store, u.last, u.lastTime = s, last, time.Now()
	u.wake, u.requests, u.progress = make(chan struct{}, 1), make(chan chan struct{}), make(chan struct{})
	u.stopping, u.stopped = make(chan struct{}), make(chan error, 1)
}

func (u *upkeep) run() {
	err := u.workUntilStopped()
	if err != nil {
		u.store.health.Fail(err)
	}
	u.stopped <- err
}

func (u *upkeep) stop() error {
	close(u.stopping)
	return <-u.stopped
}

// wakeUp makes the goroutine look for work. It never blocks.
func (u *upkeep) wakeUp() {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

func (u *upkeep) workUntilStopped() error {
	ticker := time.NewTicker(upkeepTick)
	defer ticker.Stop()
	var backlogAtLastTick int64
	for {
		var requested chan struct{}
		idle := false
		select {
		case <-u.stopping:
			return u.checkpoint()
		case requested = <-u.requests:
		case <-u.wake:
		case <-ticker.C:
			backlog := u.store.journal.Backlog()
			idle, backlogAtLastTick = backlog == backlogAtLastTick, backlog
		}
		if err := u.evict(); err != nil {
			return err
		}
		if requested != nil || idle || u.checkpointIsDue() {
			if err := u.checkpoint(); err != nil {
				return err
			}
		}
		if requested != nil {
			close(requested)
		}
		if err := u.reap(); err != nil {
			return err
		}
		u.announce()
	}
}

func (u *upkeep) checkpointIsDue() bool {
	since, soonest := time.Since(u.lastTime), u.store.soonestUnfiled.Load()
	return u.lags(1) || since >= checkpointInterval ||
		since >= upkeepTick && soonest != 0 && soonest <= u.store.now().UnixMilli()
}

// lags reports whether write-back is behind by the given multiple of its budget.
func (u *upkeep) lags(times int64) bool {
	s := u.store
	return s.dirty.Load()+u.evicted.Load() >= times*s.budget.dirtyKeys || s.journal.Backlog() >= times*s.budget.journalBytes
}

func (u *upkeep) isFull() bool { return u.store.resident.Load() > u.store.room.Load() }

func (u *upkeep) isOverfull() bool {
	return u.store.resident.Load() > u.store.room.Load()/16*17
}

// isPressed reports whether writers must wait, or be refused. It wakes the goroutine well before that.
func (u *upkeep) isPressed() bool {
	s := u.store
	if u.isFull() || u.lags(1) {
		u.wakeUp()
	}
	return u.isOverfull() || u.lags(2) || s.journal.Unsynced() > s.budget.unsynced || s.health.CheckWritable() != nil
}

// awaitRoom holds a writer back while memory or the journal is past its budget.
func (u *upkeep) awaitRoom() error {
	s := u.store
	if s.journal.Unsynced() > s.budget.unsynced {
		_, group := s.journal.Keys()
		if err := s.journal.WaitDurable(group); err != nil {
			return err
		}
	}
	for u.isOverfull() || u.lags(2) {
		u.mutex.Lock()
		progress := u.progress
		u.mutex.Unlock()
		u.wakeUp()
		select {
		case <-progress:
		case <-u.stopping:
			return errClosed
		case <-s.health.WhenFailed():
			return s.health.Err()
		case <-s.health.WhenFull():
			return disk.ErrFull
		}
	}
	return s.health.CheckWritable()
}

// welcomes reports whether a cold key that is only being read should stay in memory. Once memory is
// nearly full that takes a second read, so that a pass over many keys does not push out the hot ones.
// Unreported is what the reader's own transaction has brought in.
func (u *upkeep) welcomes(sh *shard, hash uint64, unreported int) bool {
	resident, room := u.store.resident.Load()+int64(unreported), u.store.room.Load()
	if resident < room/16*14 {
		return true
	}
	if !sh.missedLately(hash) || resident > room/16*17 {
		return false
	}
	u.wakeUp()
	return true
}

func (u *upkeep) announce() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	close(u.progress)
	u.progress = make(chan struct{})
}

// awaitListing returns once the disk has the name of every key, or every record, that exists now.
func (u *upkeep) awaitListing(n namespace) error {
	if u.listed[n].Load() == u.store.created[n].Load() {
		return nil
	}
	done := make(chan struct{})
	for requests := u.requests; ; requests = nil {
		select {
		case requests <- done:
		case <-done:
			return nil
		case <-u.store.health.WhenFailed():
			return u.store.health.Err()
		case <-u.store.health.WhenFull():
			return disk.ErrFull
		}
	}
}
