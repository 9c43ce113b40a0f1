package server_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// startTwoBlogs runs two servers, each with an address of the same engine. The first writes the bitmaps.
func startTwoBlogs(t *testing.T, first, second string) (a, b *running) {
	a = start(t, server.Config{Store: "redis://" + first, TrustedProxies: loopbacks})
	a.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["`+blogOrigin+`"]}`, `{}`)
	return a, start(t, server.Config{Store: "redis://" + second, TrustedProxies: loopbacks})
}

func (s *running) openTab(writer byte, visitor, url string) {
	tab := s.connect(browserAt("192.0.2.1"), pageHi)
	tab.send(batch(writer, 1, viewOf(url, 1)), wire.Here{Token: strings.Repeat(visitor, 8)})
	tab.expectAck()
}

// awaitFigures takes keys without their "hc:blog:figure:".
func (s *running) awaitFigures(want map[string]int64) {
	s.t.Helper()
	for figure, count := range want {
		testbed.Eventually(s.t, figure, func() bool { return s.countOf("hc:blog:figure:"+figure) == count })
	}
}

func (s *running) awaitStatusWith(part string) {
	s.t.Helper()
	testbed.Eventually(s.t, "a status with "+part, func() bool {
		return strings.Contains(string(s.do(asAdmin, "GET /v1/sites/blog/status", "").body), part)
	})
}

func TestAVisitorOnTwoServersCountsOnce(t *testing.T) {
	t.Parallel()
	engine := testbed.StartRedis(t)
	a, b := startTwoBlogs(t, engine, engine)
	watcher := b.connect(nil, adminHi)
	watcher.send(wire.Watch{Request: 1, Key: wire.FigureKey("blog", wire.PageOnline, "/a")})
	watcher.expect(wire.Count{Request: 1})
	a.openTab(1, "x", "/both")
	b.openTab(2, "x", "/both")
	a.openTab(3, "y", "/a")
	a.beacon(browserAt("192.0.2.2"), batch(4, 1, storageFreeView("/first")))
	watcher.expect(wire.Count{Request: 1, Value: 1})
	b.beacon(browserAt("192.0.2.2"), batch(4, 2, storageFreeView("/second")))
	for _, s := range []*running{a, b} {
		s.awaitFigures(map[string]int64{"page-online:/first": 0, "page-online:/second": 1})
		s.expectCounts(map[string]int64{"figure:online": 3, "figure:page-online:/both": 1, "figure:page-online:/a": 1})
	}

	// A server that starts after a clean stop has never heard of the stopped one's visitors.
	a.stop()
	start(t, server.Config{Store: "redis://" + engine}).expectCounts(map[string]int64{"figure:online": 2, "figure:page-online:/a": 0})
	watcher.expect(wire.Count{Request: 1})
}

func TestUsersAreOnlineAndErasedThroughAnyServer(t *testing.T) {
	t.Parallel()
	engine := testbed.StartRedis(t)
	a, b := startTwoBlogs(t, engine, engine)
	stream := b.openStream(asAdmin)
	expectEvent := func(want string) {
		t.Helper()
		if got := nextEvent(stream); got != want {
			t.Fatalf("got the event %q, want %q", got, want)
		}
	}
	ann := a.connectUser("ann")
	expectEvent(`join {"user":"ann"}`)
	b.expect(asAdmin, "GET /v1/sites/blog/users/online?user=ann", "", `{"count":1,"online":true,"users":["ann"]}`)
	a.connectUser("bob")
	b.connectUser("bob")
	b.connectUser("cat")
	expectEvent(`join {"user":"bob"}`)
	expectEvent(`join {"user":"cat"}`)
	b.awaitBitCount("hc:blog:online", 3)
	start(t, server.Config{Store: "redis://" + engine}).expect(asAdmin, "GET /v1/bitcount?key=hc:blog:online", "", `{"count":3}`)

	b.expect(asAdmin, "DELETE /v1/sites/blog/users?user=ann", "", `{"existed":true}`)
	expectEvent(`leave {"user":"ann"}`)
	if frame, told := ann.next().(wire.Error); !told || !strings.Contains(frame.Message, "erased") {
		t.Fatalf("an erased user's socket got %v", frame)
	}
	b.awaitBitCount("hc:blog:online", 2)

	a.stop()
	b.connectUser("dan")
	expectEvent(`join {"user":"dan"}`)
	b.awaitBitCount("hc:blog:online", 3)
	b.expect(asAdmin, "GET /v1/sites/blog/users/online", "", `{"users":["bob","cat","dan"]}`)
}

func TestAStatusIsTheNewestOfAllServers(t *testing.T) {
	t.Parallel()
	engine := testbed.StartRedis(t)
	a, b := startTwoBlogs(t, engine, engine)
	a.openTab(1, "x", "/a")
	b.post(pageAt("192.0.2.1"), message(pageHi, batch(2, 1, viewOf("", 1))))
	a.awaitStatusWith(`"last_refusal":{`)
	b.awaitStatusWith(`"path":"/a"`)
	b.expect(asAdmin, "DELETE /v1/sites/blog", "", `{}`)
	b.expect(asAdmin, "PUT /v1/sites/blog", `{}`, `{}`)
	a.awaitStatusWith(`{"last_visit":null,"last_refusal":null,"refusals":[]}`)
	b.expect(asAdmin, "GET /v1/sites/blog/status", "", `{"last_visit":null,"last_refusal":null}`)
}

// engineProxy forwards connections to an engine, and can cut them.
type engineProxy struct {
	net.Listener
	mu    sync.Mutex
	isCut bool
	open  []net.Conn
}

func startEngineProxy(t *testing.T, engine string) *engineProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	proxy := &engineProxy{Listener: listener}
	t.Cleanup(func() { _ = proxy.Close() })
	go func() {
		for near, err := proxy.Accept(); err == nil; near, err = proxy.Accept() {
			proxy.connect(near, engine)
		}
	}()
	return proxy
}

func (p *engineProxy) connect(near net.Conn, engine string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isCut {
		if far, err := net.Dial("tcp", engine); err == nil {
			p.open = append(p.open, near, far)
			go func() { _, _ = io.Copy(near, far) }()
			go func() { _, _ = io.Copy(far, near) }()
			return
		}
	}
	_ = near.Close()
}

func (p *engineProxy) cut(isCut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.open {
		_ = conn.Close()
	}
	p.isCut, p.open = isCut, nil
}

// To the others, a server that is cut off is one that was killed.
func TestASilentServersVisitorsGoOfflineUntilItIsBack(t *testing.T) {
	t.Parallel()
	engine := testbed.StartRedis(t)
	proxy := startEngineProxy(t, engine)
	a, b := startTwoBlogs(t, proxy.Addr().String(), engine)
	a.openTab(1, "x", "/")
	b.openTab(2, "y", "/")
	a.connectUser("ann")
	b.connectUser("bob")
	for _, step := range []struct {
		isCut  bool
		online int64
	}{{false, 2}, {true, 1}, {false, 2}} {
		if step.isCut || proxy.isCut {
			proxy.cut(step.isCut)
		}
		b.awaitFigures(map[string]int64{"online": step.online, "users-online": step.online})
		b.awaitBitCount("hc:blog:online", int(step.online))
	}
	a.awaitFigures(map[string]int64{"online": 2, "users-online": 2})
}
