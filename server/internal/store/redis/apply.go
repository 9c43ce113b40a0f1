package redis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/store"
)

const (
	// Rounds start further apart the more callers the last ones had, so a few who each wait for their
	// answer still get 2,000 a second. A round has up to three round trips to each primary, which at
	// 5,000 visits a second 200 of them share.
	intervalPerCaller = 500 * time.Microsecond
	longestInterval   = 40 * time.Millisecond
	// A round stops gathering at this weight, some 20,000 small changes, since the engine does nothing
	// else during a script.
	fullRound = 10 << 20
	// The next round does not wait longer for one that a moving slot or a silent node holds up.
	roundPatience = 200 * time.Millisecond
	mostRounds    = 8

	// noteGrace is how long a note outlasts its use, for a copy of the batch that is still under way.
	noteGrace       = 2 * time.Minute
	releaseInterval = time.Second
)

// submission is one call of Apply, or as much of it as fits in a round.
type submission struct {
	batches  []store.Batch
	receipts []store.Receipt
	weight   int
	err      error
	done     chan struct{}
}

func (own *submission) isOneDeletion() bool {
	return len(own.batches) == 1 && !slices.ContainsFunc(own.batches[0].Changes, func(c store.Change) bool { return c.Op != store.Delete })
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
		own, first := &submission{done: make(chan struct{})}, next
		for ; next < len(batches) && own.weight < fullRound; next++ {
			own.weight += changeWeight
			for i := range batches[next].Changes {
				own.weight += weightOf(&batches[next].Changes[i])
			}
		}
		own.batches, own.receipts = batches[first:next], receipts[first:next]
		if err := waitTurn(ctx, s, s.queue, own); err != nil {
			return nil, err
		}
		if <-own.done; own.err != nil {
			return nil, own.err
		}
	}
	return receipts, nil
}

// gatherRounds may have several under way, which is no different from having several servers.
func (s *Store) gatherRounds() {
	var next time.Time
	underWay := make(chan struct{}, mostRounds)
	for crowd := 0; ; {
		underWay <- struct{}{}
		var gathered []*submission
		select {
		case first := <-s.queue:
			time.Sleep(time.Until(next))
			gathered = gatherWaiting(s.queue, first, fullRound, func(own *submission) int { return own.weight })
		case <-s.stopped:
			return
		}
		// The crowd fades slowly, or one thin round would lead to a run of them.
		crowd = min(max(len(gathered), crowd*7/8), int(2*longestInterval/intervalPerCaller))
		next = time.Now().Add(min(time.Duration(crowd-1)*intervalPerCaller, longestInterval))
		ended := make(chan struct{})
		s.running.Go(func() {
			newRound(s, gathered).run()
			for _, own := range gathered {
				close(own.done)
			}
			close(ended)
			<-underWay
		})
		select {
		case <-ended:
		case <-time.After(roundPatience):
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
