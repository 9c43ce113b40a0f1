package server_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func startShop(t *testing.T) *running {
	s := start(t, server.Config{})
	s.expect(asAdmin, "PUT /v1/sites/shop", ``, `{}`)
	s.expect(asAdmin, "POST /v1/sites/shop/activity", `{"days":[
		{"date":"2025-01-31","users":["=a",18446744073709551615]},
		{"date":"2025-02-01","users":["=a","c","c"]},
		{"date":"2025-03-05","users":["c"]}]}`, `{"added":5}`)
	return s
}

func TestActivityOverHTTP(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	for route, want := range map[string]string{
		"activity":                                       `{"users":3,"events":[{"name":"check-in","first":"2025-01-31","last":"2025-03-05"}]}`,
		"checkins?user=c&date=2025-02-01":                `{"done":true}`,
		"calendar?user=%3Da":                             `{"days":["2025-01-31","2025-02-01"],"current_streak":0,"longest_streak":2}`,
		"active?to=2025-02-01&every=true":                `{"count":1,"from":"2025-01-31"}`,
		"active?list=true&limit=2":                       `{"count":3,"users":["=a","18446744073709551615"],"next":"1"}`,
		"active?list=true&after=1":                       `{"users":["c"]}`,
		"active?event=no&list=true&by=day":               `{"count":0,"users":[],"series":[]}`,
		"retention?event=no":                             `{"cohorts":[]}`,
		"retention?period=month&to=2025-01-31&periods=9": `{"cohorts":[{"start":"2025-01-01","size":2,"returned":[1,0]}]}`,
	} {
		s.expect(asAdmin, "GET /v1/sites/shop/"+route, ``, want)
	}
	for route, want := range map[string]string{
		"retention?period=month":        "start,size,month_1,month_2\n2025-01-01,2,1,0\n2025-02-01,1,1,\n2025-03-01,0,,\n",
		"active?by=month":               "start,count\n2025-01-31,2\n2025-02-01,2\n2025-03-01,1\n",
		"active?list=true":              "user\n'=a\n18446744073709551615\nc\n",
		"calendar?user=c&to=2025-02-28": "user,date,current_streak,longest_streak\nc,2025-02-01,0,1\n",
	} {
		if got := s.do(asAdmin, "GET /v1/sites/shop/"+route+"&format=csv", ``).body; string(got) != want {
			t.Errorf("%s: got %q, want %q", route, got, want)
		}
	}
	s.expect(asAdmin, "POST /v1/sites/shop/query", `{"where":{"and":[{"to":"2025-01-31"},{"not":{"from":"2025-02-01"}}]},"list":true,"after":"0"}`,
		`{"count":1,"users":["18446744073709551615"]}`)

	keyed := asAdmin.Clone()
	keyed.Set("Idempotency-Key", "r1")
	s.expect(keyed, "POST /v1/sites/shop/checkins", `{"user":"c"}`, `{"first":true}`)
	s.expect(asAdmin, "POST /v1/sites/shop/checkins", `{"user":"c","request_id":"r1"}`, `{"first":true}`)
	s.expect(asAdmin, "POST /v1/sites/shop/checkins", `{"user":"c","date":"2025-03-05"}`, `{"first":false}`)
	s.expect(asAdmin, "DELETE /v1/sites/shop/checkins?user=c&date=2025-03-05", ``, `{"existed":true}`)
	s.expect(asAdmin, "DELETE /v1/sites/shop/users?user=c", ``, `{"existed":true}`)
	s.expect(asAdmin, "GET /v1/sites/shop/active", ``, `{"count":2}`)
}

func TestAnExportOfUsersIsWhole(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.expect(asAdmin, "PUT /v1/sites/shop", `{"user_ids":"integer"}`, `{}`)
	ids := make([]string, 2500)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	s.expect(asAdmin, "POST /v1/sites/shop/activity", `{"days":[{"date":"2025-01-01","users":[`+strings.Join(ids, ",")+`]}]}`, `{"added":2500}`)
	if got := s.do(asAdmin, "POST /v1/sites/shop/query?format=csv", `{"where":{},"list":true}`).body; string(got) != "user\n"+strings.Join(ids, "\n")+"\n" {
		t.Errorf("got %d bytes: %.80q", len(got), got)
	}
	s.expectError(asAdmin, "POST /v1/sites/shop/checkins", `{"user":4294967296}`, http.StatusBadRequest, wire.CodeOutOfRange, "4294967295")
}

func TestBadActivityChangesNothing(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	for _, c := range []struct {
		route, body string
		code        wire.Code
		mention     string
	}{
		{"POST checkins", `{}`, wire.CodeMalformed, "user is required"},
		{"POST checkins", `{"user":1.5}`, wire.CodeMalformed, "whole number"},
		{"POST checkins", `{"user":"d","date":"2999-01-01"}`, wire.CodeOutOfRange, "2999"},
		{"POST checkins", `{"user":"d","event":"a:b"}`, wire.CodeMalformed, "colon"},
		{"POST activity", `{"days":[{"date":"2024-01-01","users":["d"]},{"date":"2025-01-01","users":[null]}]}`, wire.CodeMalformed, "user id"},
		{"POST activity", `{"days":[{"date":"2024-01-01","users":[` + strings.Repeat("1,", 100_000) + `1]}]}`, wire.CodeTooLarge, "100000"},
		{"GET active?from=2025-02-02&to=2025-02-01", ``, wire.CodeOutOfRange, "from"},
		{"GET active?by=year", ``, wire.CodeMalformed, "by"},
		{"GET active?list=true&limit=0", ``, wire.CodeOutOfRange, "limit"},
		{"GET retention?period=year", ``, wire.CodeMalformed, "period"},
		{"GET retention?from=0000-01-01&period=week", ``, wire.CodeTooLarge, "cohorts"},
		{"POST query", `{"where":{"and":[]}}`, wire.CodeMalformed, "each part"},
		{"POST query", `{"where":{"event":"a","not":{}}}`, wire.CodeMalformed, "each part"},
		{"POST query", `{"where":` + strings.Repeat(`{"not":`, 16) + `{}` + strings.Repeat(`}`, 17), wire.CodeTooLarge, "deep"},
	} {
		status := http.StatusBadRequest
		if c.code == wire.CodeTooLarge {
			status = http.StatusRequestEntityTooLarge
		}
		s.expectError(asAdmin, strings.Replace(c.route, " ", " /v1/sites/shop/", 1), c.body, status, c.code, c.mention)
	}
	s.expectError(nil, "GET /v1/sites/shop/active", ``, http.StatusUnauthorized, wire.CodeUnauthorized, "token")
	s.expect(asAdmin, "GET /v1/sites/shop/activity", ``, `{"users":3,"events":[{"name":"check-in","first":"2025-01-31","last":"2025-03-05"}]}`)
}

func TestASignedInUserReachesOnlyTheirOwnActivity(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	secret := s.expect(asAdmin, "GET /v1/sites/shop/secret", ``, `{}`)["secret"].(string)
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "c", "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret))
	if err != nil {
		t.Fatal(err)
	}
	asUser := http.Header{"Authorization": {"Bearer " + signed}}
	s.expect(asUser, "POST /v1/sites/shop/checkins", ``, `{"first":true}`)
	s.expect(asUser, "GET /v1/sites/shop/calendar", ``, `{"user":"c","current_streak":1}`)
	for _, c := range [][2]string{
		{"POST checkins", `{"user":"d"}`}, {"POST checkins", `{"date":"2025-03-06"}`}, {"DELETE checkins"},
		{"GET calendar?user=d"}, {"GET active"}, {"POST query", `{"where":{}}`}, {"POST activity", `{"days":[]}`}, {"DELETE users"},
	} {
		s.expectError(asUser, strings.Replace(c[0], " ", " /v1/sites/shop/", 1), c[1], http.StatusForbidden, wire.CodeForbidden, "")
	}
	s.expect(asAdmin, "PUT /v1/sites/shop", `{"users_may_undo":true}`, `{}`)
	s.expect(asUser, "DELETE /v1/sites/shop/checkins?event=other", ``, `{"existed":false}`)
}
