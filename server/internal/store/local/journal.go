package local

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A group this large is committed though nobody waits for it yet.
	eagerGroupSize = 1 << 20
	// A writer that finds the group this large waits for its commit, whatever the sync interval.
	fullGroupSize = 4 << 20
)

// journal gathers the effects of all writers into groups, and commits each with one sync.
// A transaction's effects are appended in one piece, so they are in one group.
type journal struct {
	disk     *disk
	interval time.Duration
	wake     chan struct{}
	stopping chan struct{}
	stopped  chan struct{}

	// durable is the number of the last group that is on disk.
	durable atomic.Uint64
	// backlog is the bytes of effects that no checkpoint has trimmed yet.
	backlog atomic.Int64

	mutex   sync.Mutex
	effects []byte
	open    position // of the group that is being filled
	// Each of these is closed when its group is durable or has failed.
	openDone, committingDone chan struct{}
	committed                position
	committedBytes           int64 // since the last call of cut
}

func newJournal(disk *disk, interval time.Duration, last position, backlog int64) *journal {
	j := &journal{
		disk: disk, interval: interval, open: last, committed: last, committedBytes: backlog,
		wake: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{}), openDone: make(chan struct{}),
	}
	j.open.group++
	j.durable.Store(last.group)
	j.backlog.Store(backlog)
	return j
}

// change is what a transaction hands to the journal.
type change struct {
	effects []byte
	// keys is how many more keys there are: than before or, if epoch is set, than none.
	keys  int64
	epoch uint32
}

// append adds a change to the open group. It returns the group's number, and whether it is full.
func (j *journal) append(c *change) (group uint64, full bool) {
	j.backlog.Add(int64(len(c.effects)))
	j.mutex.Lock()
	j.effects = append(j.effects, c.effects...)
	if c.epoch != 0 {
		j.open.epoch, j.open.keys = c.epoch, 0
	}
	j.open.keys += c.keys
	group, size := j.open.group, len(j.effects)
	j.mutex.Unlock()
	if size >= eagerGroupSize {
		nudge(j.wake)
	}
	return group, size >= fullGroupSize
}

// keys returns the number of keys, and the group that makes it so.
func (j *journal) keys() (keys int64, group uint64) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if len(j.effects) == 0 {
		return j.open.keys, j.open.group - 1
	}
	return j.open.keys, j.open.group
}

// settle returns once an answer that depends on a group may go out.
func (j *journal) settle(group uint64) error {
	if j.interval > 0 && j.durable.Load() < group {
		return j.disk.health.err()
	}
	return j.sync(group)
}

// sync returns once a group is on disk.
func (j *journal) sync(group uint64) error {
	if j.durable.Load() >= group {
		return nil
	}
	j.mutex.Lock()
	done := j.committingDone
	if group == j.open.group {
		done = j.openDone
		nudge(j.wake)
	}
	j.mutex.Unlock()
	<-done
	if j.durable.Load() >= group {
		return nil
	}
	return j.disk.health.err()
}

// cut makes all effects so far durable. It returns their end, and their size since the last cut.
func (j *journal) cut() (end position, size int64, err error) {
	_, group := j.keys()
	if err := j.sync(group); err != nil {
		return position{}, 0, err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	size, j.committedBytes = j.committedBytes, 0
	return j.committed, size, nil
}

func (j *journal) stop() {
	close(j.stopping)
	<-j.stopped
}

func (j *journal) run() {
	// The goroutine that commits may be parked for good inside Pebble, so this one stays out of it.
	if err := j.disk.health.guard(j.commitUntilStopped); err != nil {
		j.mutex.Lock()
		close(j.openDone)
		if j.committed.group+1 != j.open.group {
			close(j.committingDone)
		}
		j.mutex.Unlock()
	}
	close(j.stopped)
}

func (j *journal) commitUntilStopped() error {
	ticker := time.NewTicker(cmp.Or(j.interval, time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-j.wake:
		case <-ticker.C:
		case <-j.stopping:
			return nil
		}
		if err := j.commit(); err != nil {
			return err
		}
	}
}

func (j *journal) commit() error {
	batch, end, size, err := j.seal()
	if batch == nil {
		return err
	}
	if err := j.disk.commit(batch, pebble.Sync); err != nil {
		return err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if err := j.disk.health.err(); err != nil {
		return err // run has released the waiters, or is about to
	}
	j.committed = end
	j.committedBytes += size
	j.durable.Store(end.group)
	close(j.committingDone)
	return nil
}

// seal turns the open group, if it holds anything, into a batch, and opens the next.
func (j *journal) seal() (batch *pebble.Batch, end position, size int64, err error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if err := j.disk.health.err(); err != nil || len(j.effects) == 0 {
		return nil, position{}, 0, err
	}
	end, size = j.open, int64(len(j.effects))
	key := groupKey(end.group)
	batch = j.disk.db.NewBatch()
	pair := batch.SetDeferred(len(key), positionSize+len(j.effects))
	copy(pair.Key, key)
	copy(pair.Value[positionSize:], j.effects)
	end.appendTo(pair.Value[:0])
	_ = pair.Finish() // fails only for an indexed batch
	j.effects = recycle(j.effects, 2*fullGroupSize)
	j.open.group++
	j.committingDone, j.openDone = j.openDone, make(chan struct{})
	return batch, end, size, nil
}

// nudge wakes the goroutine that listens on a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// recycle empties a buffer, and lets go of one that a rare large value has swollen.
func recycle(buffer []byte, limit int) []byte {
	if cap(buffer) > limit {
		return nil
	}
	return buffer[:0]
}
