package replica

import (
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

func TestTheWindowMovesWithTheLowestUnackedBatch(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.sealIncrements(wire.Window + 2)
	h.run()
	equal(t, "batches sent", len(h.frames), wire.Window)
	h.hear(wire.Ack{Writer: me, Sequence: 2})
	h.expect("")
	h.hear(wire.Ack{Writer: me, Sequence: 1}, wire.Ack{Writer: me, Sequence: 1})
	h.expect("m65/2 m66/2")
	equal(t, "settled", len(h.take(Settled)), 2)
}

func TestARefusalNamesItsKey(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.must(h.Increment("first", 1))
	ticket := h.sealIncrements(1)
	h.expect("m1/0")
	h.hear(wire.Ack{Writer: me, Sequence: 1, Refusals: []wire.Refusal{{Entry: 1, Code: wire.CodeWrongType}, {Entry: 9}}})
	refused := h.take(Refused)[0]
	if refused.Key != "n" || refused.Code != wire.CodeWrongType || refused.Ticket != ticket || !h.Acked(ticket) {
		t.Fatalf("%+v", refused)
	}
}

func TestRetryWaitsAndOutOfOrderResendsEarlierBatches(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.sealIncrements(3)
	h.expect("m1/0 m2/0 m3/0")
	h.hear(wire.Retry{Writer: me, Sequence: 2, AfterMillis: 1000, Code: wire.CodeOutOfOrder})
	h.sleep()
	if h.wait <= 1000 || h.wait > 1000+firstBackoff {
		t.Fatal(h.wait)
	}
	h.expect("m1/0 m2/0")
	equal(t, "age", h.frames[0].(wire.Batch).AgeMillis, uint64(h.clock))
}

func TestSilenceLeadsToPingThenHangupThenResend(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.sleep()
	h.expect("ping")
	h.hear(wire.Pong{})
	h.sleep()
	h.expect("ping")
	h.sealIncrements(1)
	h.expect("m1/0")
	h.sleep()
	equal(t, "timeout", h.wait, answerTimeout)
	h.expect("hangup")
	h.sleep()
	h.connect("m1/0")
}

func TestCountsDoNotHideAMissingAck(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	id, err := h.Watch("k")
	h.must(err)
	h.sealIncrements(1)
	h.expect("m1/0 watch")
	h.now += answerTimeout - 1
	h.hear(wire.Count{Request: id})
	h.sleep()
	h.expect("hangup")
}

func TestBackoffGrowsWithJitter(t *testing.T) {
	t.Parallel()
	firstWaits := map[int64]bool{}
	var longest int64
	for writer := range byte(20) {
		h := newHost(t, Config{Writer: wire.Writer{15: writer + 1}})
		for attempt := range 12 {
			// A server that welcomes and then fails must not clear the backoff.
			h.connect("")
			h.Closed(h.now)
			h.sleep()
			if h.wait > min(int64(firstBackoff)<<attempt, maxBackoff) {
				t.Fatalf("waited %d ms after %d failures", h.wait, attempt+1)
			}
			if longest = max(longest, h.wait); attempt == 0 {
				firstWaits[h.wait] = true
			}
		}
	}
	if len(firstWaits) < 10 || longest < maxBackoff/2 {
		t.Fatalf("first waits %v, longest %d", firstWaits, longest)
	}
}

func TestClientsOfAStoppingServerComeBackSpreadOut(t *testing.T) {
	t.Parallel()
	const clients = 10_000
	perTenth := map[int64]int{}
	for i := range clients {
		h := newHost(t, Config{Writer: wire.Writer{0: 1, 14: byte(i >> 8), 15: byte(i)}})
		h.connect("")
		h.hear(wire.Error{Code: wire.CodeBusy, Transient: true})
		h.expect("hangup")
		if h.sleep(); h.wait > reconnectSpreadMillis+firstBackoff {
			t.Fatalf("waited %d ms", h.wait)
		}
		perTenth[h.wait/100]++
	}
	for tenth, count := range perTenth {
		if count > clients*3/100 {
			t.Errorf("%d clients came back in the 100 ms from %d ms", count, tenth*100)
		}
	}
}

func TestAFinalErrorKeepsBatchesUntilResume(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{Token: "old"})
	h.sealIncrements(1)
	h.expect("m1/0")
	h.hear(wire.Error{Code: wire.CodeUnauthorized})
	equal(t, "code", h.take(Failed)[0].Code, wire.CodeUnauthorized)
	h.now += 1e6
	h.expect("hangup")
	equal(t, "wait", h.wait, -1)
	h.SetToken("new")
	h.Resume()
	h.connect("m1/0")
	equal(t, "token", h.frames[0].(wire.Hello).Token, "new")
}

func TestPauseStillSeals(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{Persist: true})
	h.Pause()
	h.must(h.Increment("n", 1))
	h.expect("hangup")
	h.sleep()
	h.expect("")
	equal(t, "records", len(h.take(Sealed)), 1)
	h.Resume()
	h.connect("m1/0")
}

func TestAClockThatJumpsBackDelaysNothing(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.must(h.Increment("n", 1))
	h.expect("")
	h.now -= 1e12
	h.sleep()
	equal(t, "linger", h.wait, 100)
	h.expect("m1/0")
	equal(t, "age", h.frames[0].(wire.Batch).AgeMillis, 0)
}

func TestAQueryIncludesEarlierBatches(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.must(h.Increment("n", 1))
	id, err := h.Query(h.now, "n")
	h.must(err)
	h.expect("m1/0")
	h.hear(wire.Retry{Writer: me, Sequence: 1, Code: wire.CodeBusy})
	h.sleep()
	h.sealIncrements(1)
	h.expect("m1/0 m2/0")
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	h.expect("query")
	h.hear(wire.Count{Request: id, Value: 1}, wire.Count{Request: id, Value: 2})
	if counts := h.take(Counted); len(counts) != 1 || counts[0].Count != 1 {
		t.Fatalf("%+v", counts)
	}
}

func TestAWatchOutlivesConnectionsAndTransientErrors(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	id, err := h.Watch("k")
	h.must(err)
	h.expect("watch")
	h.hear(wire.Error{Request: id, Transient: true})
	h.sleep()
	h.expect("watch")
	h.hear(wire.Count{Request: id, Value: 4})
	h.Closed(h.now)
	h.sleep()
	h.connect("watch")
	h.hear(wire.Count{Request: id, Value: 4}, wire.Count{Request: id, Value: 5})
	equal(t, "changes", len(h.take(Counted)), 2)
	h.Cancel(id)
	h.expect("unwatch")

	for range wire.MaxWatches {
		id, err = h.Watch("k")
		h.must(err)
	}
	_, err = h.Watch("k")
	equal(t, "one watch too many", err, ErrTooManyRequests)
	h.hear(wire.Error{Request: id, Code: wire.CodeForbidden})
	equal(t, "failed request", h.take(RequestFailed)[0].Request, id)
}

func TestFallbackToPostAndBack(t *testing.T) {
	t.Parallel()
	h := newHost(t, Config{Transport: SocketOrPost})
	id, err := h.Watch("k")
	h.must(err)
	h.sealIncrements(1)
	h.expect("dial")
	h.sleep()
	h.expect("hangup")
	h.sleep()
	h.expect("post hello m1/0 watch")
	h.hear(wire.Welcome{}, wire.Ack{Writer: me, Sequence: 1}, wire.Count{Request: id})
	h.Closed(h.now)
	h.sleep()
	equal(t, "poll", h.wait, pollMillis)
	h.expect("post hello watch")
	h.hear(wire.Welcome{}, wire.Count{Request: id})
	h.Closed(h.now)
	h.sleep()
	h.connect("watch")
}

func TestAPostWithNoProperAnswerBacksOff(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"", "<html>Sign in to the Wi-Fi</html>", "\x81\x00"} {
		h := newHost(t, Config{Transport: PostOnly})
		h.sealIncrements(1)
		h.expect("post hello m1/0")
		h.Receive(h.now, []byte(answer))
		h.Closed(h.now)
		h.sleep()
		h.expect("post hello m1/0")
	}
}

func TestABeaconIsNotAnAck(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	equal(t, "beacon of nothing", len(h.Beacon(h.now, 1000)), 0)
	h.sealIncrements(1)
	h.must(h.Increment(strings.Repeat("k", 500), 1))
	h.Seal(h.now)
	h.must(h.Increment("n", 1))
	for limit, want := range map[int]string{10: "", 200: "hello m1/0", 1000: "hello m1/0 m2/0 m3/0"} {
		frames, _ := wire.Parse(h.Beacon(h.now, limit))
		equal(t, "beacon", describe(frames), want)
	}
	h.expect("m1/0 m2/0 m3/0")
}

func FuzzReceive(f *testing.F) {
	f.Add(wire.Append(nil, wire.Ack{Writer: me, Sequence: 2, Refusals: []wire.Refusal{{Entry: 5}}}))
	f.Add(wire.Append(nil, wire.Retry{Writer: me, Sequence: 1, AfterMillis: 1 << 62}))
	f.Add(wire.Append(wire.Append(nil, wire.Count{Request: 1}), wire.Error{Transient: true}))
	f.Fuzz(func(t *testing.T, message []byte) {
		h := onlineHost(t, Config{})
		h.sealIncrements(3)
		_, err := h.Query(h.now, "n")
		h.must(err)
		h.run()
		h.Receive(h.now, message)
		h.run()
		if batches, _ := h.Backlog(); batches+len(h.take(Settled)) != 3 || h.wait == 0 || h.wait > 2*maxRetryAfter {
			t.Fatalf("%d batches are left, and the wait is %d", batches, h.wait)
		}
	})
}
