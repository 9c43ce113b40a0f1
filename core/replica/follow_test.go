package replica

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

func bitsValue(ids ...uint32) wire.Value { return wire.Value{Bits: bitmap.Of(ids...)} }

func counterValue(amount int64) wire.Value { return wire.Value{IsCounter: true, Amount: amount} }

func listed(bits *bitmap.Bitmap) string { return fmt.Sprint(slices.Collect(bits.All())) }

func shown(f *Follower) string { return listed(bitsOf(f.View())) }

// follow starts a following, and answers it with a value.
func (h *host) follow(key string, value wire.Value) *Follower {
	h.t.Helper()
	f, err := h.Follow(key)
	h.must(err)
	h.expect("follow")
	h.answerFollow(f, value)
	f.Changes()
	h.Events()
	return f
}

func (h *host) answerFollow(f *Follower, value wire.Value) {
	h.hear(wire.Update{Request: f.Request(), Answer: true, Change: wire.AppendChange(nil, f.server, value)})
}

func (h *host) push(f *Follower, value wire.Value) {
	h.hear(wire.Update{Request: f.Request(), Change: wire.AppendChange(nil, f.server, value)})
}

func TestAnAckedWriteStaysUntilAnAnswerHoldsIt(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("b", bitsValue(1, 2))
	h.must(errors.Join(h.bitmap("b").Set(5), h.bitmap("b").Clear(1)))
	equal(t, "at once", shown(f), "[2 5]")
	equal(t, "events", len(h.take(Changed)), 1)
	set, cleared, _ := f.Changes()
	equal(t, "changes", listed(set)+listed(cleared), "[5][1]")

	h.Seal(h.now)
	h.expect("m1/0")
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	h.push(f, bitsValue(1, 2, 3))
	equal(t, "after an update from before the write", shown(f), "[2 3 5]")

	h.expect("follow")
	equal(t, "asked again without the key", h.frames[0].(wire.Follow), wire.Follow{Request: f.Request()})
	h.answerFollow(f, bitsValue(2, 3))
	equal(t, "after someone undid it", shown(f), "[2 3]")
	h.expect("")
}

func TestAnAckThatOvertakesAnEarlierOneUndoesNoBit(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("b", bitsValue())
	h.must(h.bitmap("b").Set(5))
	h.Seal(h.now)
	h.must(h.bitmap("b").Clear(5))
	h.Seal(h.now)
	h.run()
	// The server has both from a beacon, and is too busy to say so of the first.
	h.hear(wire.Retry{Writer: me, Sequence: 1, Code: wire.CodeBusy}, wire.Ack{Writer: me, Sequence: 2})
	h.push(f, bitsValue(9))
	equal(t, "the view", shown(f), "[9]")
	equal(t, "records dropped", len(h.take(Settled)), 0)
	h.sleep()
	h.expect("m1/0 m2/0")
}

func TestAnOwnIncrementNeverCountsTwice(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("n", counterValue(10))
	h.sealIncrements(1)
	h.expect("m1/0")
	h.push(f, counterValue(11))
	equal(t, "with the update before the ack", f.View().Amount, 11)
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	equal(t, "after the ack", f.View().Amount, 11)
	h.expect("follow")
	h.answerFollow(f, counterValue(31))
	equal(t, "after the answer", f.View().Amount, 31)
	h.push(f, counterValue(40))
	equal(t, "after another's increment", f.View().Amount, 40)
}

func TestARefusedWriteIsTakenBack(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("b", wire.Value{})
	h.must(h.bitmap("b").Set(5))
	h.Seal(h.now)
	h.expect("m1/0")
	f.Changes()
	h.hear(wire.Ack{Writer: me, Sequence: 1, Refusals: []wire.Refusal{{Entry: 0, Code: wire.CodeForbidden}}})
	_, cleared, changed := f.Changes()
	if !changed || listed(cleared) != "[5]" || !f.View().IsMissing() {
		t.Errorf("changed %v, cleared %s, view %+v", changed, listed(cleared), f.View())
	}
}

func TestDeletesAndChangesOfTypeReachTheView(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("k", bitsValue(7))
	h.push(f, counterValue(3))
	_, cleared, _ := f.Changes()
	equal(t, "cleared", listed(cleared), "[7]")
	equal(t, "count", f.View().Count(), 3)
	h.push(f, wire.Value{})
	if _, _, changed := f.Changes(); !changed || !f.View().IsMissing() {
		t.Errorf("changed %v, view %+v", changed, f.View())
	}
}

func TestAReloadShowsTheStoredValueAndAsksOnlyForWhatChanged(t *testing.T) {
	h := onlineHost(t, Config{Persist: true})
	f := h.follow("b", bitsValue(1))
	h.must(h.bitmap("b").Set(2))
	h.Seal(h.now)
	h.expect("m1/0")
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	h.Events()
	h.must(h.bitmap("b").Set(3))
	h.Seal(h.now)
	unacked := h.take(Sealed)[0].Record

	next := newHost(t, Config{Writer: wire.Writer{'n'}})
	again, err := next.Follow("b")
	next.must(errors.Join(err, again.Restore(f.Record()), errors.Join(next.Adopt(next.now, unacked)...)))
	equal(t, "offline", shown(again), "[1 2 3]")
	next.connect("m2/1 follow")
	equal(t, "digest", next.frames[2].(wire.Follow).Have, bitsValue(1, 2).Digest())
}

func TestAnUpdateThatDoesNotFitFetchesTheValueAnew(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("k", counterValue(1))
	h.hear(wire.Update{Request: f.Request(), Change: wire.AppendChange(nil, bitsValue(1, 2, 3), bitsValue(1, 2, 3, 4))})
	h.expect("hangup")
	h.sleep()
	h.connect("follow")
	equal(t, "frame", h.frames[1].(wire.Follow), wire.Follow{Request: f.Request(), Key: "k"})
}

func TestAnOldServerFailsTheFollowingAndNothingElse(t *testing.T) {
	h := onlineHost(t, Config{})
	_, err := h.Follow("b")
	h.must(err)
	h.sealIncrements(1)
	h.expect("m1/0 follow")
	h.hear(wire.Error{Code: wire.CodeUnsupported, Message: "unknown frame"})
	equal(t, "code", h.take(RequestFailed)[0].Code, wire.CodeUnsupported)
	h.expect("hangup")
	h.sleep()
	h.connect("m1/0")
}

func TestAnOldServerDoesNotFailAClientThatHasStoppedFollowing(t *testing.T) {
	h := onlineHost(t, Config{})
	f, err := h.Follow("b")
	h.must(err)
	h.expect("follow")
	h.Cancel(f.Request())
	h.hear(wire.Error{Code: wire.CodeUnsupported, Message: "unknown frame"})
	equal(t, "failures", len(h.take(Failed)), 0)
}

func TestAFollowerThatIsPutOffSaysSoOnceAndKeepsItsWrites(t *testing.T) {
	h := onlineHost(t, Config{})
	f, deferred := h.follow("b", bitsValue(9)), 0
	for id := range uint32(5) {
		h.must(h.bitmap("b").Set(id))
		h.Seal(h.now)
		h.run()
		h.hear(wire.Ack{Writer: me, Sequence: uint64(id) + 1})
		h.run()
		h.hear(wire.Error{Request: f.Request(), Code: wire.CodeBusy, Transient: true})
		deferred += len(h.take(Deferred))
	}
	equal(t, "reports", deferred, 1)
	equal(t, "acked changes kept apart", len(f.acked), 0)
	f.outdate()
	equal(t, "the view", shown(f), "[0 1 2 3 4 9]")
	equal(t, "the value to go on from", f.frame(false).Have, bitsValue(0, 1, 2, 3, 4, 9).Digest())
}

func TestAStoredValueThatComesLateKeepsAnAckedWrite(t *testing.T) {
	h := onlineHost(t, Config{})
	f, err := h.Follow("b")
	h.must(errors.Join(err, h.bitmap("b").Set(1)))
	h.Seal(h.now)
	h.run()
	h.hear(wire.Ack{Writer: me, Sequence: 1}, wire.Error{Request: f.Request(), Code: wire.CodeBusy, Transient: true})
	h.must(f.Restore(encodeValue(bitsValue(9))))
	equal(t, "the view", shown(f), "[1 9]")
}

func TestFollowingHasALimitAndCancelFreesAPlace(t *testing.T) {
	h := onlineHost(t, Config{})
	first := h.follow("first", wire.Value{})
	for i := range wire.MaxFollows - 1 {
		h.follow(fmt.Sprint(i), wire.Value{})
	}
	_, err := h.Follow("more")
	equal(t, "past the limit", err, ErrTooManyRequests)
	h.Cancel(first.Request())
	_, err = h.Follow("more")
	h.must(err)
	h.expect("unwatch follow")
}

func TestAClaimGoesAfterEarlierChangesInABatchOfItsOwn(t *testing.T) {
	h := onlineHost(t, Config{})
	f := h.follow("b", bitsValue(4))
	h.must(h.bitmap("b").Clear(4))
	sequence, err := h.bitmap("b").Claim(h.now, 4)
	h.must(err)
	equal(t, "view", shown(f), "[4]")
	h.expect("m1/0 m2/0")
	equal(t, "kind", h.entries()[1].Kind, wire.Claim)
	h.hear(wire.Ack{Writer: me, Sequence: 1}, wire.Ack{Writer: me, Sequence: 2, Firsts: []int{0}})
	equal(t, "the winner", h.take(First)[0].Sequence, sequence)
}

func TestALocalValueIsRestoredAndNotSent(t *testing.T) {
	h, next := onlineHost(t, Config{}), onlineHost(t, Config{})
	h.must(errors.Join(h.bitmap("b").Set(9), h.hll("h").AddString("x")))
	next.must(errors.Join(next.RestoreLocal("b", h.bitmap("b").Record()), next.RestoreLocal("h", h.hll("h").Record())))
	if !next.bitmap("b").Local().Get(9) || next.hll("h").Local().Count() != 1 || next.Unsealed() != 0 {
		t.Error("the values differ, or are to be sent")
	}
	record := h.bitmap("b").Record()
	record[3]++
	equal(t, "a damaged record", next.RestoreLocal("b", record), ErrCorruptRecord)
	record[0]++
	equal(t, "a later version", next.RestoreLocal("b", record), ErrNewerRecord)
}

func FuzzValueRecord(f *testing.F) {
	for _, value := range []wire.Value{{}, bitsValue(1, 1<<20), counterValue(-5)} {
		f.Add(encodeValue(value))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		value, err := decodeValue(record)
		if err != nil {
			return
		}
		again, err := decodeValue(encodeValue(value))
		if err != nil || !bytes.Equal(encodeValue(again), encodeValue(value)) {
			t.Errorf("%x does not read back: %v", record, err)
		}
	})
}
