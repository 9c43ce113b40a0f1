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

// fullDiskRetryInterval is the time between attempts to write to a full disk.
const fullDiskRetryInterval = 200 * time.Millisecond

// ErrFull is what callers get while the disk, or the table of open files, is full.
var ErrFull = fault.New(wire.CodeStorageFailed, "the disk is full, or too many files are open; writes will be taken again once there is room")

// Health remembers the first failure to write. From then on the store refuses writes, since what
// is in memory can no longer be matched to what is on disk; a restart recovers from the journal.
// A full disk is no such failure: the write waits for space, and callers are refused meanwhile.
// A shortage of file descriptors passes too, and is treated as a full disk.
type Health struct {
	logger *slog.Logger
	once   sync.Once
	failed chan struct{}
	cause  error

	mutex sync.Mutex
	// stalled counts the writes that wait for space. While there are any, full is closed.
	stalled atomic.Int64
	full    chan struct{}
}

// NewHealth returns the Health of a working disk.
func NewHealth(logger *slog.Logger) *Health {
	return &Health{logger: logger, failed: make(chan struct{}), full: make(chan struct{})}
}

// Fail records a failure of storage. Only the first one counts.
func (h *Health) Fail(cause error) {
	h.once.Do(func() {
		h.cause = fmt.Errorf("storage failed: %w", cause)
		h.logger.Error("storage failed; writes are refused until a restart", "cause", cause)
		close(h.failed)
	})
}

// Err returns the failure of storage, if there has been one.
func (h *Health) Err() error {
	select {
	case <-h.failed:
		return h.cause
	default:
		return nil
	}
}

// CheckWritable returns an error if storage has failed or the disk is full.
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

func (h *Health) addStalled(change int64, cause error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if stalled := h.stalled.Add(change); stalled == 0 {
		h.logger.Info("writes are taken again")
		h.full = make(chan struct{})
	} else if stalled == change {
		h.logger.Error("the disk is full, or too many files are open; writes are refused until there is room", "cause", cause)
		close(h.full)
	}
}

// RetryWhileFull repeats a write for as long as it fails for lack of space or of a file descriptor.
func (h *Health) RetryWhileFull(write func() error) error {
	err := write()
	if !isShortage(err) {
		return err
	}
	h.addStalled(1, err)
	defer h.addStalled(-1, nil)
	for isShortage(err) && h.Err() == nil {
		time.Sleep(fullDiskRetryInterval)
		err = write()
	}
	return err
}

// IsNoSpace reports whether err is one of NoSpaceErrors.
func IsNoSpace(err error) bool { return isOneOf(err, NoSpaceErrors) }

func isShortage(err error) bool { return IsNoSpace(err) || isOneOf(err, noDescriptorErrors) }

func isOneOf(err error, causes []error) bool {
	return err != nil && slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// RunUnlessFull is RunUnlessFailed, but treats a full disk as a failure. Opening and closing use it, since
// they should not wait for space.
func (h *Health) RunUnlessFull(work func() error) error {
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-h.WhenFull():
			h.Fail(errors.New("the disk is full, or too many files are open"))
		case <-done:
		}
	}()
	return h.RunUnlessFailed(work)
}

// RunUnlessFailed runs work in a goroutine, and stops waiting for it if storage fails: it may then be
// blocked forever.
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

// mustWrite retries a write while the disk is full. On any other error it fails storage and blocks
// forever.
func (h *Health) mustWrite(write func() error) {
	h.mustSync(func() error { return h.RetryWhileFull(write) })
}

// mustSync is mustWrite without retries. After a failed sync the system may have dropped the data, so a
// second one that succeeded would prove nothing.
func (h *Health) mustSync(sync func() error) {
	if err := sync(); err != nil {
		h.Fail(err)
		select {}
	}
}
