package replica

import (
	"errors"
	"testing"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

const presenceToken = "12345678"

func TestVisitKeepsItsNumberAndAge(t *testing.T) {
	t.Parallel()
	h := newHost(t, Config{Persist: true})
	id := []byte("a visitor's id..")
	h.must(h.Visit(h.now, Visit{Sequence: 3, At: h.now - 5000, URL: "/a", Referrer: "example.org", Visitor: id}))
	record := h.take(Sealed)[0].Record
	h.connect("m3/2")
	equal(t, "age", h.frames[1].(wire.Batch).AgeMillis, 5000)
	equal(t, "visit", *h.entries()[0].Visit, wire.VisitValue{Identity: wire.ByRegister, Register: hll.RegisterOf(id), Referrer: "example.org"})

	heir := newHost(t, Config{Writer: wire.Writer{'h'}})
	heir.now += 1000
	h.must(heir.Adopt(heir.now, record)[0])
	heir.connect("m3/2")
	equal(t, "age after adoption", heir.frames[1].(wire.Batch).AgeMillis, 6000)
}

func TestBadVisitsChangeNothing(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.must(h.Visit(h.now, Visit{Sequence: 1, At: h.now + 1000, URL: "/"}))
	equal(t, "a used number", errors.Is(h.Visit(h.now, Visit{Sequence: 1, URL: "/"}), ErrInvalidVisit), true)
	equal(t, "no URL", errors.Is(h.Visit(h.now, Visit{Sequence: 2}), ErrInvalidKey), true)
	equal(t, "a short token", errors.Is(h.Here("short", "/"), ErrInvalidVisit), true)
	h.expect("m1/0")
	equal(t, "age of a visit from the future", h.frames[0].(wire.Batch).AgeMillis, 0)
	equal(t, "identity", h.entries()[0].Visit.Identity, wire.Derived)
}

func TestHereGoesOutOnEachMoveAndConnection(t *testing.T) {
	t.Parallel()
	h := onlineHost(t, Config{})
	h.must(h.Visit(h.now, Visit{Sequence: 1, At: h.now, URL: "/a"}))
	h.must(h.Here(presenceToken, "/a"))
	h.expect("m1/0 here")
	equal(t, "beside its visit", h.frames[1].(wire.Here), wire.Here{Token: presenceToken})
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	h.must(h.Here(presenceToken, "/a"))
	h.expect("")

	h.Closed(h.now)
	h.sleep()
	h.connect("here")
	equal(t, "alone", h.frames[1].(wire.Here), wire.Here{Token: presenceToken, URL: "/a"})
	equal(t, "beacon", len(h.Beacon(h.now, 1000)), 0)
}

func TestHereIsRenewedOverPost(t *testing.T) {
	t.Parallel()
	h := newHost(t, Config{Transport: PostOnly})
	h.must(h.Here("", "/a"))
	for range 2 {
		h.expect("post hello here")
		h.hear(wire.Welcome{})
		h.Closed(h.now)
		h.sleep()
		equal(t, "wait", h.wait, renewMillis)
	}
}
