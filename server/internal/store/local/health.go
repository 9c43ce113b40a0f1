package local

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// roomPause is the time between attempts to write to a full disk.
const roomPause = 200 * time.Millisecond

var errDiskFull = fault.New(wire.CodeStorageFailed, "the disk is full; writes will be taken again once there is room")

// health remembers the first failure to write. From then on the store refuses writes, since what
// is in memory can no longer be matched to what is on disk; a restart recovers from the journal.
// A full disk is no such failure: the write waits for room, and callers are refused meanwhile.
type health struct {
	logger *slog.Logger
	once   sync.Once
	failed chan struct{}
	cause  error

	mutex sync.Mutex
	// stalled counts the writes that wait for room. While there are any, full is closed.
	stalled atomic.Int64
	full    chan struct{}
}

func newHealth(logger *slog.Logger) *health {
	return &health{logger: logger, failed: make(chan struct{}), full: make(chan struct{})}
}

func (h *health) fail(cause error) {
	h.once.Do(func() {
		h.cause = fmt.Errorf("storage failed: %w", cause)
		h.logger.Error("storage failed; writes are refused until a restart", "cause", cause)
		close(h.failed)
	})
}

func (h *health) err() error {
	select {
	case <-h.failed:
		return h.cause
	default:
		return nil
	}
}

// refusal is why a caller cannot write now, if there is a reason.
func (h *health) refusal() error {
	if err := h.err(); err != nil || h.stalled.Load() == 0 {
		return err
	}
	return errDiskFull
}

// whenFailed returns a channel that is closed once a write has failed.
func (h *health) whenFailed() <-chan struct{} { return h.failed }

// whenFull returns a channel that is closed once the disk is full.
func (h *health) whenFull() <-chan struct{} {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.full
}

func (h *health) noteStalled(change int64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if stalled := h.stalled.Add(change); stalled == 0 {
		h.logger.Info("the disk has room again")
		h.full = make(chan struct{})
	} else if stalled == change {
		h.logger.Error("the disk is full; writes are refused until there is room")
		close(h.full)
	}
}

// retryWhileFull repeats a write for as long as it fails for lack of room.
func (h *health) retryWhileFull(write func() error) error {
	err := write()
	if !lacksRoom(err) {
		return err
	}
	h.noteStalled(1)
	defer h.noteStalled(-1)
	for ; lacksRoom(err) && h.err() == nil; err = write() {
		time.Sleep(roomPause)
	}
	return err
}

func lacksRoom(err error) bool {
	return err != nil && slices.ContainsFunc(noRoom, func(cause error) bool { return errors.Is(err, cause) })
}

// guardWhileRoom is guard for opening and closing, which should not wait for room.
func (h *health) guardWhileRoom(work func() error) error {
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-h.whenFull():
			h.fail(errors.New("the disk is full"))
		case <-done:
		}
	}()
	return h.guard(work)
}

// guard runs work that may never return once storage has failed, and gives up on it in that case.
func (h *health) guard(work func() error) error {
	if err := h.err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-h.failed:
		return h.cause
	}
}

// insist returns only if a write succeeds.
func (h *health) insist(write func() error) {
	h.insistOnce(func() error { return h.retryWhileFull(write) })
}

// insistOnce is for a sync. After one has failed, the system may have dropped the data, and a second
// would prove nothing.
func (h *health) insistOnce(sync func() error) {
	if err := sync(); err != nil {
		h.fail(err)
		select {}
	}
}
