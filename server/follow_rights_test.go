package server_test

import (
	"net/http"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

const (
	seatsPrefix = `{"prefix":"blog:seats:","type":"bitmap","readable":true}`
	ownedPrefix = `{"prefix":"blog:read:","type":"bitmap","owner":"user"}`
)

// following starts to follow a key, and returns its value once that is the wanted one.
func (c *socket) following(key string, want wire.Value) *wire.Value {
	c.t.Helper()
	held := new(wire.Value)
	c.send(follow(1, key))
	c.answer(held, want)
	return held
}

func TestAnOwnedKeyIsClosedToOtherUsers(t *testing.T) {
	t.Parallel()
	s := startBlog(t, ownedPrefix)
	ann := s.connectUser("ann")
	ann.send(batch(1, 1, set("blog:read:ann", 7)))
	ann.expectAck()
	// "an" is the start of her id, and "ann:x" starts with it.
	for writer, other := range []*socket{s.connect(asPage, pageHi), s.connectUser("an"), s.connectUser("ann:x"), s.connectUser("Ann")} {
		other.send(batch(byte(2+writer), 1, set("blog:read:ann", 8), claim("blog:read:ann", 7), set("blog:read:", 1)))
		other.expectAck("0:forbidden", "1:forbidden", "2:forbidden")
		for _, frame := range []wire.Frame{follow(1, "blog:read:ann"), query(1, "blog:read:ann"), wire.Watch{Request: 1, Key: "blog:read:ann"}} {
			other.send(frame)
			other.expectError(1, wire.CodeForbidden)
		}
	}
	asAnn := holding(signed(t, s.secretOf("blog"), nil))
	s.expect(asAnn, "GET /v1/bitcount?site=blog&key=blog:read:ann", "", `{"count":1}`)
	s.expectError(asAnn, "GET /v1/bitcount?site=blog&key=blog:read:bob", "", http.StatusForbidden, wire.CodeForbidden, "JWT")
	s.expectError(asPage, "POST /v1/setbit?site=blog", `{"key":"blog:read:ann","offset":1,"value":1}`, http.StatusForbidden, wire.CodeForbidden, "JWT")
	ann.following("blog:read:ann", bitsValue(7))
}

func TestErasingAUserDeletesTheKeysThatTheyOwn(t *testing.T) {
	t.Parallel()
	s := startBlog(t, ownedPrefix+","+seatsPrefix)
	s.write(1, set("blog:read:ann", 1), set("blog:read:bob", 1), set("blog:seats:ann", 1))
	s.expect(asAdmin, "DELETE /v1/sites/blog/users?user=ann", "", `{}`)
	for key, want := range map[string]int64{"blog:read:ann": 0, "blog:read:bob": 1, "blog:seats:ann": 1} {
		if got := s.countOf(key); got != want {
			t.Errorf("%s has %d bits, want %d", key, got, want)
		}
	}
}

func TestAnIntegerIDOwnsOneKeyHoweverItIsSpelled(t *testing.T) {
	t.Parallel()
	s := startBlog(t, ownedPrefix)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"user_ids":"integer"}`, `{}`)
	user := s.connectUser("007")
	user.send(batch(1, 1, set("blog:read:7", 1), set("blog:read:007", 1)))
	user.expectAck("1:forbidden")
	s.expect(asAdmin, "DELETE /v1/sites/blog/users?user=07", "", `{}`)
	if got := s.countOf("blog:read:7"); got != 0 {
		t.Errorf("the erased user's key has %d bits", got)
	}
}

func TestAFollowerLosesAKeyWithTheRightToIt(t *testing.T) {
	t.Parallel()
	s := startBlog(t, seatsPrefix)
	page := s.connect(asPage, pageHi)
	page.following("blog:seats:a", wire.Value{})
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["`+blogOrigin+`"],"public":[{"prefix":"blog:seats:","type":"bitmap"}]}`, `{}`)
	s.write(1, set("blog:seats:a", 1))
	page.expectError(1, wire.CodeForbidden)
	page.send(query(2, "blog:seats:a"))
	page.expect(wire.Count{Request: 2, Value: 1})

	id, text := s.makeToken(`"blog:"`, false)
	backend := s.connect(nil, wire.Hello{Version: wire.Version, Token: text})
	backend.following("blog:seats:a", bitsValue(1))
	s.expect(asAdmin, "DELETE /v1/tokens/"+id, "", `{}`)
	s.write(2, set("blog:seats:a", 2))
	if frame, ok := backend.next().(wire.Error); !ok || frame.Code != wire.CodeUnauthorized {
		t.Errorf("a revoked token got %+v", frame)
	}
}
