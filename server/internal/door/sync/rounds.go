package sync

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// roundGap is the least time between rounds of reads, in which Follows gather to share the next.
	roundGap = 10 * time.Millisecond
	// A key is slow if its last two reads took longer than quickRead. A round reads all quick keys, and
	// then others for about roundBudget, so that they hold up a quick key's followers by that and one read.
	quickRead   = time.Millisecond
	roundBudget = 40 * time.Millisecond
	// After a round, all slow keys rest for restFactor times as long as they took, up to maxRest. That bounds
	// what keeping them up to date costs the processor and the engine, however many there are.
	restFactor = 3
	maxRest    = time.Second
)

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
	quick, slow, unread := h.due(tick)
	keys := slices.Concat(quick, slow, unread)
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	done, returned := 0, false
	defer func() {
		if !returned { // left by a panic
			for _, k := range keys[done:] {
				h.finishRead(k, errReadFailed)
			}
		}
	}()
	var onSlow, onUnread time.Duration
	store.EachValue(ctx, h.store, names, func(value wire.Value, err error, began time.Time) bool {
		if ctx.Err() != nil {
			return false
		}
		h.finishRead(keys[done], h.advance(keys[done], value, err, began))
		if done >= len(quick)+len(slow) {
			onUnread += time.Since(began)
		} else if done >= len(quick) {
			onSlow += time.Since(began)
		}
		done++
		return onSlow+onUnread < roundBudget
	})
	returned = true

	h.mu.Lock()
	defer h.mu.Unlock()
	if onSlow > 0 {
		h.slowRestUntil = time.Now().Add(min(restFactor*onSlow, maxRest))
	}
	if len(h.pending) > 0 {
		h.wakeReader()
	}
}

// cost is 0 for a key that has not been read. A slow read may be the machine's fault, so it counts for
// little until a second agrees, and never for more than the largest value takes.
func (k *followedKey) cost() time.Duration {
	return min(k.took[0], cmp.Or(k.took[1], 2*quickRead), 100*time.Millisecond)
}

// due returns the keys that a round may read, each kind in the order of its turns.
func (h *followHub) due(tick bool) (quick, slow, unread []*followedKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if tick {
		h.ticks++
		for _, name := range h.feed.Changed() {
			h.pending[h.keys[name]] = struct{}{}
		}
	}
	resting := time.Now().Before(h.slowRestUntil)
	for k := range h.pending {
		switch cost := k.cost(); {
		case cost == 0:
			unread = append(unread, k)
		case cost <= quickRead:
			quick = append(quick, k)
		case resting:
			continue
		default:
			slow = append(slow, k)
		}
		if k.current == nil {
			k.current, k.next = k.next, nil
		}
	}
	// Each slow key gets the same share of time, so a cheaper one is read more often.
	turn := func(k *followedKey) time.Time {
		return k.readAt.Add(k.cost() * time.Duration((1+restFactor)*len(slow)))
	}
	slices.SortFunc(slow, func(a, b *followedKey) int { return turn(a).Compare(turn(b)) })
	sortByTurnsOfPayers(unread)
	return quick, slow, unread
}

// sortByTurnsOfPayers puts each address's first key before any address's second, and so on.
func sortByTurnsOfPayers(keys []*followedKey) {
	counts, turns := map[netip.Addr]int{}, map[*followedKey]int{}
	for _, k := range keys {
		turns[k] = counts[k.payer]
		counts[k.payer]++
	}
	slices.SortFunc(keys, func(a, b *followedKey) int { return turns[a] - turns[b] })
}

// finishRead tells a key's followers, and the Follows that wait for its read, how that went.
func (h *followHub) finishRead(k *followedKey, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		h.fail(k, h.gateway.publicError(err))
	}
	if k.current != nil {
		k.current.err = err
		close(k.current.done)
		k.current = nil
	}
	if k.next == nil {
		delete(h.pending, k)
	}
}

// advance takes the outcome of a read that began at some time, and returns why the key has no new history.
func (h *followHub) advance(k *followedKey, value wire.Value, err error, began time.Time) error {
	next := k.history // which only this goroutine changes
	if err == nil {
		next, err = next.next(value)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	// An outage says nothing of the key.
	if err == nil || !fault.Of(err).Transient() {
		k.readAt = time.Now()
		k.took = [2]time.Duration{max(k.readAt.Sub(began), 1), k.took[0]}
	}
	if err == nil && !h.makeRoom(k, next.memorySize()) {
		err = errTooManyValues
		h.endAll(k, errTooManyValues)
	}
	if err == nil && next != k.history {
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
