package redis

import (
	"context"
	"time"
)

// enqueue hands a call to the goroutine that serves its queue. It has a timeout, so that calls do not pile
// up while the engine is unavailable.
func enqueue[Call any](ctx context.Context, s *Store, queue chan<- Call, call Call) error {
	select {
	case queue <- call:
		return nil
	case <-ctx.Done():
		return errUnavailable
	case <-time.After(s.engine.timeout):
		return errUnavailable
	case <-s.stopped:
		return errClosed
	}
}

// drainQueue returns latest and the calls that are already waiting, stopping once their sizes reach full.
func drainQueue[Call any](queue <-chan Call, latest Call, full int, size func(Call) int) (gathered []Call) {
	for total := 0; ; {
		gathered = append(gathered, latest)
		total += size(latest)
		if total >= full {
			return gathered
		}
		select {
		case latest = <-queue:
		default:
			return gathered
		}
	}
}
