package server_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

const (
	dashboardHeader = "X-Headcount-Dashboard"
	goodLogin       = `{"token":"` + token + `"}`
)

// fromDashboard is the headers of the dashboard's own request, with names and values added.
func fromDashboard(more ...string) http.Header {
	header := http.Header{dashboardHeader: {"1"}}
	for i := 0; i < len(more); i += 2 {
		header.Set(more[i], more[i+1])
	}
	return header
}

func (s *running) signIn(header http.Header) (cookie *http.Cookie, signedIn http.Header) {
	s.t.Helper()
	answer := s.do(header, "POST /v1/session", goodLogin)
	cookie, err := http.ParseSetCookie(answer.header.Get("Set-Cookie"))
	if err != nil || answer.status != http.StatusOK {
		s.t.Fatalf("signing in: %d %s, %v", answer.status, answer.body, err)
	}
	return cookie, fromDashboard("Cookie", cookie.Name+"="+cookie.Value)
}

func TestLogin(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.expectError(fromDashboard(), "GET /v1/session", "", http.StatusUnauthorized, wire.CodeUnauthorized, "")
	s.expectError(fromDashboard(), "POST /v1/session", `{"token":"wrong"}`, http.StatusUnauthorized, wire.CodeUnauthorized, "not valid")
	s.expectError(fromDashboard(), "POST /v1/session", `{}`, http.StatusBadRequest, wire.CodeMalformed, "token")
	s.expectError(fromDashboard(), "POST /v1/session", strings.Repeat(" ", 65<<10), http.StatusRequestEntityTooLarge, wire.CodeTooLarge, "")
	s.expectError(fromDashboard("Cookie", "headcount_session="+token), "GET /v1/keys", "", http.StatusUnauthorized, wire.CodeUnauthorized, "sign in")

	cookie, owner := s.signIn(fromDashboard())
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure || cookie.MaxAge <= 0 || strings.Contains(cookie.Value, token) {
		t.Errorf("over http the cookie is %s", cookie)
	}
	for _, https := range []http.Header{fromDashboard("X-Forwarded-Proto", "https"), fromDashboard("Origin", "https://count.example", "Host", "count.example")} {
		if cookie, _ := s.signIn(https); !cookie.Secure {
			t.Errorf("with %v the cookie is %s", https, cookie)
		}
	}
	s.expect(owner, "GET /v1/session", "", `{"signed_in":true}`)
	s.expect(owner, "PUT /v1/sites/blog", "{}", `{"id":"blog"}`)

	_, elsewhere := s.signIn(fromDashboard())
	s.expect(owner, "DELETE /v1/session", "", `{"signed_in":false}`)
	s.expectError(owner, "GET /v1/sites", "", http.StatusUnauthorized, wire.CodeUnauthorized, "sign in")
	s.expect(elsewhere, "GET /v1/sites", "", `{}`)
}

func TestSessionOutlivesARestartButNotItsToken(t *testing.T) {
	t.Parallel()
	config := server.Config{Data: t.TempDir(), AdminToken: token}
	s := start(t, config)
	_, owner := s.signIn(fromDashboard())
	s.stop()
	s = start(t, config)
	s.expect(owner, "GET /v1/session", "", `{"signed_in":true}`)
	s.stop()
	config.AdminToken = "another-admin-token"
	start(t, config).expectError(owner, "GET /v1/session", "", http.StatusUnauthorized, wire.CodeUnauthorized, "sign in")
}

func TestCookieIsRefusedAcrossSites(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	_, owner := s.signIn(fromDashboard())
	with := func(name, value string) http.Header {
		header := owner.Clone()
		header.Set(name, value)
		return header
	}
	for _, foreign := range []http.Header{
		with("Sec-Fetch-Site", "cross-site"), with("Sec-Fetch-Site", "same-site"),
		with("Origin", blogOrigin), with("Origin", "null"), with("Origin", "http://127.0.0.1"),
	} {
		for _, route := range []string{"PUT /v1/sites/forged", "GET /v1/keys", "POST /v1/session", "DELETE /v1/session"} {
			s.expectError(foreign, route, "", http.StatusForbidden, wire.CodeForbidden, "own pages")
		}
	}
	unmarked := maps.Clone(owner)
	unmarked.Del(dashboardHeader)
	s.expectError(unmarked, "POST /v1/pfadd", `{"key":"forged","elements":[1]}`, http.StatusUnauthorized, wire.CodeUnauthorized, "")
	s.expectError(unmarked, "POST /v1/session", goodLogin, http.StatusForbidden, wire.CodeForbidden, dashboardHeader)

	preflight := s.do(http.Header{"Origin": {blogOrigin}, "Access-Control-Request-Headers": {dashboardHeader}}, "OPTIONS /v1/sites/forged", "").header
	if allowed := preflight.Get("Access-Control-Allow-Headers"); strings.Contains(allowed, dashboardHeader) || preflight.Get("Access-Control-Allow-Credentials") != "" {
		t.Errorf("the preflight allows too much: %v", preflight)
	}
	s.expect(with("Origin", s.url), "GET /v1/sites", "", `{"sites":[]}`)
	s.expect(with("Sec-Fetch-Site", "same-origin"), "GET /v1/keys", "", `{"keys":[]}`)
}

func TestLoginAttemptsAreLimitedByAddress(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{TrustedProxies: loopbacks})
	guesser := fromDashboard("X-Forwarded-For", "192.0.2.1")
	guess := func(times int) {
		for range times {
			s.expectError(guesser, "POST /v1/session", `{"token":"wrong"}`, http.StatusUnauthorized, wire.CodeUnauthorized, "")
		}
	}
	guess(9)
	s.signIn(guesser)
	guess(10)
	s.expectError(guesser, "POST /v1/session", goodLogin, http.StatusTooManyRequests, wire.CodeOverBudget, "try again in")
	if got := s.do(guesser, "POST /v1/session", `{}`); got.status != http.StatusTooManyRequests || got.header.Get("Retry-After") == "" {
		t.Errorf("with no token it got %d %s, and the headers %v", got.status, got.body, got.header)
	}
	s.signIn(fromDashboard("X-Forwarded-For", "192.0.2.2"))
}
