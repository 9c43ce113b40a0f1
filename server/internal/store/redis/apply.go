package redis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/store"
)

const (
	// The interval between rounds grows with the number of recent callers. A few callers who each wait for
	// their answer still get 2,000 answers a second between them. At 5,000 visits a second, 200 visits share a
	// round and its round trips, of which there are up to three to each primary.
	intervalPerCaller = 500 * time.Microsecond
	maxRoundInterval  = 40 * time.Millisecond
	// maxRoundWeight is about 20,000 small changes. Rounds are bounded because a script blocks the engine.
	maxRoundWeight = 10 << 20
	// slowRoundTimeout is how long the next round waits for one that a migrating slot or a silent node delays.
	slowRoundTimeout    = 200 * time.Millisecond
	maxConcurrentRounds = 8

	// dedupeGrace is how long an obsolete dedupe key is kept, in case a copy of its batch is still in flight.
	dedupeGrace          = 2 * time.Minute
	dedupeExpiryInterval = time.Second
)

// submission is one call of Apply, or as much of it as fits in a round.
type submission struct {
	batches  []store.Batch
	receipts []store.Receipt
	weight   int
	err      error
	done     chan struct{}
}

func (sub *submission) isOneDeletion() bool {
	return len(sub.batches) == 1 && !slices.ContainsFunc(sub.batches[0].Changes, func(c store.Change) bool { return c.Op != store.Delete })
}

// Apply implements store.Store.
func (s *Store) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	for i := range batches {
		if err := store.CheckSwaps(batches[i].Swaps); err != nil {
			return nil, err
		}
	}
	receipts := make([]store.Receipt, len(batches))
	for next := 0; next < len(batches); {
		sub, first := &submission{done: make(chan struct{})}, next
		for ; next < len(batches) && sub.weight < maxRoundWeight; next++ {
			sub.weight += changeWeight
			for i := range batches[next].Changes {
				sub.weight += weightOf(&batches[next].Changes[i])
			}
		}
		sub.batches, sub.receipts = batches[first:next], receipts[first:next]
		if err := enqueue(ctx, s, s.submissions, sub); err != nil {
			return nil, err
		}
		<-sub.done
		if sub.err != nil {
			return nil, sub.err
		}
	}
	return receipts, nil
}

// runRounds batches submissions into rounds until the store closes. Rounds may overlap, which is as safe
// as having several servers.
func (s *Store) runRounds() {
	var next time.Time
	inFlight := make(chan struct{}, maxConcurrentRounds)
	for callers := 0; ; {
		inFlight <- struct{}{}
		var gathered []*submission
		select {
		case first := <-s.submissions:
			time.Sleep(time.Until(next))
			gathered = drainQueue(s.submissions, first, maxRoundWeight, func(sub *submission) int { return sub.weight })
		case <-s.stopped:
			return
		}
		// The estimate decays slowly. Otherwise one small round would shorten the interval, and cause more small
		// rounds.
		callers = min(max(len(gathered), callers*7/8), int(2*maxRoundInterval/intervalPerCaller))
		next = time.Now().Add(min(time.Duration(callers-1)*intervalPerCaller, maxRoundInterval))
		ended := make(chan struct{})
		s.running.Go(func() {
			newRound(s, gathered).run()
			for _, sub := range gathered {
				close(sub.done)
			}
			close(ended)
			<-inFlight
		})
		select {
		case <-ended:
		case <-time.After(slowRoundTimeout):
		}
	}
}

// obsoleteKeys are the dedupe keys of batches that their writers' marks now record.
type obsoleteKeys struct {
	mutex sync.Mutex
	keys  []string
}

func (n *obsoleteKeys) add(keys []string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.keys = append(n.keys, keys...)
}

// expireDedupeKeys shortens the TTL of obsolete dedupe keys to dedupeGrace. Errors are ignored, since a
// key that it misses expires with its writer's mark.
func (s *Store) expireDedupeKeys() {
	for stopping := false; !stopping; {
		select {
		case <-time.After(dedupeExpiryInterval):
		case <-s.stopped:
			stopping = true
		}
		s.obsolete.mutex.Lock()
		keys := s.obsolete.keys
		s.obsolete.keys = nil
		s.obsolete.mutex.Unlock()
		requests := make([]*request, len(keys))
		for i, key := range keys {
			requests[i] = command("pexpire", key, dedupeGrace.Milliseconds())
		}
		s.engine.run(context.Background(), 0, requests)
	}
}
