package disk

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

var ErrFull = fault.New(wire.CodeStorageFailed, "the disk is full; writes will be taken again once there is room")

// Health remembers the first failure to write. From then on the store refuses writes, since what
// is in memory can no longer be matched to what is on disk; a restart recovers from the journal.
// A full disk is no such failure: the write waits for room, and callers are refused meanwhile.
type Health struct {
	logger *slog.Logger
	once   sync.Once
	failed chan struct{}
	cause  error

	mutex sync.Mutex
	// stalled counts the writes that wait for room. While there are any, full is closed.
	stalled atomic.Int64
	full    chan struct{}
}

func NewHealth(logger *slog.Logger) *Health {
	return &Health{logger: logger, failed: make(chan struct{}), full: make(chan struct{})}
}

func (h *Health) Fail(cause error) {
	h.once.Do(func() {
		h.cause = fmt.Errorf("storage failed: %w", cause)
		h.logger.Error("storage failed; writes are refused until a restart", "cause", cause)
		close(h.failed)
	})
}

func (h *Health) Err() error {
	select {
	case <-h.failed:
		return h.cause
	default:
		return nil
	}
}

// CheckWritable is why a caller cannot write now, if there is a reason.
func (h *Health) CheckWritable() error {
	if err := h.Err(); err != nil || h.stalled.Load() == 0 {
		return err
	}
	return ErrFull
}

// WhenFailed returns a channel that is closed once a write has failed.
func (h *Health) WhenFailed() <-chan struct{} { return h.failed }

// WhenFull returns a channel that is closed once the disk is full.
func (h *Health) WhenFull() <-chan struct{} {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.full
}

func (h *Health) noteStalled(change int64) {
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

// RetryWhileFull repeats a write for as long as it fails for lack of room.
func (h *Health) RetryWhileFull(write func() error) error {
	err := write()
	if !IsNoSpace(err) {
		return err
	}
	h.noteStalled(1)
	defer h.noteStalled(-1)
	for ; IsNoSpace(err) && h.Err() == nil; err = write() {
		time.Sleep(roomPause)
	}
	return err
}

func IsNoSpace(err error) bool {
	return err != nil && slices.ContainsFunc(NoSpaceErrors, func(cause error) bool { return errors.Is(err, cause) })
}

// RunUnlessFull is guard for opening and closing, which should not wait for room.
func (h *Health) RunUnlessFull(work func() error) error {
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-h.WhenFull():
			h.Fail(errors.New("the disk is full"))
		case <-done:
		}
	}()
	return h.RunUnlessFailed(work)
}

// RunUnlessFailed runs work that may never return once storage has failed, and gives up on it in that case.
func (h *Health) RunUnlessFailed(work func() error) error {
	if err := h.Err(); err != nil {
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
func (h *Health) insist(write func() error) {
	h.insistOnce(func() error { return h.RetryWhileFull(write) })
}

// insistOnce is for a sync. After one has failed, the system may have dropped the data, and a second
// would prove nothing.
func (h *Health) insistOnce(sync func() error) {
	if err := sync(); err != nil {
		h.Fail(err)
		select {}
	}
}
