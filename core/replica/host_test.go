package replica

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

// host drives a replica by hand.
type host struct {
	*Replica
	t   *testing.T
	now int64
	// frames is what went out in the last expect, and wait what Step then asked for.
	frames []wire.Frame
	wait   int64
}

var me = wire.Writer{'m'}

func newHost(t *testing.T, config Config) *host {
	if config.Writer == (wire.Writer{}) {
		config.Writer = me
	}
	return &host{Replica: New(config), t: t, now: 1_700_000_000_000}
}

func onlineHost(t *testing.T, config Config) *host {
	h := newHost(t, config)
	h.connect("")
	h.Events()
	return h
}

// connect completes a dial, and expects that frames follow the Hello.
func (h *host) connect(frames string) {
	h.t.Helper()
	h.expect("dial")
	h.Opened(h.now)
	h.expect(strings.TrimSpace("hello " + frames))
	h.hear(wire.Welcome{})
}

// run steps until Wait, and describes the actions. A batch reads as writer, sequence/settled.
func (h *host) run() string {
	h.t.Helper()
	var words []string
	for h.frames = nil; ; {
		action := h.Step(h.now)
		if action.Kind == Wait {
			h.wait = action.WaitMillis
			return strings.Join(words, " ")
		}
		if action.Kind != Send {
			words = append(words, map[ActionKind]string{Dial: "dial", Post: "post", Hangup: "hangup"}[action.Kind])
		}
		if action.Message != nil {
			frames, err := wire.Parse(action.Message)
			h.must(err)
			h.frames, words = append(h.frames, frames...), append(words, describe(frames))
		}
	}
}

func describe(frames []wire.Frame) string {
	var words []string
	for _, frame := range frames {
		if b, ok := frame.(wire.Batch); ok {
			words = append(words, fmt.Sprintf("%c%d/%d", b.Writer[0], b.Sequence, b.Settled))
		} else {
			words = append(words, strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", frame), "wire.")))
		}
	}
	return strings.Join(words, " ")
}

func (h *host) expect(want string) {
	h.t.Helper()
	if got := h.run(); got != want {
		h.t.Fatalf("did %q, want %q", got, want)
	}
}

// sleep expects nothing to do, and then lets the wait run out.
func (h *host) sleep() {
	h.t.Helper()
	h.expect("")
	if h.wait <= 0 {
		h.t.Fatalf("no timer is set: %d", h.wait)
	}
	h.now += h.wait
}

func (h *host) hear(frames ...wire.Frame) {
	var message []byte
	for _, frame := range frames {
		message = wire.Append(message, frame)
	}
	h.Receive(h.now, message)
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) hll(key string) *HLL {
	h.t.Helper()
	value, err := h.HLL(key)
	h.must(err)
	return value
}

func (h *host) bitmap(key string) *Bitmap {
	h.t.Helper()
	value, err := h.Bitmap(key)
	h.must(err)
	return value
}

// sealIncrements seals count batches of one increment each.
func (h *host) sealIncrements(count int) (ticket uint64) {
	h.t.Helper()
	for range count {
		h.must(h.Increment("n", 1))
		ticket = h.Seal(h.now)
	}
	return ticket
}

// entries returns those of the batches that went out in the last expect.
func (h *host) entries() (all []wire.Entry) {
	h.t.Helper()
	for _, frame := range h.frames {
		if b, ok := frame.(wire.Batch); ok {
			entries, err := wire.ParseEntries(b.Entries)
			h.must(err)
			all = append(all, entries...)
		}
	}
	return all
}

// take returns the new events of one kind, and drops the others.
func (h *host) take(kind EventKind) (events []Event) {
	for _, event := range h.Events() {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
