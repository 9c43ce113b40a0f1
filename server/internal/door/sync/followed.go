package sync

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// roundGap is the least time between rounds of reads, in which Follows gather to share the next.
	roundGap = 10 * time.Millisecond
	// A key that took longer than slowRead rests for restFactor times as long, up to maxRest, so that
	// it cannot take the reader from the others.
	slowRead   = 20 * time.Millisecond
	restFactor = 4
	maxRest    = time.Second
	// keepUnfollowed is how long a key outlasts its last follower, for clients that poll or reconnect.
	keepUnfollowed = 5 * time.Second
	// keyOverhead is about what a followed key takes beside its name and its history.
	keyOverhead = 768
)

var (
	errTooManyValues = busy("followed values take too much memory, in all or from your address")
	errReadFailed    = busy("the server failed to read the key")
)

// followHub serves all followers. One goroutine reads the followed keys, in rounds: at once those that a
// Follow waits for, and at each tick those that the store's feed names. So a key's versions are in the
// order of its reads, and one large value is loaded at a time.
type followHub struct {
	gateway *Gateway
	store   store.Store
	// Pages and token holders have memory apart, so that anonymous pages cannot starve backends.
	pages, tokens followMemory
	wake          chan struct{}
	stopped       <-chan struct{}

	// mu is taken before a socket's.
	mu   sync.Mutex
	keys map[string]*followedKey
	// feed has the keys that have followers.
	feed store.Feed
	// asked are the keys that a Follow waits for, and behind those with a follower who may lack a version.
	asked, behind map[*followedKey]struct{}
	bandwidth     bandwidth
	ticks         uint64
}

// followMemory counts the bytes of the values that are kept, and of those on their way to clients.
type followMemory struct{ values, sending *usage.Counter }

type followedKey struct {
	name      string
	history   *history
	followers map[*follower]struct{}
	// joined counts the followers that it has ever had.
	joined uint64
	// next is the read that Follows wait for, which has not begun. askers counts those yet to be answered.
	next   *reading
	askers int
	// usedAt is when an asker or a follower last left.
	usedAt, restsUntil time.Time
	// The key's memory is held from pool, in the name of the last address that asked for it and had room.
	pool  *usage.Counter
	payer netip.Addr
	held  int
}

// reading is one read of a key. Its err is set before done is closed.
type reading struct {
	done chan struct{}
	err  error
}

func newFollowHub(ctx context.Context, gateway *Gateway, keys store.Store) *followHub {
	limits := gateway.limits
	memory := func() followMemory {
		return followMemory{usage.New(limits.FollowedBytes), usage.New(limits.SendingBytes)}
	}
	return &followHub{
		gateway: gateway, store: keys, pages: memory(), tokens: memory(), wake: make(chan struct{}, 1), stopped: ctx.Done(),
		keys: map[string]*followedKey{}, feed: keys.NewFeed(), asked: map[*followedKey]struct{}{}, behind: map[*followedKey]struct{}{},
		bandwidth: bandwidth{limit: limits.UpdateBytes},
	}
}

func (h *followHub) memoryOf(caller *access.Caller) followMemory {
	if caller.Anonymous() {
		return h.pages
	}
	return h.tokens
}

// ask returns a read of a key that has yet to begin. The key is kept until the caller releases it.
func (h *followHub) ask(caller *access.Caller, name string) (*followedKey, *reading, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	k := h.keys[name]
	if k == nil {
		k = &followedKey{name: name, history: new(history)}
	}
	// The payer changes, so that a key that outgrows one address's share is not lost to the others.
	if !k.moveTo(h.memoryOf(caller).values, caller.Address()) && k.held == 0 {
		return nil, nil, errTooManyValues
	}
	if k.next == nil {
		k.next = &reading{done: make(chan struct{})}
	}
	k.askers++
	h.keys[name], h.asked[k] = k, struct{}{}
	return k, k.next, nil
}

// await starts a round, unless one is due, and waits for a read.
func (h *followHub) await(read *reading) error {
	h.wakeReader()
	select {
	case <-read.done:
		return read.err
	case <-h.stopped:
		return busy(errGoingAway.Error())
	}
}

func (h *followHub) wakeReader() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

func (h *followHub) release(k *followedKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	k.askers, k.usedAt = k.askers-1, time.Now()
}

// moveTo makes an address pay for the key, and reports whether it has room.
func (k *followedKey) moveTo(pool *usage.Counter, payer netip.Addr) bool {
	size := max(k.held, keyOverhead+len(k.name))
	if !pool.Acquire(payer, size, 0) {
		return false
	}
	if k.held > 0 {
		k.pool.Release(k.payer, k.held)
	}
	k.pool, k.payer, k.held = pool, payer, size
	return true
}

// hold makes the key's memory that of a history of some size, and reports whether there was room.
func (k *followedKey) hold(historySize int) bool {
	size := keyOverhead + len(k.name) + historySize
	if size > k.held && !k.pool.Acquire(k.payer, size-k.held, k.held) {
		return false
	} else if size < k.held {
		k.pool.Release(k.payer, k.held-size)
	}
	k.held = size
	return true
}

// run reads and publishes until ctx ends.
func (h *followHub) run(ctx context.Context) {
	ticker := time.NewTicker(h.gateway.limits.FollowInterval)
	defer ticker.Stop()
	var sweptAt time.Time
	for {
		tick := false
		select {
		case <-ticker.C:
			tick = true
		case <-h.wake:
		case <-ctx.Done():
			return
		}
		// A panic is logged, and the next round starts afresh.
		_ = h.gateway.recoverPanic(func() error {
			h.read(ctx, tick)
			if now := time.Now(); tick && now.Sub(sweptAt) >= sweepInterval {
				sweptAt = now
				h.sweep(ctx)
			} else if tick {
				h.publish(ctx)
			}
			return nil
		})
		time.Sleep(roundGap)
	}
}

// read is one round.
func (h *followHub) read(ctx context.Context, tick bool) {
	names, reads := h.due(tick)
	defer func() {
		for _, read := range reads { // left by a panic
			read.err = errReadFailed
			close(read.done)
		}
	}()
	began := time.Now()
	store.EachValue(ctx, h.store, names, func(name string, value wire.Value, err error) {
		if ctx.Err() != nil {
			return
		}
		err = h.advance(name, value, err, began)
		if read := reads[name]; read != nil {
			delete(reads, name)
			read.err = err
			close(read.done)
		}
		began = time.Now()
	})
}

// due returns the keys to read now, those that Follows wait for first.
func (h *followHub) due(tick bool) (names []string, reads map[string]*reading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, reads := time.Now(), map[string]*reading{}
	for k := range h.asked {
		if now.Before(k.restsUntil) {
			h.wakeReader()
			continue
		}
		names, reads[k.name], k.next = append(names, k.name), k.next, nil
		delete(h.asked, k)
	}
	if !tick {
		return names, reads
	}
	h.ticks++
	for _, name := range h.feed.Changed() {
		if now.Before(h.keys[name].restsUntil) {
			h.feed.Add(name)
		} else if reads[name] == nil {
			names = append(names, name)
		}
	}
	return names, reads
}

// advance takes the outcome of a read that began at some time, and returns why the key has no new history.
func (h *followHub) advance(name string, value wire.Value, err error, began time.Time) error {
	h.mu.Lock()
	k := h.keys[name]
	next := k.history
	h.mu.Unlock()
	if err == nil {
		next, err = next.next(value)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if took := time.Since(began); took > slowRead {
		k.restsUntil = time.Now().Add(min(restFactor*took, maxRest))
	}
	if err == nil && !k.hold(next.memorySize()) {
		err = errTooManyValues
		h.endAll(k, errTooManyValues)
	}
	if err != nil {
		h.fail(k, h.gateway.publicError(err))
	} else if next != k.history {
		k.history, h.behind[k] = next, struct{}{}
	}
	return err
}

// fail ends a key's followers, unless the next tick may do better. It needs h.mu.
func (h *followHub) fail(k *followedKey, reason *fault.Error) {
	if !reason.Transient() {
		h.endAll(k, reason)
	} else if len(k.followers) > 0 {
		h.feed.Add(k.name)
	}
}

// dropUnused forgets the keys that nobody has used since some time.
func (h *followHub) dropUnused(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, k := range h.keys {
		if k.askers == 0 && len(k.followers) == 0 && !k.usedAt.After(since) {
			k.pool.Release(k.payer, k.held)
			delete(h.keys, name)
			delete(h.asked, k)
			delete(h.behind, k)
		}
	}
}
