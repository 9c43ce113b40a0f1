package server_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

const markRoute, whoRoute = "POST /v1/sites/blog/users/online", "POST /v1/sites/blog/users/online/query"

func expectEvents(t *testing.T, stream *bufio.Scanner, events ...string) {
	t.Helper()
	for _, event := range events {
		kind, user, _ := strings.Cut(event, " ")
		if got := nextEvent(stream); got != kind+` {"user":"`+user+`"}` {
			t.Fatalf("got the event %q, want %q", got, event)
		}
	}
}

// followMarks marks users through one server, and watches and erases them through another, which may be the same.
func followMarks(t *testing.T, marking, other *running) {
	stream := other.openStream(asAdmin)
	marking.expect(asAdmin, markRoute, `{"users":["ann","ann"],"seconds":2}`, `{"count":1}`)
	marking.expect(asAdmin, markRoute, `{"users":["ann"],"seconds":3600}`, `{"count":1}`)
	expectEvents(t, stream, "join ann")
	other.expect(asAdmin, markRoute, `{"users":["ann"],"seconds":1}`, `{"count":1}`)
	marking.expect(asAdmin, markRoute, `{"users":[7],"seconds":3}`, `{"count":2}`)
	expectEvents(t, stream, "join 7")
	other.expect(asAdmin, whoRoute, `{"users":[7,"bob","ann"]}`, `{"count":2,"users":["7","ann"]}`)
	expectEvents(t, stream, "leave 7")
	other.awaitBitCount("hc:blog:online", 1)

	other.expect(asAdmin, "DELETE /v1/sites/blog/users?user=ann", "", `{}`)
	expectEvents(t, stream, "leave ann")
	marking.awaitFigures(map[string]int64{"users-online": 0})
	other.awaitBitCount("hc:blog:online", 0)
	marking.expect(asAdmin, markRoute, `{"users":["ann"],"seconds":60}`, `{"count":1}`)
	expectEvents(t, stream, "join ann")
}

func TestBackendsMarkUsersOnline(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	followMarks(t, s, s)
}

func TestMarksReachOtherServers(t *testing.T) {
	t.Parallel()
	engine := testbed.StartRedis(t)
	a, b := startTwoBlogs(t, engine, engine)
	followMarks(t, b, a)
}

func TestMarksAndQueriesAreChecked(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"user_ids":"integer"}`)
	thousand := `{"users":[7` + strings.Repeat(",8", 999)
	s.expectError(asAdmin, markRoute, thousand+`,9],"seconds":60}`, http.StatusRequestEntityTooLarge, wire.CodeTooLarge, "1000")
	s.expectError(asAdmin, whoRoute, thousand+`,9]}`, http.StatusRequestEntityTooLarge, wire.CodeTooLarge, "1000")
	s.expectError(asAdmin, markRoute, `{"users":[7]}`, http.StatusBadRequest, wire.CodeMalformed, "seconds is required")
	s.expectError(asAdmin, markRoute, `{"users":[7],"seconds":3601}`, http.StatusBadRequest, wire.CodeOutOfRange, "3600")
	s.expectError(asAdmin, markRoute, `{"users":[7,"ann"],"seconds":60}`, http.StatusBadRequest, wire.CodeOutOfRange, "ann")
	s.expectError(asAdmin, whoRoute, `{"users":["ann"]}`, http.StatusBadRequest, wire.CodeOutOfRange, "ann")
	s.expectError(asAdmin, whoRoute, `{}`, http.StatusBadRequest, wire.CodeMalformed, "users is required")
	s.expect(asAdmin, whoRoute, thousand+`]}`, `{"count":0,"users":[]}`)
	s.expect(asAdmin, markRoute, thousand+`],"seconds":60}`, `{"count":2}`)
	s.expect(asAdmin, whoRoute, `{"users":["007",9]}`, `{"users":["007"]}`)

	s.expect(asAdmin, "DELETE /v1/sites/blog?erase=true", "", `{}`)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{}`, `{}`)
	s.expect(asAdmin, whoRoute, `{"users":[7,8]}`, `{"count":0}`)
}
