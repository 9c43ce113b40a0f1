package sync

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

var (
	adminHi = wire.Hello{Version: wire.Version, Token: "token"}
	pageHi  = wire.Hello{Version: wire.Version, Site: "demo"}
	ownPage = access.Peer{Address: netip.MustParseAddr("192.0.2.1"), Origin: "http://counts.test", Host: "counts.test"}
	counted = wire.Batch{Sequence: 1, Entries: wire.AppendEntry(nil, wire.Entry{Kind: wire.Increment, Key: "n", Amount: 1})}
)

// failing is a real store whose writes first pass through a function.
type failing struct {
	store.Store
	before func() error
}

func (f *failing) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	if f.before != nil {
		if err := f.before(); err != nil {
			return nil, err
		}
	}
	return f.Store.Apply(ctx, batches...)
}

type fixture struct {
	*Gateway
	t   testing.TB
	url string
}

func start(t testing.TB, adjust func(*Limits), beforeApply func() error) *fixture {
	log := slog.New(slog.DiscardHandler)
	keys, limits := &failing{stores.Open(t), beforeApply}, LimitsFor(512<<20)
	if adjust != nil {
		adjust(&limits)
	}
	features := access.NewFeatures(keys, true)
	g := New(access.NewGate(features, adminHi.Token), features, log, limits)
	web := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if err := g.Upgrade(response, request, ownPage); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(func() {
		web.Close()
		g.Close()
		for _, held := range []*usage.Counter{g.handshakes, g.connections, g.pageBytes, g.tokenBytes, g.hub.watches, g.follows.pages.sending, g.follows.tokens.sending} {
			if held.Total() != 0 {
				t.Errorf("a share still holds %d", held.Total())
			}
		}
	})
	return &fixture{Gateway: g, t: t, url: "ws" + strings.TrimPrefix(web.URL, "http")}
}

func message(frames ...wire.Frame) (encoded []byte) {
	for _, frame := range frames {
		encoded = wire.Append(encoded, frame)
	}
	return encoded
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// dial connects, and sends any frames as one message.
func (f *fixture) dial(frames ...wire.Frame) *websocket.Conn {
	conn, answer, err := websocket.DefaultDialer.Dial(f.url, nil)
	f.must(err)
	f.must(answer.Body.Close())
	f.t.Cleanup(func() { _ = conn.Close() })
	f.must(conn.SetReadDeadline(time.Now().Add(10 * time.Second)))
	if len(frames) > 0 {
		f.must(conn.WriteMessage(websocket.BinaryMessage, message(frames...)))
	}
	return conn
}

// last returns the last frame of the next message.
func (f *fixture) last(conn *websocket.Conn) wire.Frame {
	f.t.Helper()
	_, data, err := conn.ReadMessage()
	f.must(err)
	frames, err := wire.Parse(data)
	f.must(err)
	return frames[len(frames)-1]
}

func (f *fixture) expectBusy(conn *websocket.Conn) {
	f.t.Helper()
	if got, ok := f.last(conn).(wire.Error); !ok || got.Code != wire.CodeBusy || !got.Transient {
		f.t.Fatalf("got %v, want busy", got)
	}
	if _, _, err := conn.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseTryAgainLater) {
		f.t.Fatal(err)
	}
	f.must(conn.Close())
}

func (f *fixture) expectWelcome(conn *websocket.Conn) {
	f.t.Helper()
	if got := f.last(conn); got != (wire.Welcome{}) {
		f.t.Fatal(got)
	}
}

func (f *fixture) await(held *usage.Counter, reached func(total int) bool) {
	f.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		total := held.Total()
		if reached(total) {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("stuck at %d", total)
		}
	}
}

func (f *fixture) onlySocket() (s *socket) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s = range f.sockets[1] {
		break
	}
	return s
}

func none(total int) bool { return total == 0 }

func TestFailureAndOverloadAreNeverAcked(t *testing.T) {
	t.Parallel()
	for code, f := range map[wire.Code]*fixture{
		wire.CodeStorageFailed: start(t, nil, func() error { return errors.New("disk") }),
		wire.CodeBusy:          start(t, func(l *Limits) { l.Applies = 0 }, nil),
	} {
		if got, ok := f.last(f.dial(adminHi, counted)).(wire.Retry); !ok || got.Code != code || got.Sequence != 1 {
			t.Errorf("got %v, want a retry for %s", got, code)
		}
	}
}

func TestAPanicFailsOneConnection(t *testing.T) {
	t.Parallel()
	f := start(t, nil, func() error { panic("bug") })
	f.expectBusy(f.dial(adminHi, counted))
	f.expectWelcome(f.dial(adminHi))
}

func TestConnectionLimits(t *testing.T) {
	t.Parallel()
	f := start(t, func(l *Limits) { l.Connections, l.Handshakes.PerAddress = usage.Limit{Total: 3, PerAddress: 1}, 4 }, nil)
	page := f.dial(pageHi)
	f.expectWelcome(page)
	f.expectBusy(f.dial(pageHi))
	f.expectWelcome(f.dial(adminHi))
	f.expectWelcome(f.dial(adminHi))
	f.expectBusy(f.dial(adminHi))
	f.must(page.Close())
	f.await(f.connections, func(total int) bool { return total == 2 })
	f.expectWelcome(f.dial(pageHi))

	f.await(f.handshakes, none)
	for range 4 {
		f.dial()
	}
	f.await(f.handshakes, func(total int) bool { return total == 4 })
	f.expectBusy(f.dial())
}

func TestWatchLimits(t *testing.T) {
	t.Parallel()
	for _, adjust := range []func(*Limits){
		func(l *Limits) { l.WatchedKeys = 1 }, func(l *Limits) { l.Watches.Total = 1 }, func(l *Limits) { l.Watches.PerAddress = 1 },
	} {
		f := start(t, adjust, nil)
		conn := f.dial(pageHi, wire.Watch{Request: 1, Key: "demo:hll:a"}, wire.Watch{Request: 2, Key: "demo:hll:b"})
		if got, ok := f.last(conn).(wire.Error); !ok || got.Request != 2 || got.Code != wire.CodeBusy {
			t.Error(got)
		}
	}
}

func TestSilentPeersAreDropped(t *testing.T) {
	const silence = 400 * time.Millisecond
	f := start(t, func(l *Limits) { l.HelloTimeout, l.IdleTimeout, l.PingInterval = silence, silence, silence/8 }, nil)
	mute, deaf, alive := f.dial(), f.dial(adminHi), f.dial(adminHi)
	f.expectWelcome(alive)
	pings, pong := 0, alive.PingHandler()
	alive.SetPingHandler(func(data string) error {
		pings++
		if pings == 16 {
			f.must(alive.WriteMessage(websocket.BinaryMessage, message(wire.Ping{})))
		}
		return pong(data)
	})
	if got := f.last(alive); got != (wire.Pong{}) {
		t.Fatalf("a peer that answers pings got %v", got)
	}
	f.expectBusy(mute)
	deaf.SetPingHandler(func(string) error { return nil })
	f.expectWelcome(deaf)
	f.expectBusy(deaf)
}

func TestASlowReaderIsDropped(t *testing.T) {
	f := start(t, func(l *Limits) { l.WriteTimeout = 200 * time.Millisecond }, nil)
	slow := f.dial(pageHi)
	f.expectWelcome(slow)
	f.must(slow.SetWriteDeadline(time.Now().Add(10 * time.Second)))
	refused := bytes.Repeat(message(wire.Query{Request: 1, Keys: []string{strings.Repeat("k", 80)}}), wire.MaxFrames)
	var err error
	for err == nil {
		err = slow.WriteMessage(websocket.BinaryMessage, refused)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		t.Fatal("the server kept the connection")
	}
	f.await(f.connections, none)
	f.expectWelcome(f.dial(pageHi))
}

func TestPushesThatPileUpDropTheReader(t *testing.T) {
	t.Parallel()
	f := start(t, func(l *Limits) { l.WriteTimeout = time.Hour }, nil)
	f.expectWelcome(f.dial(adminHi))
	s := f.onlySocket()
	for pushed := 0; s.reasonToEnd() == nil; pushed++ {
		s.push(wire.Error{Message: strings.Repeat("x", 1000)})
		if pushed > 100_000 {
			t.Fatal("100 MB were queued for a peer that reads nothing")
		}
	}
	f.await(f.connections, none)
}

func TestLargeMessagesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	f := start(t, func(l *Limits) { l.PageBytes.PerAddress = 16 << 10 }, nil)
	large := wire.Query{Request: 1}
	for range 100 {
		large.Keys = append(large.Keys, strings.Repeat("k", 1000))
	}
	stalled := f.dial()
	unfinished, err := stalled.NextWriter(websocket.BinaryMessage)
	f.must(err)
	_, err = unfinished.Write(message(pageHi, large))
	f.must(err)
	f.await(f.pageBytes, func(total int) bool { return total > 64<<10 })

	f.expectBusy(f.dial(pageHi, large))
	f.expectWelcome(f.dial(pageHi))
	if got := f.last(f.dial(adminHi, large)); got != (wire.Count{Request: 1}) {
		t.Fatalf("a token holder got %v", got)
	}
	f.must(unfinished.Close())
	if got := f.last(stalled).(wire.Error); got.Request != 1 {
		t.Fatalf("the message that was alone got %v", got)
	}
}

func FuzzMessage(f *testing.F) {
	sketch := new(hll.Sketch)
	sketch.AddString("x")
	entries := wire.AppendEntry(nil, wire.Entry{Kind: wire.Raise, Key: "demo:hll:a", Registers: sketch})
	entries = wire.AppendEntry(entries, wire.Entry{Kind: wire.SetBits, Key: "demo:bits:a", Bits: bitmap.Of(1, 1<<20)})
	plain := message(wire.Batch{Sequence: 1, Entries: entries}, counted)
	size := byte(len(plain))
	for _, hello := range []wire.Hello{adminHi, pageHi} {
		f.Add(append(message(hello), plain...))
		f.Add(message(hello, wire.Query{Request: 1, Keys: []string{"a", "b"}}, wire.Watch{Request: 2, Key: "demo:hll:a"}, wire.Unwatch{Request: 2}, wire.Ping{}))
		f.Add(message(hello, wire.Follow{Request: 1, Key: "demo:bits:a", Have: 7}, wire.Follow{Request: 1},
			wire.Batch{Sequence: 2, Entries: wire.AppendEntry(nil, wire.Entry{Kind: wire.Claim, Key: "demo:bits:a", Bits: bitmap.Of(3)})}))
		// Both codecs can hold bytes as they are, which the fuzzer can then change.
		f.Add(message(hello, wire.Compressed{Codec: wire.Deflate, Size: len(plain), Data: append([]byte{1, size, 0, ^size, 0xff}, plain...)}))
		f.Add(message(hello, wire.Compressed{Codec: wire.Zstd, Size: len(plain), Data: append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0x20, size, size<<3 | 1, size >> 5, 0}, plain...)}))
	}
	applied := false
	g := start(f, nil, func() error { applied = true; return nil })
	f.Fuzz(func(t *testing.T, body []byte) {
		applied = false
		answer, failure := g.Exchange(t.Context(), ownPage, bytes.NewReader(body))
		frames, err := wire.Parse(answer)
		switch {
		case err != nil:
			t.Fatalf("the answer cannot be parsed: %v", err)
		case failure == nil && frames[0] != (wire.Welcome{}):
			t.Fatalf("the answer starts with %v", frames[0])
		case failure != nil && (applied || failure.Transient()):
			t.Fatalf("failed with %v; reached the store: %t", failure, applied)
		}
	})
}
