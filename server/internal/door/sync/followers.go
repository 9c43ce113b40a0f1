package sync

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// sweepInterval is how often every follower's rights are checked, whether or not its key has changed.
const sweepInterval = time.Second

var (
	errTooManyUpdates = busy("your address has been sent too many bytes of followed values")
	errTooManySending = busy("too many followed values are on their way, in all or to your address")
)

// follower is a socket's following of a key. Nothing is queued for it while its socket is backed up: it
// keeps its version, and later gets what it lacks then.
type follower struct {
	socket  *socket
	request uint64
	key     *followedKey
	// version is the last that the client was sent.
	version uint64
	// turn spreads a key's followers over the ticks.
	turn uint64
}

// isDue reports whether this tick may update a follower. The followers of a crowded key take turns,
// because a write to each socket at every tick would take the processor from the writers. It needs h.mu.
func (h *followHub) isDue(f *follower) bool {
	turns := 1 + (len(f.key.followers)-1)/h.gateway.limits.FollowersPerTick
	return (h.ticks+f.turn)%uint64(turns) == 0
}

// following returns a socket's live follower for a request, if any, and how many it has.
func (h *followHub) following(s *socket, request uint64) (f *follower, count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return s.followers[request], len(s.followers)
}

// answerSocket queues the answer to a Follow whose read is done, and starts its follower if it is new.
// It reports false if the socket's queue must be written out first.
func (h *followHub) answerSocket(s *socket, q *question) (done bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := q.again
	if f == nil {
		f = &follower{socket: s, request: q.Request, key: q.key, version: q.key.history.versionOf(q.Have)}
		if !h.gateway.hub.watches.Acquire(s.caller.Address(), 1, 0) {
			return true, errTooManyWatches
		}
	} else if s.followers[q.Request] != f {
		return true, nil // it has just been sent its Error
	}
	done, err = h.update(f, true)
	switch {
	case q.again != nil:
	case done && err == nil:
		h.add(f)
	default:
		h.gateway.hub.watches.Release(s.caller.Address(), 1)
	}
	return done, err
}

// answerPost adds the answer to a Follow whose read is done.
func (h *followHub) answerPost(r *reply, s *session, q *question) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	deltas, size := q.key.history.since(q.key.history.versionOf(q.Have))
	if len(r.message)+size > maxPostedUpdates {
		return busy("the answer has no room for this value: ask again")
	}
	if size > freeUpdateBytes {
		if r.sending.Counter == nil {
			r.sending.Counter, r.sending.Address = h.memoryOf(s.caller).sending, s.caller.Address()
		}
		if !r.sending.Grow(size) {
			return errTooManySending
		}
	}
	if !h.bandwidth.spend(s.caller.Address(), size, time.Now()) {
		return errTooManyUpdates
	}
	r.extend(func(message []byte) []byte { return appendUpdates(message, q.Request, deltas, true) })
	return nil
}

// update queues what a follower lacks, or says why not. Done is false if the socket is backed up. It needs h.mu.
func (h *followHub) update(f *follower, answer bool) (done bool, err error) {
	s, latest := f.socket, f.key.history
	if s.isBackedUp() {
		return false, nil
	}
	deltas, size := latest.since(f.version)
	sending, address, held := h.memoryOf(s.caller).sending, s.caller.Address(), 0
	if size > freeUpdateBytes {
		if held = size; !sending.Acquire(address, held, 0) {
			return true, errTooManySending
		}
	}
	if !h.bandwidth.spend(address, size, time.Now()) {
		sending.Release(address, held)
		return true, errTooManyUpdates
	}
	s.enqueueUpdates(f.request, deltas, answer, size, held)
	f.version = latest.version
	return true, nil
}

// add needs h.mu.
func (h *followHub) add(f *follower) {
	k, s := f.key, f.socket
	if len(k.followers) == 0 {
		k.followers = map[*follower]struct{}{}
		h.feed.Add(k.name)
	}
	if s.followers == nil {
		s.followers = map[uint64]*follower{}
	}
	f.turn = k.joined
	k.joined++
	k.followers[f], s.followers[f.request] = struct{}{}, f
}

// remove reports whether the request was a live follower's.
func (h *followHub) remove(s *socket, request uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := s.followers[request]
	if f != nil {
		h.forget(f)
	}
	return f != nil
}

func (h *followHub) removeAll(s *socket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range s.followers {
		h.forget(f)
	}
}

// forget needs h.mu.
func (h *followHub) forget(f *follower) {
	k := f.key
	delete(f.socket.followers, f.request)
	delete(k.followers, f)
	if len(k.followers) == 0 {
		k.followers, k.usedAt = nil, time.Now()
		h.feed.Remove(k.name)
	}
	h.gateway.hub.watches.Release(f.socket.caller.Address(), 1)
}

// end needs h.mu.
func (h *followHub) end(f *follower, reason *fault.Error) {
	h.forget(f)
	f.socket.push(h.gateway.refusal(f.request, reason))
}

// endAll needs h.mu.
func (h *followHub) endAll(k *followedKey, reason *fault.Error) {
	for f := range k.followers {
		h.end(f, reason)
	}
}

// publish brings the followers that are behind, and whose turn it is, up to date.
func (h *followHub) publish(ctx context.Context) {
	var outdated []*follower
	h.mu.Lock()
	for k := range h.behind {
		waiting := false
		for f := range k.followers {
			switch {
			case f.version == k.history.version:
			case h.isDue(f):
				outdated = append(outdated, f)
			default:
				waiting = true
			}
		}
		if !waiting {
			delete(h.behind, k)
		}
	}
	h.mu.Unlock()
	h.notifyEach(ctx, outdated)
}

// sweep is publish for all followers, so that one whose key is quiet also loses it with the right to it.
func (h *followHub) sweep(ctx context.Context) {
	h.dropUnused(time.Now().Add(-keepUnfollowed))
	var all []*follower
	h.mu.Lock()
	for _, k := range h.keys {
		all = slices.AppendSeq(all, maps.Keys(k.followers))
	}
	clear(h.behind)
	h.mu.Unlock()
	h.notifyEach(ctx, all)
}

func (h *followHub) notifyEach(ctx context.Context, followers []*follower) {
	for _, f := range followers {
		refusal := h.gateway.gate.MayFollow(ctx, f.socket.caller, f.key.name)
		if ctx.Err() != nil {
			return
		}
		h.notify(f, refusal)
	}
}

func (h *followHub) notify(f *follower, refusal error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.socket.followers[f.request] != f {
		return
	}
	if refusal != nil {
		if named := h.gateway.publicError(refusal); !named.Transient() || named.Code == wire.CodeCredentialsExpired {
			h.end(f, named)
			return
		}
	} else if f.version != f.key.history.version && h.isDue(f) {
		// A follower that meets a limit only waits.
		_, _ = h.update(f, false)
	}
	if f.version != f.key.history.version {
		h.behind[f.key] = struct{}{}
	}
}
