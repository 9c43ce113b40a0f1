package replica

import (
	"errors"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

var ownKey = wire.OwnKey("app", "check-in")

func (h *host) checkIn(done bool) uint64 {
	h.t.Helper()
	sequence, err := h.CheckIn(h.now, ownKey, done)
	h.must(err)
	return sequence
}

func TestCheckInsAreNeverMerged(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	own := h.bitmap(ownKey)
	h.must(h.Increment("n", 1))
	equal(t, "sequence, after the earlier change", h.checkIn(true), 2)
	equal(t, "the local bit", own.Local().Get(0), true)
	h.checkIn(false)
	equal(t, "the local bit after an undo", own.Local().Get(0), false)
	h.checkIn(true)
	h.expect("m1/0 m2/0 m3/0 m4/0")
	for i, kind := range []wire.Kind{wire.SetBits, wire.ClearBits, wire.SetBits} {
		entry := h.entries()[i+1]
		equal(t, "kind", entry.Kind, kind)
		equal(t, "bit 0 alone", entry.Bits.Get(0) && entry.Bits.Count() == 1, true)
	}
}

func TestFirstIsReportedOnceToWhoeverHoldsTheBatch(t *testing.T) {
	t.Parallel()
	h := newHost(t, Config{Persist: true})
	sequence := h.checkIn(true)
	heir := newHost(t, Config{Writer: wire.Writer{'h'}})
	heir.now += 86_400_000
	heir.must(heir.Adopt(heir.now, h.take(Sealed)[0].Record)[0])
	heir.connect("m1/0")
	equal(t, "age", heir.frames[1].(wire.Batch).AgeMillis, 86_400_000)
	equal(t, "the adopted bit", heir.bitmap(ownKey).Local().Get(0), true)

	ack := wire.Ack{Writer: me, Sequence: sequence, Firsts: []int{0, 7}}
	heir.hear(ack, ack)
	firsts := heir.take(First)
	equal(t, "firsts", len(firsts), 1)
	equal(t, "whose", firsts[0].Writer == me && firsts[0].Sequence == sequence && firsts[0].Key == ownKey, true)
}

func TestRefusedCheckInNamesItsBatch(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{MaxBatches: 1})
	sequence := h.checkIn(false)
	_, err := h.CheckIn(h.now, ownKey, true)
	equal(t, "with no room", errors.Is(err, ErrBacklogFull), true)
	h.expect("m1/0")
	h.hear(wire.Ack{Writer: me, Sequence: sequence, Refusals: []wire.Refusal{{Code: wire.CodeForbidden}}})
	equal(t, "sequence", h.take(Refused)[0].Sequence, sequence)
}

func TestNewTokenReconnectsUnlessPaused(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{Token: "old"})
	h.checkIn(true)
	h.expect("m1/0")
	h.SetToken("new")
	h.expect("hangup dial")
	h.Opened(h.now)
	h.expect("hello m1/0")
	equal(t, "token", h.frames[0].(wire.Hello).Token, "new")
	equal(t, "offline events", len(h.take(Offline)), 0)

	h.Pause()
	h.SetToken("newer")
	h.expect("hangup")
}
