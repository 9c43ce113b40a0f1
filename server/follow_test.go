package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func follow(request uint64, key string) wire.Follow { return wire.Follow{Request: request, Key: key} }

func claim(key string, id uint32) wire.Entry {
	return wire.Entry{Kind: wire.Claim, Key: key, Bits: bitmap.Of(id)}
}

func bitsValue(ids ...uint32) wire.Value { return wire.Value{Bits: bitmap.Of(ids...)} }

func counterValue(amount int64) wire.Value { return wire.Value{IsCounter: true, Amount: amount} }

// update applies the next frame, which must be an Update.
func (c *socket) update(held *wire.Value) wire.Update {
	c.t.Helper()
	frame := c.next()
	update, ok := frame.(wire.Update)
	if !ok || held.Apply(update.Change) != nil {
		c.t.Fatalf("got %.200v, want an Update that applies", frame)
	}
	return update
}

// answer applies Updates up to the answer to a Follow.
func (c *socket) answer(held *wire.Value, want wire.Value) {
	c.t.Helper()
	for answered := false; !answered; {
		answered = c.update(held).Answer
	}
	if held.Digest() != want.Digest() {
		c.t.Fatalf("the answer leaves %+v with count %d, want %+v with %d", *held, held.Count(), want, want.Count())
	}
}

// reach applies Updates until the value is the wanted one, and returns the last.
func (c *socket) reach(held *wire.Value, want wire.Value) (last wire.Update) {
	c.t.Helper()
	for held.Digest() != want.Digest() {
		last = c.update(held)
	}
	return last
}

// write stores entries as the admin, by POST.
func (s *running) write(writer byte, entries ...wire.Entry) {
	s.t.Helper()
	if _, frames := s.post(nil, message(adminHi, batch(writer, 1, entries...))); len(frames) != 2 || len(frames[1].(wire.Ack).Refusals) > 0 {
		s.t.Fatalf("got %+v, want an ack", frames)
	}
}

func TestFollowSeesChangesDeletesAndTypes(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	c, held := s.connect(nil, adminHi), counterValue(9)
	c.send(follow(1, "k"))
	c.answer(&held, wire.Value{})

	s.write(1, set("k", 1, 70_000, 999_999))
	c.reach(&held, bitsValue(1, 70_000, 999_999))
	s.write(2, unset("k", 1), set("k", 2)) // the count stays
	c.reach(&held, bitsValue(2, 70_000, 999_999))
	s.write(3, set("k", 999_998))
	if last := c.reach(&held, bitsValue(2, 70_000, 999_998, 999_999)); len(message(last)) > 16 {
		t.Errorf("one bit took %d bytes", len(message(last)))
	}
	s.expect(asAdmin, "DELETE /v1/key?key=k", "", `{}`)
	s.write(4, raise("k", 0, 3000))
	c.reach(&held, wire.Value{Registers: raise("k", 0, 3000).Registers})
	s.write(5, raise("k", 3000, 1))
	if last := c.reach(&held, wire.Value{Registers: raise("k", 0, 3001).Registers}); len(message(last)) > 16 {
		t.Errorf("one register took %d bytes", len(message(last)))
	}
	s.expect(asAdmin, "DELETE /v1/key?key=k", "", `{}`)
	c.reach(&held, wire.Value{})
	s.write(6, increment("k", -4))
	c.reach(&held, counterValue(-4))

	c.send(wire.Unwatch{Request: 1}, batch(7, 1, increment("k", 1)), wire.Follow{Request: 1}, follow(2, "k"))
	c.expectAck()
	c.expect(wire.Update{Request: 2, Answer: true, Change: wire.AppendValue(nil, counterValue(-3))})
}

func TestFollowAnswerHoldsExactlyTheBatchesBeforeIt(t *testing.T) {
	t.Parallel()
	c := start(t, server.Config{}).connect(nil, adminHi)
	frames := []wire.Frame{follow(1, "n")}
	for sequence := range uint64(20) {
		frames = append(frames, batch(1, sequence+1, increment("n", 1)), wire.Follow{Request: 1})
	}
	c.send(frames...)
	var held wire.Value
	for acks, answers := int64(0), int64(0); answers <= 20; {
		switch frame := c.next().(type) {
		case wire.Ack:
			acks++
		case wire.Update:
			if held.Apply(frame.Change) != nil || frame.Answer && (held.Amount != acks || answers != acks) {
				t.Fatalf("answer %d has %d after %d acks", answers, held.Amount, acks)
			} else if frame.Answer {
				answers++
			}
		default:
			t.Fatalf("got %+v", frame)
		}
	}
}

func TestFollowByPostGetsDeltas(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	want := bitsValue()
	for id := range uint32(1000) {
		want.Bits.Set(id * 7)
	}
	s.write(1, wire.Entry{Kind: wire.SetBits, Key: "k", Bits: want.Bits})
	poll := func(held *wire.Value, have uint64) (size int) {
		t.Helper()
		_, frames := s.post(nil, message(adminHi, wire.Follow{Request: 1, Key: "k", Have: have}))
		(&socket{t: t, unread: frames[1:]}).answer(held, want)
		return len(message(frames[1:]...))
	}
	var often, seldom wire.Value
	poll(&often, 0)
	poll(&seldom, 12345)
	for i := range byte(3) {
		want.Bits.Set(uint32(i) + 1)
		s.write(2+i, set("k", uint32(i)+1))
		if size := poll(&often, often.Digest()); size > 16 {
			t.Errorf("one bit took %d bytes", size)
		}
	}
	if size := poll(&seldom, seldom.Digest()); size > 3*16 {
		t.Errorf("three bits took %d bytes", size)
	}
	if size := poll(&seldom, seldom.Digest()); size != len(message(wire.Update{Request: 1})) {
		t.Errorf("no change took %d bytes", size)
	}
}

func TestClaimHasOneWinner(t *testing.T) {
	t.Parallel()
	s := startBlog(t, `{"prefix":"blog:seats:","type":"bitmap","readable":true,"budgets":{"bits":2}}`)
	claims := func(header http.Header, writer byte, seat uint32) wire.Ack {
		_, frames := s.post(header, message(pageHi, batch(writer, 1, set("private", 1), claim("blog:seats:a", seat))))
		return frames[1].(wire.Ack)
	}
	var firsts [16][]int
	var racing sync.WaitGroup
	for i := range firsts {
		racing.Go(func() { firsts[i] = claims(pageAt(fmt.Sprint("192.0.2.", i)), byte(i), 12).Firsts })
	}
	racing.Wait()
	if all := slices.Concat(firsts[:]...); !slices.Equal(all, []int{1}) {
		t.Fatalf("the firsts are %v, want one winner", firsts)
	}
	for i := range firsts {
		if again := claims(pageAt(fmt.Sprint("192.0.2.", i)), byte(i), 12).Firsts; !slices.Equal(again, firsts[i]) {
			t.Errorf("a retry got %v after %v", again, firsts[i])
		}
	}
	if ack := claims(pageAt("192.0.2.0"), 100, 13); len(ack.Firsts) != 1 {
		t.Errorf("a free seat: got %+v", ack)
	}
	if ack := claims(pageAt("192.0.2.0"), 101, 14); len(ack.Firsts) != 0 || len(ack.Refusals) != 2 || ack.Refusals[1].Code != wire.CodeOverBudget {
		t.Errorf("a third bit: got %+v, want over_budget", ack)
	}
}
