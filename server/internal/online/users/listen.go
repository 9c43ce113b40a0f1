package users

import (
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	maxListeners = 100
	// maxBehind is how many events may wait for a listener, at 32 bytes each.
	maxBehind = 4096
)

// Event says that a user's first lease began, or that their last ended.
type Event struct {
	// Kind is "join" or "leave".
	Kind, User string
}

// Listen returns a site's events from now on, until stop. The channel is closed when the server
// stops or the listener falls too far behind, so no event is ever skipped.
func (r *Tracker) Listen(site string) (events <-chan Event, stop func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || len(r.listeners) >= maxListeners {
		return nil, nil, fault.New(wire.CodeBusy, "the server is stopping, or has its limit of %d event streams", maxListeners)
	}
	queue := make(chan Event, maxBehind)
	r.listeners[queue] = site
	return queue, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.listeners, queue)
	}, nil
}

func (r *Tracker) publish(site string, event Event) {
	r.wakeMirror()
	for queue, listened := range r.listeners {
		if listened != site {
			continue
		}
		select {
		case queue <- event:
		default:
			close(queue)
			delete(r.listeners, queue)
		}
	}
}

func (r *Tracker) closeListeners() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for queue := range r.listeners {
		close(queue)
	}
	clear(r.listeners)
	r.stopped = true
}
