// Package rounds lets callers who would each wait for a commit share one.
//
// Invariants:
//   - The rounds of one key run one at a time, in order. Those of different keys never wait for each other.
//   - A round starts after all of its callers have arrived, so none is answered from before it asked.
//   - A caller who finds no round running starts one at once. Nothing sleeps to wait for company.
package rounds

import (
	"context"
	"errors"
	"runtime"
	"sync"
)

var errPanicked = errors.New("the round that held this request panicked")

// Queue gathers items into rounds, by key. It has no goroutine: the first caller of a round runs it.
type Queue[Key comparable, Item, Result any] struct {
	// MaxItems bounds a round, unless one caller brings more.
	MaxItems int

	mutex sync.Mutex
	// last has each key's latest round, until that ends.
	last map[Key]*round[Item, Result]
}

type round[Item, Result any] struct {
	items []Item
	// open says that callers may still join.
	open    bool
	results []Result
	err     error
	done    chan struct{}
}

// Do adds items to a key's next round, and returns their results. Run returns one for each item of the
// round, or an error for all. Only the first caller's run is used, and no caller can cancel it.
func (q *Queue[Key, Item, Result]) Do(ctx context.Context, key Key, items []Item, run func(context.Context, []Item) ([]Result, error)) ([]Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	q.mutex.Lock()
	r := q.last[key]
	joins := r != nil && r.open && len(r.items)+len(items) <= q.MaxItems
	var previous *round[Item, Result]
	if !joins {
		previous, r = q.push(key, true)
	}
	from, to := len(r.items), len(r.items)+len(items)
	r.items = append(r.items, items...)
	q.mutex.Unlock()
	if joins {
		<-r.done
	} else {
		q.lead(key, previous, r, func() { r.results, r.err = run(context.WithoutCancel(ctx), r.items) })
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.results[from:to:to], nil
}

// Alone runs work as a round of its own.
func (q *Queue[Key, Item, Result]) Alone(key Key, work func() error) error {
	q.mutex.Lock()
	previous, r := q.push(key, false)
	q.mutex.Unlock()
	q.lead(key, previous, r, func() { r.err = work() })
	return r.err
}

func (q *Queue[Key, Item, Result]) push(key Key, open bool) (previous, next *round[Item, Result]) {
	if q.last == nil {
		q.last = map[Key]*round[Item, Result]{}
	}
	previous, next = q.last[key], &round[Item, Result]{open: open, err: errPanicked, done: make(chan struct{})}
	q.last[key] = next
	return previous, next
}

func (q *Queue[Key, Item, Result]) lead(key Key, previous, r *round[Item, Result], run func()) {
	if previous != nil {
		<-previous.done
	}
	if r.open {
		runtime.Gosched() // so that callers who are ready to run can join
	}
	q.mutex.Lock()
	r.open = false
	q.mutex.Unlock()
	// The doors recover from a panic, which must not leave the key's other callers waiting.
	defer func() {
		q.mutex.Lock()
		if q.last[key] == r {
			delete(q.last, key)
		}
		q.mutex.Unlock()
		close(r.done)
	}()
	run()
}
