package sync

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
)

func TestSlowKeysRestTogetherAndNeverHoldBackOthers(t *testing.T) {
	t.Parallel()
	h := &followHub{pending: map[*followedKey]struct{}{}}
	add := func(age time.Duration, payer string, took ...time.Duration) *followedKey {
		k := &followedKey{readAt: time.Now().Add(-age), payer: netip.MustParseAddr(payer)}
		copy(k.took[:], took)
		h.pending[k] = struct{}{}
		return k
	}
	for range 64 {
		add(10*time.Second, "192.0.2.1", 100*time.Millisecond, 100*time.Millisecond)
		add(0, "192.0.2.1")
	}
	stalledOnce := add(0, "192.0.2.2", time.Second, time.Microsecond)
	cheaper, newcomer := add(0, "192.0.2.2", 5*time.Millisecond, 5*time.Millisecond), add(0, "192.0.2.2")
	stalledAtFirst := add(0, "192.0.2.2", 2*time.Second)

	quick, slow, unread := h.due(false)
	if !slices.Equal(quick, []*followedKey{stalledOnce}) || slow[0] != stalledAtFirst || slow[1] != cheaper || !slices.Contains(unread[:2], newcomer) {
		t.Errorf("%d keys are quick, the cheaper key is at %d and the newcomer at %d", len(quick), slices.Index(slow, cheaper), slices.Index(unread, newcomer))
	}
	h.slowRestUntil = time.Now().Add(time.Hour)
	if quick, slow, unread = h.due(false); len(quick) != 1 || len(slow) != 0 || len(unread) != 65 {
		t.Errorf("while slow keys rest, %d quick, %d slow and %d unread ones are due", len(quick), len(slow), len(unread))
	}
}

func TestAKeyThatOutgrowsItsPayersShareMovesToAnotherFollower(t *testing.T) {
	t.Parallel()
	f := start(t, func(l *Limits) { l.FollowedBytes.PerAddress = 10 << 10 }, nil)
	var conns []*websocket.Conn
	// The page asks last, and so pays.
	for _, hello := range []wire.Hello{adminHi, pageHi} {
		conn := f.dial(hello)
		f.expectWelcome(conn)
		f.must(conn.WriteMessage(websocket.BinaryMessage, message(wire.Follow{Request: 1, Key: "demo:bits:a"})))
		f.last(conn)
		conns = append(conns, conn)
	}
	f.scramble("demo:bits:a", 1)
	for i, conn := range conns {
		if frame, failed := f.last(conn).(wire.Error); failed {
			t.Errorf("follower %d got %+v", i, frame)
		}
	}
}
