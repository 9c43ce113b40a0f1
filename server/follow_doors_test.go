package server_test

import (
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func TestFollowSeesHTTPWritesAndExpiry(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	c := s.connect(nil, adminHi)
	held := c.following("k", wire.Value{})
	s.expect(asAdmin, "POST /v1/setbit", `{"key":"k","offset":5,"value":1}`, `{}`)
	c.reach(held, bitsValue(5))
	s.expect(asAdmin, "POST /v1/expire", `{"key":"k","seconds":1}`, `{}`)
	c.reach(held, wire.Value{})
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"k","elements":["a"]}`, `{}`)
	c.reach(held, wire.Value{Registers: add("k", "a").Registers})
}

func TestFollowSeesRedisCommands(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{RESP: "127.0.0.1:0"})
	c, redis := s.connect(nil, adminHi), s.dialRedis(token)
	held := c.following("k", wire.Value{})
	for _, step := range []struct {
		commands string
		want     wire.Value
	}{
		{"SETBIT k 3 1", bitsValue(3)},
		{"SETBIT other 900000 1,BITOP OR k k other", bitsValue(3, 900_000)},
		{"RENAME other k", bitsValue(900_000)},
		{"SET k 41,INCR k", counterValue(42)},
		{"RENAME k other", wire.Value{}},
		{"PFADD k a b", wire.Value{Registers: add("k", "a", "b").Registers}},
		// Its registers fall, which no delta can say.
		{"MULTI,DEL k,PFADD k a,EXEC", wire.Value{Registers: add("k", "a").Registers}},
		{"FLUSHALL", wire.Value{}},
		{"SET k @", bitsValue(1)},
		{"PEXPIRE k 300", wire.Value{}},
	} {
		redis.expect(strings.ReplaceAll(step.commands, ",", "\r\n"), "")
		c.reach(held, step.want)
	}
}

func TestAFollowerCatchesUpWithAServerThatWentBackInTime(t *testing.T) {
	t.Parallel()
	// The second stands for the first after a restore: it has made as many changes, but other ones.
	before, restored := start(t, server.Config{Data: t.TempDir(), AdminToken: token}), start(t, server.Config{Data: t.TempDir(), AdminToken: token})
	before.write(1, set("k", 1, 2), set("same", 1, 2))
	restored.write(1, set("k", 1, 3), set("same", 1, 2))
	held := before.connect(nil, adminHi).following("k", bitsValue(1, 2))

	c := restored.connect(nil, adminHi)
	c.send(wire.Follow{Request: 1, Key: "same", Have: held.Digest()})
	if update := c.update(held); len(update.Change) > 0 || !update.Answer {
		t.Errorf("an equal value was sent again: %+v", update)
	}
	c.send(wire.Follow{Request: 2, Key: "k", Have: held.Digest()})
	c.answer(held, bitsValue(1, 3))
}

func TestTwoServersShareFollowedKeysAndClaims(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, seatsPrefix)
	c := pair.b.connect(nil, adminHi)
	held := c.following("blog:seats:a", wire.Value{})
	var won [12]int
	pair.race(len(won), func(s *running, i int) {
		_, frames := s.post(nil, message(adminHi, batch(byte(i), 1, claim("blog:seats:a", 12))))
		won[i] = len(frames[1].(wire.Ack).Firsts)
	})
	winners := 0
	for _, firsts := range won {
		winners += firsts
	}
	if winners != 1 {
		t.Errorf("the seat has %d winners", winners)
	}
	c.reach(held, bitsValue(12))
	pair.a.write(100, unset("blog:seats:a", 12), set("blog:seats:a", 13))
	c.reach(held, bitsValue(13))
	pair.a.expect(asAdmin, "DELETE /v1/key?key=blog:seats:a", "", `{}`)
	c.reach(held, wire.Value{})
}

func TestFollowLimits(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	c := s.connect(nil, adminHi)
	for request := range uint64(wire.MaxFollows) {
		c.send(follow(request+1, "k"))
		c.answer(new(wire.Value), wire.Value{})
	}
	c.send(follow(100, "k"))
	c.expectError(100, wire.CodeTooLarge)
	c.send(wire.Unwatch{Request: 1}, follow(100, wire.FigureKey("blog", wire.SiteViews, "")))
	c.expectError(100, wire.CodeWrongType)
	c.following("another", wire.Value{})

	// A value that outgrows the limit ends its following.
	growing, large := s.connect(nil, adminHi), set("large")
	growing.following("large", wire.Value{})
	for id := range uint32(wire.MaxFollowedBytes * 8 / 10) {
		large.Bits.Set(id * 11)
	}
	s.write(1, large)
	growing.expectError(1, wire.CodeTooLarge)
}
