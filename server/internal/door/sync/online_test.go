package sync

import (
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
)

func TestADeadLinkGoesOffline(t *testing.T) {
	t.Parallel()
	if silence := LimitsFor(512 << 20).IdleTimeout; silence >= time.Minute {
		t.Errorf("a dead link stays online for %v", silence)
	}
	f := start(t, func(l *Limits) { l.IdleTimeout, l.PingInterval = 2*time.Second, 250*time.Millisecond }, nil)
	// A ping may part the Welcome from an answer that is slow to follow it, so the watch comes after.
	watcher := f.dial(adminHi)
	f.expectWelcome(watcher)
	f.must(watcher.WriteMessage(websocket.BinaryMessage, message(wire.Watch{Request: 1, Key: wire.FigureKey("demo", wire.Online, "")})))
	for _, want := range []int64{0, 1, 0} {
		if want == 1 {
			// It is never read, and so answers no ping.
			f.dial(pageHi, wire.Here{URL: "/"})
		}
		if got := f.last(watcher); got != (wire.Count{Request: 1, Value: want}) {
			t.Fatalf("got %v, want %d online", got, want)
		}
	}
}
