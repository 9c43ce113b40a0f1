package server_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

const publicPrefixes = `{"prefix":"blog:q:","type":"hll"},{"prefix":"blog:b:","type":"bitmap","max_offset":16777215},{"prefix":"blog:n:","type":"counter"}`

func TestEachRouteWithEachCaller(t *testing.T) {
	t.Parallel()
	s := startBlog(t, publicPrefixes)
	for _, c := range []struct {
		route, body string
		// page is all that an anonymous page is told, or empty if it is forbidden.
		page string
	}{
		{"POST /v1/pfadd?", `{"key":"blog:q:a","elements":["x"]}`, `{}`},
		{"POST /v1/pfadd?", `{"key":"blog:private","elements":["x"]}`, ""},
		{"POST /v1/setbit?", `{"key":"blog:b:a","offset":1,"value":1}`, `{}`},
		{"POST /v1/setbit?", `{"key":"blog:b:a","offset":1,"value":0}`, ""},
		{"POST /v1/sketch?key=blog:q:a", "", `{"warnings":["the body is empty, which stands for a sketch with nothing in it"]}`},
		{"POST /v1/bitmap?key=blog:b:a", string(bitmap.Of(2).AppendPortable(nil)), `{}`},
		{"GET /v1/pfcount?key=blog:q:a", "", `{"count":1}`},
		{"GET /v1/bitcount?key=blog:b:a", "", `{"count":2}`},
		{"GET /v1/pfcount?key=blog:q:a&key=blog:q:b", "", ""},
		{"GET /v1/pfcount?key=other:q:a", "", ""},
		{"GET /v1/bitcount?key=blog:private", "", ""},
		{"POST /v1/pfmerge?", `{"key":"blog:q:a","sources":["blog:q:b"]}`, ""},
		{"GET /v1/getbit?key=blog:b:a&offset=1", "", ""},
		{"GET /v1/sketch?key=blog:q:a", "", ""},
		{"GET /v1/bitmap?key=blog:b:a", "", ""},
		{"GET /v1/keys?prefix=blog:q:", "", ""},
		{"GET /v1/key?key=blog:q:a", "", ""},
		{"DELETE /v1/key?key=blog:q:a", "", ""},
		{"POST /v1/expire?", `{"key":"blog:q:a","seconds":1}`, ""},
		{"GET /v1/sites?", "", ""},
		{"GET /v1/sites/blog?", "", ""},
		{"PUT /v1/sites/blog?", "{}", ""},
		{"DELETE /v1/sites/blog?", "", ""},
	} {
		withSite := c.route + "&site=blog"
		s.expectError(asPage, c.route, c.body, 401, wire.CodeUnauthorized, "")
		s.expectError(http.Header{"Authorization": {"Bearer wrong"}}, withSite, c.body, 401, wire.CodeUnauthorized, "")
		s.expectError(http.Header{"Authorization": {"Basic " + token}}, c.route, c.body, 401, wire.CodeUnauthorized, "")
		s.expectError(http.Header{"Origin": {"https://other.example"}}, withSite, c.body, 403, wire.CodeOriginNotAllowed, "")
		if c.page == "" {
			s.expectError(asPage, withSite, c.body, 403, wire.CodeForbidden, "")
		} else if got := strings.TrimSpace(string(s.do(asPage, withSite, c.body).body)); got != c.page {
			t.Errorf("%s told a page %s, want %s", c.route, got, c.page)
		}
	}
	s.expectError(asPage, "POST /v1/pfadd?site=blog", strings.Repeat(" ", 64<<10+1), 413, wire.CodeTooLarge, "")
}

func TestWhatAPageMaySync(t *testing.T) {
	t.Parallel()
	s := startBlog(t, publicPrefixes)
	c := s.connect(asPage, pageHi)
	c.send(batch(1, 1,
		add("blog:q:a", "x"), set("blog:b:a", 1<<24-1), increment("blog:n:a", 2),
		add("blog:private", "x"), add("hc:blog", "x"), set("blog:q:b", 1), set("blog:b:a", 1<<24), unset("blog:b:a", 1), increment("blog:n:a", -1),
	), query(1, "blog:n:a"), query(2, "blog:q:a", "blog:q:a"), query(3, "blog:private"), wire.Watch{Request: 4, Key: "blog:private"})
	c.expectAck("3:forbidden", "4:forbidden", "5:wrong_type", "6:out_of_range", "7:forbidden", "8:forbidden")
	c.expect(wire.Count{Request: 1, Value: 2})
	for request := uint64(2); request <= 4; request++ {
		c.expectError(request, wire.CodeForbidden)
	}
	// The page has not used up the numbers of an admin's writer of the same name.
	s.post(nil, message(adminHi, batch(1, 1, increment("blog:n:a", 1))))
	s.expect(asAdmin, "GET /v1/key?key=blog:n:a", "", `{"count":3}`)
}

func TestNewSettingsReachOpenSockets(t *testing.T) {
	t.Parallel()
	s := startBlog(t, publicPrefixes)
	c := s.connect(asPage, pageHi)
	c.send(wire.Watch{Request: 1, Key: "blog:q:a"})
	c.expect(wire.Count{Request: 1})
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"public":[]}`, `{}`)
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"blog:q:a","elements":["x"]}`, `{}`)
	c.expectError(1, wire.CodeForbidden)
	c.send(batch(1, 1, add("blog:q:a", "y")))
	c.expectAck("0:forbidden")
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":[]}`, `{}`)
	c.send(wire.Ping{})
	c.expectFailure(wire.CodeOriginNotAllowed)
}

func TestBudgetsFollowTheAddress(t *testing.T) {
	t.Parallel()
	s := startBlog(t, publicPrefixes)
	for i, c := range []struct {
		address  string
		refusals []string
	}{
		{"192.0.2.1", nil},
		{"192.0.2.1", []string{"0:over_budget"}},
		{"::ffff:192.0.2.1", []string{"0:over_budget"}},
		{"198.51.100.9, 192.0.2.1, 127.0.0.2", []string{"0:over_budget"}},
		{"192.0.2.2", nil},
		{"2001:db8:0:1::1", nil},
		{"2001:db8:0:1:ffff::2", []string{"0:over_budget"}},
		{"2001:db8:0:2::1", nil},
	} {
		socket := s.connect(pageAt(c.address), pageHi)
		socket.send(batch(byte(i), 1, raise("blog:q:a", i*1000, 1000), raise("blog:q:own"+strconv.Itoa(i), 0, 1)))
		socket.expectAck(c.refusals...)
	}
}

func TestForwardedForIsIgnoredWithoutATrustedProxy(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["*"],"public":[{"prefix":"blog:","type":"hll","budgets":{"registers":1}}]}`, `{}`)
	s.expect(pageAt("192.0.2.1"), "POST /v1/pfadd?site=blog", `{"key":"blog:a","elements":["x"]}`, `{}`)
	s.expectError(pageAt("192.0.2.2"), "POST /v1/pfadd?site=blog", `{"key":"blog:a","elements":["y"]}`, 429, wire.CodeOverBudget, "registers")
}

func TestOnlyWhatIsAppliedIsCharged(t *testing.T) {
	t.Parallel()
	c := startBlog(t, publicPrefixes).connect(asPage, pageHi)
	first, early := batch(1, 1, increment("blog:n:a", 4000)), batch(2, 2, set("blog:b:a", 1), increment("blog:n:a", 4000))
	c.send(first)
	c.expectAck()
	c.send(first, early, batch(1, 2, increment("blog:n:a", 6000)), first, batch(1, 3, increment("blog:n:a", 1)))
	c.expectAck()
	if retry, ok := c.next().(wire.Retry); !ok {
		t.Fatal(retry)
	}
	c.expectAck()
	c.expectAck()
	c.expectAck("0:over_budget")

	// A refunded repeat must not pay for a new batch with the same registers.
	c.send(batch(1, 1, raise("blog:q:a", 0, 1000)), batch(1, 4, raise("blog:q:a", 0, 1000)))
	c.expectAck()
	c.expectAck()
	c.send(batch(1, 5, raise("blog:q:a", 1000, 1)))
	c.expectAck("0:over_budget")
}

func TestBitsCostTheirNumberNotTheirBytes(t *testing.T) {
	t.Parallel()
	c := startBlog(t, publicPrefixes).connect(asPage, pageHi)
	run := set("blog:b:a")
	run.Bits.SetRange(0, 10_001)
	c.send(batch(1, 1, run))
	c.expectAck("0:over_budget")
	run.Bits.Clear(0)
	c.send(batch(1, 2, run), query(1, "blog:b:a"))
	c.expectAck()
	c.expect(wire.Count{Request: 1, Value: 10_000})
}

func TestManyReturningVisitorsShareAnAddress(t *testing.T) {
	t.Parallel()
	const visitors, loads = 500, 5
	c := startBlog(t, publicPrefixes).connect(asPage, pageHi)
	for load := range loads {
		for first := 0; first < visitors; first += 100 {
			var visits []wire.Frame
			for visitor := first; visitor < first+100; visitor++ {
				visit := batch(byte(load), 1, add("blog:q:a", strconv.Itoa(visitor)), increment("blog:n:a", 1))
				copy(visit.Writer[1:], strconv.Itoa(visitor))
				visits = append(visits, visit)
			}
			c.send(visits...)
			for range visits {
				c.expectAck()
			}
		}
	}
	c.send(query(1, "blog:n:a"))
	c.expect(wire.Count{Request: 1, Value: visitors * loads})
}

func TestWriterAndNewKeyBudgets(t *testing.T) {
	t.Parallel()
	s := startBlog(t, `{"prefix":"blog:","type":"hll","budgets":{"new_keys":2}}`)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"writer_budget":2}`, `{}`)
	c := s.connect(asPage, pageHi)
	c.send(batch(1, 1, add("blog:a", "x"), add("blog:a", "y")), batch(2, 1, add("blog:b", "x"), add("blog:c", "x")),
		batch(3, 1, add("blog:a", "z")), batch(1, 2, add("blog:b", "y")), query(1, "blog:a", ""), query(2, "blog:a"))
	c.expectAck()
	c.expectAck("1:over_budget")
	c.expectAck("0:over_budget")
	c.expectAck()
	c.expectError(1, wire.CodeInvalidKey)
	c.expect(wire.Count{Request: 2, Value: 2})
}

func TestKeyQuotaOutlivesARestart(t *testing.T) {
	t.Parallel()
	config := server.Config{Data: t.TempDir(), AdminToken: token}
	s := start(t, config)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["*"],"public":[{"prefix":"blog:","type":"hll","max_keys":2}]}`, `{}`)
	for _, key := range []string{"a", "b"} {
		s.expect(asPage, "POST /v1/pfadd?site=blog", `{"key":"blog:`+key+`","elements":[1]}`, `{}`)
	}
	for range 2 {
		s.expectError(asPage, "POST /v1/pfadd?site=blog", `{"key":"blog:c","elements":[1]}`, 429, wire.CodeOverQuota, "2 keys")
		s.expect(asPage, "POST /v1/pfadd?site=blog", `{"key":"blog:a","elements":[2]}`, `{}`)
		s.stop()
		s = start(t, config)
	}
}
