package sync

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// pollChunk is how many keys go into one call of the store.
const pollChunk = 512

var errTooManyWatches = busy("the server has too many watches and followers, in all or from your address")

// hub serves all watches. A few times a second it counts the keys that the store's feed names, so it sees
// every door's writes, other servers' and expiry alike.
type hub struct {
	gateway *Gateway
	watches *usage.Counter

	mu      sync.Mutex
	keys    map[string]map[*watch]struct{}
	figures map[string]struct{}
	// feed follows the keys that are not figures.
	feed  store.Feed
	round uint64
}

type watch struct {
	socket  *socket
	request uint64
	key     string
	// count is what the client was last told.
	count int64
	// round is the poll that had begun when the watch did, and so may have an older count.
	round uint64
}

func newHub(gateway *Gateway) *hub {
	return &hub{
		gateway: gateway, watches: usage.New(gateway.limits.Watches),
		keys: map[string]map[*watch]struct{}{}, figures: map[string]struct{}{}, feed: gateway.store.NewFeed(),
	}
}

func (h *hub) add(s *socket, request uint64, key string, count int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(s.watches) >= wire.MaxWatches {
		return fault.New(wire.CodeTooLarge, "a connection may have at most %d watches", wire.MaxWatches)
	}
	if h.keys[key] == nil && len(h.keys) >= h.gateway.limits.WatchedKeys || !h.watches.Acquire(s.caller.Address(), 1, 0) {
		return errTooManyWatches
	}
	if h.keys[key] == nil {
		h.keys[key] = map[*watch]struct{}{}
	}
	if s.watches == nil {
		s.watches = map[uint64]*watch{}
	}
	w := &watch{socket: s, request: request, key: key, count: count, round: h.round}
	h.keys[key][w], s.watches[request] = struct{}{}, w
	h.follow(key)
	// Under the lock, the first count is queued ahead of any that a poll finds.
	s.enqueue(wire.Count{Request: request, Value: count})
	return nil
}

// follow has a key counted in the next round. It needs h.mu.
func (h *hub) follow(key string) {
	if isFigure(key) {
		h.figures[key] = struct{}{}
	} else {
		h.feed.Add(key)
	}
}

func (h *hub) retry(keys []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range keys {
		if h.keys[key] != nil {
			h.follow(key)
		}
	}
}

func (h *hub) remove(s *socket, request uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := s.watches[request]; w != nil {
		h.forget(w)
	}
}

func (h *hub) removeAll(s *socket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range s.watches {
		h.forget(w)
	}
}

// forget needs h.mu.
func (h *hub) forget(w *watch) {
	delete(w.socket.watches, w.request)
	delete(h.keys[w.key], w)
	if len(h.keys[w.key]) == 0 {
		delete(h.keys, w.key)
		delete(h.figures, w.key)
		h.feed.Remove(w.key)
	}
	h.watches.Release(w.socket.caller.Address(), 1)
}

func (h *hub) poll(ctx context.Context) {
	h.mu.Lock()
	h.round++
	keys, figures := h.feed.Changed(), slices.Collect(maps.Keys(h.figures))
	h.mu.Unlock()
	for chunk := range slices.Chunk(keys, pollChunk) {
		infos, err := h.gateway.store.Stat(ctx, chunk...)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			h.gateway.logFailure(err)
			h.retry(chunk)
			continue
		}
		for i, info := range infos {
			h.publish(ctx, chunk[i], info.Count)
		}
	}
	reader := h.gateway.figures.NewReader()
	for _, key := range figures {
		count, err := reader.Read(ctx, key)
		if ctx.Err() != nil {
			return
		}
		h.gateway.logIfStorageFailed(err)
		if err == nil {
			h.publish(ctx, key, count)
		}
	}
}

func (h *hub) publish(ctx context.Context, key string, count int64) {
	for _, w := range h.outdated(key, count) {
		// The site's settings may have changed since the watch began.
		h.notify(w, count, h.gateway.mayStillCount(ctx, w.socket.caller, key))
	}
}

// outdated returns the watches whose clients know another count.
func (h *hub) outdated(key string, count int64) (watches []*watch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.keys[key] {
		if w.count != count && w.round != h.round {
			watches = append(watches, w)
		}
	}
	return watches
}

func (h *hub) notify(w *watch, count int64, refusal error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.socket.watches[w.request] != w {
		return
	}
	if refusal == nil {
		w.count = count
		w.socket.push(wire.Count{Request: w.request, Value: count})
	} else if named := h.gateway.publicError(refusal); !named.Transient() {
		h.forget(w)
		w.socket.push(w.socket.gateway.refusal(w.request, named))
	} else {
		h.follow(w.key)
	}
}
