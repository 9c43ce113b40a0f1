package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/store"
)

const (
	// While writers keep coming, rounds start this far apart. A round has up to three round trips to
	// each primary, which 10,000 visits a second then share among 200.
	roundInterval = 20 * time.Millisecond
	// A round stops gathering at this many changes, since the engine does nothing else during a script.
	fullRound = 20_000

	// noteGrace is how long a note outlasts its use, for a copy of the batch that is still under way.
	noteGrace       = 2 * time.Minute
	releaseInterval = time.Second
)

// submission is one call of Apply.
type submission struct {
	batches  []store.Batch
	receipts []store.Receipt
	err      error
	done     chan struct{}
}

// Apply implements store.Store. Callers wait their turn for a limited time, so nothing piles up here while the engine is away.
func (s *Store) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	for i := range batches {
		if err := store.CheckSwaps(batches[i].Swaps); err != nil {
			return nil, err
		}
	}
	own := &submission{batches: batches, receipts: make([]store.Receipt, len(batches)), done: make(chan struct{})}
	select {
	case s.queue <- own:
	case <-ctx.Done():
		return nil, errAway
	case <-time.After(s.engine.timeout):
		return nil, errAway
	case <-s.stopped:
		return nil, errClosed
	}
	if <-own.done; own.err != nil {
		return nil, own.err
	}
	return own.receipts, nil
}

func (s *Store) gatherRounds() {
	var next time.Time
	for {
		var gathered []*submission
		select {
		case first := <-s.queue:
			time.Sleep(time.Until(next))
			gathered = s.gatherWaiting(first)
		case <-s.stopped:
			return
		}
		// A few writers who each wait for their answer are served at once.
		if next = (time.Time{}); len(gathered) >= 8 {
			next = time.Now().Add(roundInterval)
		}
		newRound(s, gathered).run()
		for _, own := range gathered {
			close(own.done)
		}
	}
}

func (s *Store) gatherWaiting(latest *submission) (gathered []*submission) {
	for changes := 0; ; {
		gathered = append(gathered, latest)
		for i := range latest.batches {
			changes += 1 + len(latest.batches[i].Changes)
		}
		if changes >= fullRound {
			return gathered
		}
		select {
		case latest = <-s.queue:
		default:
			return gathered
		}
	}
}

// spentNotes are those whose batches the writers' marks now have.
type spentNotes struct {
	mutex sync.Mutex
	keys  []string
}

func (n *spentNotes) add(keys []string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.keys = append(n.keys, keys...)
}

// releaseNotes shortens the lives of spent notes. One that it misses goes when its writer's mark does.
func (s *Store) releaseNotes() {
	for stopping := false; !stopping; {
		select {
		case <-time.After(releaseInterval):
		case <-s.stopped:
			stopping = true
		}
		s.spent.mutex.Lock()
		keys := s.spent.keys
		s.spent.keys = nil
		s.spent.mutex.Unlock()
		requests := make([]*request, len(keys))
		for i, key := range keys {
			requests[i] = command("pexpire", key, noteGrace.Milliseconds())
		}
		s.engine.run(context.Background(), 0, requests)
	}
}
