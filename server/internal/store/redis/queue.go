package redis

import (
	"context"
	"time"
)

// waitTurn hands a call to the goroutine that serves its queue. It waits for a limited time, so
// nothing piles up here while the engine is away.
func waitTurn[Call any](ctx context.Context, s *Store, queue chan<- Call, call Call) error {
	select {
	case queue <- call:
		return nil
	case <-ctx.Done():
		return errAway
	case <-time.After(s.engine.timeout):
		return errAway
	case <-s.stopped:
		return errClosed
	}
}

// gatherWaiting adds to latest the calls that are waiting, until their sizes reach full.
func gatherWaiting[Call any](queue <-chan Call, latest Call, full int, size func(Call) int) (gathered []Call) {
	for total := 0; ; {
		gathered = append(gathered, latest)
		if total += size(latest); total >= full {
			return gathered
		}
		select {
		case latest = <-queue:
		default:
			return gathered
		}
	}
}
