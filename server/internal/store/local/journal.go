package local

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A group this large is committed though nobody waits for it yet.
	eagerGroupSize = 1 << 20
	longestPause   = 500 * time.Microsecond
)

// journalOptions configure a Journal.
type journalOptions struct {
	// SyncInterval, if not 0, lets answers go out up to that long before their writes are durable.
	SyncInterval time.Duration
	// OnSync, if set, is told how long each write and sync took.
	OnSync func(time.Duration)
	// ReplacedKey returns the key whose whole value some effects replace, if that is all they do.
	// It is called for large changes only.
	ReplacedKey func(effects []byte) (key string, ok bool)
}

// journal gathers the effects of all writers into groups, and commits each with one sync.
// A transaction's effects are appended in one piece, so they are in one group.
type journal struct {
	files    *logFiles
	health   *health
	options  journalOptions
	wake     chan struct{}
	stopping chan struct{}
	stopped  chan struct{}

	// durable is the number of the last group that is on disk.
	durable atomic.Uint64
	// backlog is the cost of the effects that no checkpoint has trimmed yet.
	backlog atomic.Int64
	// unsynced is the bytes of effects that are still in memory.
	unsynced atomic.Int64

	mutex sync.Mutex
	// sealed belongs to the goroutine that commits.
	filling, sealed group
	open            position // at the end of filling
	// Each of these is closed when its group is durable or has failed.
	openDone, committingDone chan struct{}
	committed                position
	// waiters is how many wait for the open group, and quorum how many it is worth pausing for.
	waiters, quorum int
	committedCost   int64 // since the last call of cut
}

// newJournal returns a journal that continues after last. Backlog is the cost of what was replayed.
func newJournal(log *logFiles, health *health, options journalOptions, last position, backlog int64) *journal {
	j := &journal{
		files: log, health: health, options: options, open: last, committed: last, committedCost: backlog,
		wake: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{}), openDone: make(chan struct{}),
	}
	j.filling.reset()
	j.sealed.reset()
	j.open.group++
	j.durable.Store(last.group)
	j.backlog.Store(backlog)
	return j
}

// append adds a change to the open group, and returns the group's number.
func (j *journal) append(c *change) (group uint64) {
	j.mutex.Lock()
	size, cost := j.filling.size, j.filling.cost
	j.filling.add(c, j.options.ReplacedKey)
	j.backlog.Add(j.filling.cost - cost)
	j.unsynced.Add(int64(j.filling.size - size))
	if c.epoch != 0 {
		j.open.epoch, j.open.keys = c.epoch, 0
	}
	j.open.keys += c.keys
	group, size = j.open.group, j.filling.size
	j.mutex.Unlock()
	if size >= eagerGroupSize {
		j.wakeUp()
	}
	return group
}

// keys returns the number of keys, and the group that makes it so.
func (j *journal) keys() (keys int64, group uint64) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.filling.size == 0 {
		return j.open.keys, j.open.group - 1
	}
	return j.open.keys, j.open.group
}

// settle returns once an answer that depends on a group may go out.
func (j *journal) settle(group uint64) error {
	if j.options.SyncInterval > 0 && j.durable.Load() < group {
		return j.health.refusal()
	}
	return j.await(group)
}

// await returns once a group is on disk, or the disk is full.
func (j *journal) await(group uint64) error {
	if j.durable.Load() >= group {
		return nil
	}
	return j.syncUnless(j.health.whenFull(), group)
}

// sync is await for the background, which can wait for room.
func (j *journal) sync(group uint64) error { return j.syncUnless(nil, group) }

func (j *journal) syncUnless(full <-chan struct{}, group uint64) error {
	if j.durable.Load() >= group {
		return nil
	}
	j.mutex.Lock()
	done := j.committingDone
	if group == j.open.group {
		done = j.openDone
		if j.waiters++; j.waiters == 1 || j.waiters == j.quorum {
			j.wakeUp()
		}
	}
	j.mutex.Unlock()
	select {
	case <-done:
	case <-full:
		return errDiskFull
	}
	if j.durable.Load() >= group {
		return nil
	}
	return j.health.err()
}

// cut makes all effects so far durable. It returns their end, and their cost since the last cut.
func (j *journal) cut() (end position, size int64, err error) {
	_, group := j.keys()
	if err := j.sync(group); err != nil {
		return position{}, 0, err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	size, j.committedCost = j.committedCost, 0
	return j.committed, size, nil
}

// endCheckpoint takes the cost that BeginCheckpoint returned off the backlog.
func (j *journal) endCheckpoint(cost int64) { j.backlog.Add(-cost) }

// Durable returns the number of the last group that is on disk.
func (j *journal) Durable() uint64 { return j.durable.Load() }

// Backlog returns the cost of replaying the effects that no checkpoint covers yet, in bytes.
func (j *journal) Backlog() int64 { return j.backlog.Load() }

// Unsynced returns the bytes of effects that are only in memory.
func (j *journal) Unsynced() int64 { return j.unsynced.Load() }

// dropBuffers frees what a burst of writes has left behind.
func (j *journal) dropBuffers() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.unsynced.Load() == 0 {
		j.filling.small, j.sealed.small = make([]byte, groupHeaderSize), make([]byte, groupHeaderSize)
	}
}

func (j *journal) stop() {
	close(j.stopping)
	<-j.stopped
}

func (j *journal) run() {
	// Waiters are released at any failure of storage, even if a commit hangs.
	if err := j.health.guard(j.commitUntilStopped); err != nil {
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
	ticker := time.NewTicker(cmp.Or(j.options.SyncInterval, time.Second))
	defer ticker.Stop()
	pause := time.NewTimer(longestPause)
	for {
		select {
		case <-j.wake:
		case <-ticker.C:
		case <-j.stopping:
			return nil
		}
		j.awaitQuorum(pause)
		if err := j.commit(); err != nil {
			return err
		}
	}
}

// awaitQuorum lets a group gather two thirds of the writers that were lately at work. A sync costs as much
// processor time as several commands, and 50 clients would otherwise share each one among only 12.
func (j *journal) awaitQuorum(pause *time.Timer) {
	j.mutex.Lock()
	short := j.waiters > 0 && j.waiters < j.quorum && j.filling.size < eagerGroupSize
	j.mutex.Unlock()
	if short {
		pause.Reset(longestPause)
		select {
		case <-j.wake:
		case <-pause.C:
		}
		pause.Stop()
	}
}

func (j *journal) commit() error {
	end, served, ok := j.seal()
	if !ok {
		return j.health.err()
	}
	var room [1][]byte
	began := time.Now()
	if err := j.health.retryWhileFull(func() error { return j.files.write(end, j.sealed.pieces(room[:0])) }); err != nil {
		j.health.fail(err)
		return err
	}
	if j.options.OnSync != nil {
		j.options.OnSync(time.Since(began))
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if err := j.health.err(); err != nil {
		return err // run has released the waiters, or is about to
	}
	j.committed, j.quorum = end, (served+j.waiters)*2/3
	j.committedCost += j.sealed.cost
	j.unsynced.Add(-int64(j.sealed.size))
	j.sealed.reset()
	j.durable.Store(end.group)
	close(j.committingDone)
	return nil
}

// seal closes the open group, if it holds anything, and opens the next.
func (j *journal) seal() (end position, waiters int, ok bool) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.health.err() != nil || j.filling.size == 0 {
		return position{}, 0, false
	}
	end, waiters, j.waiters = j.open, j.waiters, 0
	j.filling, j.sealed = j.sealed, j.filling
	j.open.group++
	j.committingDone, j.openDone = j.openDone, make(chan struct{})
	return end, waiters, true
}

// wakeUp makes Run commit the open group. It never blocks.
func (j *journal) wakeUp() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}
