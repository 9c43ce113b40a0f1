package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func TestWrongTokensAreLimitedAtAllDoorsTogether(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{TrustedProxies: loopbacks, RESP: "127.0.0.1:0"})
	_, backend := s.makeToken(`""`, true)
	redis := s.dialRedis(token)
	for range 25 {
		s.expectError(holding("wrong"), "GET /v1/keys", "", http.StatusUnauthorized, wire.CodeUnauthorized, "")
		s.expectError(holding("e30.e30.wrong"), "GET /v1/keys", "", http.StatusUnauthorized, wire.CodeUnauthorized, "")
		redis.expect("AUTH wrong", "-WRONGPASS invalid")
		socket := s.dial(nil)
		socket.send(blogHello("wrong"))
		socket.expectFailure(wire.CodeUnauthorized)
	}
	for _, guess := range []string{"wrong", token} {
		s.expectError(holding(guess), "GET /v1/keys", "", http.StatusTooManyRequests, wire.CodeOverBudget, "try again in")
		redis.expect("AUTH "+guess, "-WRONGPASS too many")
		socket := s.dial(nil)
		socket.send(blogHello(guess))
		socket.expectFailure(wire.CodeOverBudget)
	}
	s.expect(holding(backend), "GET /v1/keys", "", `{}`)
	elsewhere := holding(token)
	elsewhere.Set("X-Forwarded-For", "192.0.2.2")
	s.expect(elsewhere, "GET /v1/keys", "", `{}`)
}

func TestGuessesDoNotLockOutALongAdminToken(t *testing.T) {
	t.Parallel()
	const long = "a-token-that-nobody-could-guess"
	s := start(t, server.Config{Data: t.TempDir(), AdminToken: long})
	for range 100 {
		s.expectError(holding("wrong"), "GET /v1/keys", "", http.StatusUnauthorized, wire.CodeUnauthorized, "")
	}
	s.expectError(holding("wrong"), "GET /v1/keys", "", http.StatusTooManyRequests, wire.CodeOverBudget, "try again in")
	s.expect(holding(long), "GET /v1/keys", "", `{}`)
}

func TestSigningOutEndsOnlyThatSessionsStream(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	_, leaving := s.signIn(fromDashboard())
	_, staying := s.signIn(fromDashboard())
	ended, open := s.openStream(leaving), s.openStream(staying)
	s.expect(leaving, "DELETE /v1/session", "", `{"signed_in":false}`)
	if event := nextEvent(ended); event != "" || ended.Err() != nil {
		t.Error("the stream did not end:", event, ended.Err())
	}
	s.connectUser("ann")
	if event := nextEvent(open); !strings.Contains(event, "join") {
		t.Error("the other session's stream ended too:", event, open.Err())
	}
}
