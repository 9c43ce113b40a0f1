package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

const (
	firefoxAgent  = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	headlessAgent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/140.0.0.0 Safari/537.36"
)

func browserAt(address string) http.Header {
	header := pageAt(address)
	header.Set("User-Agent", firefoxAgent)
	return header
}

func startCounting(t *testing.T, settings string) *running {
	s := startBlog(t, "")
	s.expect(asAdmin, "PUT /v1/sites/blog", settings, `{}`)
	return s
}

func viewOf(url string, visitor int) wire.Entry {
	return wire.Entry{Kind: wire.Visit, Key: url, Visit: &wire.VisitValue{Identity: wire.ByRegister, Register: hll.Register{Index: uint16(visitor), Rank: 1}}}
}

func storageFreeView(url string) wire.Entry {
	return wire.Entry{Kind: wire.Visit, Key: url, Visit: &wire.VisitValue{}}
}

func (s *running) beacon(header http.Header, frames ...wire.Frame) {
	s.t.Helper()
	if status, answer := s.post(header, append(message(pageHi), message(frames...)...)); status != http.StatusOK {
		s.t.Fatalf("a beacon got %d %v", status, answer)
	}
}

func (s *running) countOf(key string) int64 {
	s.t.Helper()
	_, frames := s.post(nil, message(adminHi, wire.Query{Request: 1, Keys: []string{key}}))
	count, ok := frames[len(frames)-1].(wire.Count)
	if !ok {
		s.t.Fatalf("%s: %v", key, frames)
	}
	return count.Value
}

// expectCounts takes keys without their "hc:blog:".
func (s *running) expectCounts(want map[string]int64) {
	s.t.Helper()
	for key, count := range want {
		if got := s.countOf("hc:blog:" + key); got != count {
			s.t.Errorf("%s is %d, want %d", key, got, count)
		}
	}
}

func TestThreeTabsAndAReload(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"public_counts":true}`)
	watcher := s.connect(asPage, pageHi)
	watcher.send(wire.Watch{Request: 1, Key: wire.FigureKey("blog", wire.PageOnline, "/a?utm_source=x")})
	watcher.expect(wire.Count{Request: 1})
	var tabs []*socket
	for i, url := range []string{"/a", "/a/", "/b", "/a/index.html"} {
		tab := s.connect(browserAt("192.0.2.1"), pageHi)
		tab.send(batch(byte(i), 1, viewOf(url, 7)), wire.Here{Token: "12345678"})
		tab.expectAck()
		tabs = append(tabs, tab)
	}
	_ = tabs[0].conn.Close()
	watcher.expect(wire.Count{Request: 1, Value: 1})
	s.expectCounts(map[string]int64{"figure:site-visitors": 1, "figure:site-views": 4, "figure:online": 1, "figure:page-views:/a": 3, "figure:page-online:/b": 1})

	_ = tabs[1].conn.Close()
	tabs[3].send(wire.Here{Token: "12345678", URL: "/b"})
	watcher.expect(wire.Count{Request: 1})
	watcher.send(wire.Watch{Request: 2, Key: wire.FigureKey("blog", wire.Online, "")})
	watcher.expect(wire.Count{Request: 2, Value: 1})
	_, _ = tabs[2].conn.Close(), tabs[3].conn.Close()
	watcher.expect(wire.Count{Request: 2})
}

func TestAVisitByBeaconAndSocketCountsOnce(t *testing.T) {
	t.Parallel()
	s, browser := startBlog(t, ""), browserAt("192.0.2.1")
	value := wire.VisitValue{Identity: wire.ByID, ID: [16]byte{9}, Token: [8]byte{1}, Referrer: "news.example"}
	s.beacon(browser, batch(1, 1, wire.Entry{Kind: wire.Visit, Key: "/", Visit: &value}))
	s.expectCounts(map[string]int64{"figure:page-online:/": 1})

	hashed := wire.VisitValue{Identity: wire.ByRegister, Register: hll.RegisterOf(value.ID[:])}
	event := hashed
	event.Event = "signup"
	tab := s.connect(browser, pageHi)
	tab.send(wire.Watch{Request: 1, Key: "hc:blog:figure:online"})
	tab.expectError(1, wire.CodeForbidden)
	for i, visit := range []*wire.VisitValue{&hashed, &hashed, &event} {
		tab.send(batch(1, uint64(i+1), wire.Entry{Kind: wire.Visit, Key: "/", Visit: visit}), wire.Here{Token: string(value.Token[:])})
		tab.expectAck()
	}
	s.expectCounts(map[string]int64{"uv:all": 1, "pv:all": 2, "ref-pv:all:news.example": 1, "event-pv:all:signup": 1, "figure:online": 1})

	watcher := s.connect(nil, adminHi)
	watcher.send(wire.Watch{Request: 1, Key: "hc:blog:figure:online"})
	watcher.expect(wire.Count{Request: 1, Value: 1})
	_ = tab.conn.Close()
	watcher.expect(wire.Count{Request: 1})
	s.beacon(browser, batch(1, 4, wire.Entry{Kind: wire.Visit, Key: "/", Visit: &value}))
	s.expectCounts(map[string]int64{"pv:all": 3, "figure:online": 0})
}

func TestAVisitCountsOnTheDayItWasMade(t *testing.T) {
	t.Parallel()
	// In this zone it is now between noon and one, far from a change of date.
	hours := 12 - time.Now().UTC().Hour()
	s := startCounting(t, fmt.Sprintf(`{"timezone":"Etc/GMT%+d"}`, -hours))
	noon := time.Now().In(time.FixedZone("", hours*3600))
	late := batch(1, 1, storageFreeView("/"))
	late.AgeMillis = uint64((14 * time.Hour).Milliseconds())
	s.beacon(browserAt("192.0.2.1"), late)
	s.expectCounts(map[string]int64{"pv:" + noon.AddDate(0, 0, -1).Format(time.DateOnly): 1, "pv:" + noon.Format(time.DateOnly): 0, "figure:online": 0})

	late.Sequence, late.AgeMillis = 2, wire.MaxAgeMillis+1
	tab := s.connect(browserAt("192.0.2.1"), pageHi)
	tab.send(late)
	tab.expectAck("0:too_old")
}

func TestStorageFreeVisitorsAreToldApartOnlyByTrustedHeaders(t *testing.T) {
	t.Parallel()
	direct := start(t, server.Config{})
	direct.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["*"]}`, `{}`)
	for s, want := range map[*running]int64{startBlog(t, ""): 3, direct: 1} {
		for i, address := range []string{"192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2", "2001:db8::1"} {
			s.beacon(browserAt(address), batch(byte(i), 1, storageFreeView("/")))
		}
		s.expectCounts(map[string]int64{"pv:all": 4, "unlinked:all": 4, "figure:online": want})
		// Under a random salt, two visitors share a register once in a few thousand runs.
		if got := s.countOf("hc:blog:uv:all"); got > want || got < (want+1)/2 {
			t.Errorf("%d visitors, want %d", got, want)
		}
	}
}

func TestBotsAreRefusedAndTheStatusSaysSo(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"origins":["`+blogOrigin+`","http://localhost:3000"]}`)
	s.expect(asAdmin, "GET /v1/sites/blog/status", "", `{"last_visit":null,"last_refusal":null}`)
	expectStatus := func(part string) {
		t.Helper()
		if body := string(s.do(asAdmin, "GET /v1/sites/blog/status", "").body); !strings.Contains(body, part) {
			t.Errorf("the status is %s, want %s", body, part)
		}
	}
	s.post(http.Header{"Origin": {"https://other.example"}}, message(pageHi))
	expectStatus(`"code":"origin_not_allowed"`)
	for i, agent := range []string{"Mozilla/5.0 (compatible; Googlebot/2.1)", headlessAgent} {
		bot := s.connect(http.Header{"Origin": {blogOrigin}, "User-Agent": {agent}}, pageHi)
		bot.send(batch(byte(i), 1, viewOf("/", 1)), wire.Here{})
		bot.expectAck("0:bot")
	}
	expectStatus(`"code":"bot"`)
	s.expectCounts(map[string]int64{"pv:all": 0, "figure:online": 0})

	s.beacon(http.Header{"Origin": {"http://localhost:3000"}, "User-Agent": {headlessAgent}}, batch(2, 1, viewOf("/a/", 1)))
	expectStatus(`"path":"/a"`)
	s.expectError(asPage, "GET /v1/sites/blog/status?site=blog", "", http.StatusForbidden, wire.CodeForbidden, "admin")
}

func TestWhoMayVisitAndReadFigures(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"public_counts":true}`)
	s.expect(asAdmin, "PUT /v1/sites/shop", `{"public_counts":true}`, `{}`)
	page := s.connect(browserAt("192.0.2.1"), pageHi)
	page.send(batch(1, 1, increment("hc:blog:pv:all", 5), viewOf("/", 1), add("hc:blog:uv:all", "x"), viewOf("", 1)))
	page.expectAck("0:forbidden", "2:forbidden", "3:invalid_key")
	for key, code := range map[string]wire.Code{
		"hc:blog:pv:all": wire.CodeForbidden, "hc:shop:figure:online": wire.CodeForbidden,
		"hc:blog:figure:mood": wire.CodeInvalidKey, "hc:blog:figure:page-views": wire.CodeInvalidKey,
	} {
		page.send(wire.Query{Request: 1, Keys: []string{key}})
		page.expectError(1, code)
	}
	page.send(wire.Watch{Request: 1, Key: "hc:blog:figure:site-views"})
	page.expect(wire.Count{Request: 1, Value: 1})

	siteless := s.connect(nil, adminHi)
	siteless.send(batch(1, 1, viewOf("/", 2)))
	siteless.expectAck("0:unknown_site")
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"public_counts":false}`, `{}`)
	backend := s.connect(nil, wire.Hello{Version: wire.Version, Site: "blog", Token: token})
	backend.send(batch(2, 1, viewOf("/", 2)))
	backend.expectAck()
	page.expectError(1, wire.CodeForbidden)
	s.expectCounts(map[string]int64{"pv:all": 2, "uv:all": 2})

	page.send(wire.Here{})
	page.expectFailure(wire.CodeMalformed)
}

func TestOnlyStoredVisitsAreCharged(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"visit_budget":2}`)
	tab := s.connect(browserAt("192.0.2.1"), pageHi)
	for _, sequence := range []uint64{1, 1, 1, 2, 2} {
		tab.send(batch(1, sequence, viewOf("/", 1)))
		tab.expectAck()
	}
	tab.send(batch(1, 3, viewOf("/", 1)))
	tab.expectAck("0:over_budget")
	s.beacon(browserAt("192.0.2.2"), batch(2, 1, viewOf("/", 2)))
	s.expectCounts(map[string]int64{"pv:all": 3})
}

func TestOneAddressHasABudgetOfVisitors(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{}`)
	tab := s.connect(browserAt("192.0.2.1"), pageHi)
	send := func(sequence uint64, count int, view func(int) wire.Entry, refusals ...string) {
		t.Helper()
		var entries []wire.Entry
		for i := range count {
			entries = append(entries, view(i))
		}
		tab.send(batch(1, sequence, entries...))
		tab.expectAck(refusals...)
	}
	send(1, 1001, func(i int) wire.Entry { return viewOf("/", i) }, "1000:over_budget")
	for sequence := uint64(2); sequence < 7; sequence++ {
		send(sequence, 1000, func(int) wire.Entry { return viewOf("/", 1) })
	}
	s.expectCounts(map[string]int64{"pv:all": 6000})
}

func TestOneAddressHasABudgetOfNewNames(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{}`)
	var events []wire.Entry
	for i := range 51 {
		event := viewOf("/", 1)
		event.Visit.Event = fmt.Sprint("e", i)
		events = append(events, event)
	}
	expectViews := func(want map[string]float64) {
		t.Helper()
		got := map[string]float64{}
		for _, row := range s.expect(asAdmin, "GET /v1/sites/blog/events", "", `{}`)["events"].([]any) {
			fields := row.(map[string]any)
			got[fields["name"].(string)] = fields["views"].(float64)
		}
		for name, views := range want {
			if got[name] != views {
				t.Errorf("%s happened %v times, want %v", name, got[name], views)
			}
		}
	}
	// An event's name weighs 100 of the 5,000.
	s.beacon(browserAt("192.0.2.1"), batch(1, 1, events...))
	expectViews(map[string]float64{"e49": 1, "e50": 0, "(other)": 1})
	s.beacon(browserAt("192.0.2.2"), batch(2, 1, events[50]))
	expectViews(map[string]float64{"e50": 1, "(other)": 1})
}
