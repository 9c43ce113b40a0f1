package local

import (
	"fmt"
	"log/slog"
	"sync"
)

// health remembers the first failure to write. From then on the store refuses writes, since what
// is in memory can no longer be matched to what is on disk; a restart recovers from the journal.
type health struct {
	logger *slog.Logger
	once   sync.Once
	failed chan struct{}
	cause  error
}

func newHealth(logger *slog.Logger) *health {
	return &health{logger: logger, failed: make(chan struct{})}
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
	if err := write(); err != nil {
		h.fail(err)
		select {}
	}
}

// Infof, Errorf and Fatalf make health Pebble's logger.
func (h *health) Infof(format string, arguments ...any) {
	h.logger.Debug("pebble", "detail", fmt.Sprintf(format, arguments...))
}

func (h *health) Errorf(format string, arguments ...any) {
	h.logger.Error("pebble", "detail", fmt.Sprintf(format, arguments...))
}

// Fatalf must not return, and Pebble's own would end the process, so it parks its goroutine.
func (h *health) Fatalf(format string, arguments ...any) {
	h.fail(fmt.Errorf(format, arguments...))
	select {}
}
