package httpapi

import (
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	reportsAtOnce  = 4
	reportsWaiting = 64
	maxQueueWait   = 10 * time.Second
)

// queue bounds the calls that are served at once, and those that wait.
type queue struct{ admitted, serving chan struct{} }

func newQueue(atOnce int) queue {
	return queue{make(chan struct{}, atOnce+reportsWaiting), make(chan struct{}, atOnce)}
}

func (q queue) serve(handle func(siteCall) error) func(siteCall) error {
	busy := fault.New(wire.CodeBusy, "too many reports or edits are under way")
	return func(c siteCall) error {
		select {
		case q.admitted <- struct{}{}:
			defer func() { <-q.admitted }()
		default:
			return busy
		}
		select {
		case q.serving <- struct{}{}:
			defer func() { <-q.serving }()
			return handle(c)
		case <-time.After(maxQueueWait):
		case <-c.ctx.Done():
		}
		return busy
	}
}
