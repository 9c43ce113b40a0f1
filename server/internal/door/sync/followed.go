package sync

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/store"
)

const (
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
	// pending are the keys to be read, and behind those with a follower who may lack a version.
	pending, behind map[*followedKey]struct{}
	bandwidth       bandwidth
	ticks           uint64
	// slowRestUntil is when slow keys may next be read.
	slowRestUntil time.Time
}

// followMemory counts the bytes of the values that are kept, and of those on their way to clients.
type followMemory struct{ values, sending *usage.Counter }

type followedKey struct {
	name      string
	history   *history
	followers map[*follower]struct{}
	// joined counts the followers that it has ever had.
	joined uint64
	// Follows wait for next, until a round takes it as current. askers counts those yet to be answered.
	current, next *reading
	askers        int
	// usedAt is when an asker or a follower last left.
	usedAt, readAt time.Time
	// took is how long the last two reads took, the latest first, or 0.
	took [2]time.Duration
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
		keys: map[string]*followedKey{}, feed: keys.NewFeed(), pending: map[*followedKey]struct{}{}, behind: map[*followedKey]struct{}{},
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
	h.keys[name], h.pending[k] = k, struct{}{}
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

// makeRoom is hold at the expense of any follower that has room, so that the payer's limit is not everyone's.
func (h *followHub) makeRoom(k *followedKey, historySize int) bool {
	if k.hold(historySize) {
		return true
	}
	for f := range k.followers {
		if caller := f.socket.caller; k.moveTo(h.memoryOf(caller).values, caller.Address()) && k.hold(historySize) {
			return true
		}
	}
	return false
}

// dropUnused forgets the keys that nobody has used since some time.
func (h *followHub) dropUnused(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, k := range h.keys {
		if k.askers == 0 && len(k.followers) == 0 && !k.usedAt.After(since) {
			k.pool.Release(k.payer, k.held)
			delete(h.keys, name)
			delete(h.pending, k)
			delete(h.behind, k)
		}
	}
}
