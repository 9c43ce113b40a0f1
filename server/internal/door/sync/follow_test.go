package sync

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

// scramble replaces a key with 64 KiB of random bits, and returns them.
func (f *fixture) scramble(key string, seed uint64) wire.Value {
	random, bits := rand.New(rand.NewPCG(seed, 0)), new(bitmap.Bitmap)
	for id := uint32(0); id < 1<<19; id += 1 + random.Uint32N(16) {
		bits.Set(id)
	}
	_, err := f.follows.store.Apply(f.t.Context(), store.Batch{Changes: []store.Change{{Op: store.Delete, Key: key}, {Op: store.SetBits, Key: key, Bits: bits.Clone()}}})
	f.must(err)
	return wire.Value{Bits: bits}
}

// followAll follows keys one after another, and returns the first refusal.
func (f *fixture) followAll(hello wire.Hello, keys ...string) (refusal wire.Error) {
	conn := f.dial(hello)
	f.expectWelcome(conn)
	for i, key := range keys {
		f.must(conn.WriteMessage(websocket.BinaryMessage, message(wire.Follow{Request: uint64(i + 1), Key: key})))
		if refusal, refused := f.last(conn).(wire.Error); refused {
			return refusal
		}
	}
	return refusal
}

func TestPagesMeetFollowLimitsThatSpareTokenHolders(t *testing.T) {
	t.Parallel()
	keys := []string{"demo:bits:a", "demo:bits:b", "demo:bits:c"}
	for name, adjust := range map[string]func(*Limits){
		"followers": func(l *Limits) { l.Watches.PerAddress = 2 },
		"memory":    func(l *Limits) { l.FollowedBytes.PerAddress = 200 << 10 },
		"bandwidth": func(l *Limits) { l.UpdateBytes = 100 << 10 },
	} {
		f := start(t, adjust, nil)
		for _, key := range keys {
			f.scramble(key, 1)
		}
		if got := f.followAll(pageHi, keys...); got.Code != wire.CodeBusy || !got.Transient || got.Request == 1 {
			t.Errorf("%s: a page got %+v, want busy for a later key", name, got)
		}
		if got := f.followAll(adminHi, keys...); got.Code != "" {
			t.Errorf("%s: a token holder got %+v", name, got)
		}
	}
}

func TestAFollowerThatStopsReadingQueuesLittleAndCatchesUp(t *testing.T) {
	t.Parallel()
	f := start(t, func(l *Limits) { l.FollowInterval, l.WriteTimeout = time.Millisecond, time.Hour }, nil)
	conn, held := f.dial(adminHi), map[uint64]*wire.Value{}
	f.expectWelcome(conn)
	f.must(conn.SetReadDeadline(time.Now().Add(time.Minute)))
	for request := range uint64(wire.MaxFollows) {
		held[request+1] = new(wire.Value)
		f.must(conn.WriteMessage(websocket.BinaryMessage, message(wire.Follow{Request: request + 1, Key: "k"})))
		f.last(conn)
	}
	s := f.onlySocket()
	var want wire.Value
	for seed, stuck := uint64(0), 0; stuck < 10; seed++ {
		want = f.scramble("k", seed)
		s.mu.Lock()
		queued := len(s.queue)
		s.mu.Unlock()
		if queued > flushAt+wire.MaxFollowedBytes {
			t.Fatalf("%d bytes are queued", queued)
		} else if stuck++; queued < flushAt {
			stuck = 0
		}
	}
	behind := len(held)
	for digest := want.Digest(); behind > 0; {
		_, data, err := conn.ReadMessage()
		f.must(err)
		frames, err := wire.Parse(data)
		f.must(err)
		for _, frame := range frames {
			update := frame.(wire.Update)
			if f.must(held[update.Request].Apply(update.Change)); held[update.Request].Digest() == digest {
				behind--
			}
		}
	}
}

func TestBandwidthIsPerAddressAndWindow(t *testing.T) {
	t.Parallel()
	b, now, address := &bandwidth{limit: 100}, time.Now(), ownPage.Address
	if !b.spend(address, 100, now) || b.spend(address, 1, now) {
		t.Error("the limit is not at 100 bytes")
	}
	spared := 0
	for i := range 3 {
		if b.spend(netip.MustParseAddr("198.51.100."+strconv.Itoa(i)), 1, now) {
			spared++
		}
	}
	if spared < 2 || !b.spend(address, 1, now.Add(bandwidthWindow+1)) {
		t.Errorf("%d of 3 other addresses were spared, or the next window was not", spared)
	}
}

func TestACrowdedKeysFollowersTakeTurnsAndAllCatchUp(t *testing.T) {
	t.Parallel()
	const crowd, perTick = 10, 3
	f := start(t, func(l *Limits) { l.FollowInterval, l.FollowersPerTick = time.Hour, perTick }, nil)
	conn := f.dial(adminHi)
	f.expectWelcome(conn)
	for request := range uint64(crowd) {
		f.must(conn.WriteMessage(websocket.BinaryMessage, message(wire.Follow{Request: request + 1, Key: "k"})))
		f.last(conn)
	}
	_, err := f.follows.store.Apply(t.Context(), store.Batch{Changes: []store.Change{{Op: store.SetBits, Key: "k", Bits: bitmap.Of(1)}}})
	f.must(err)
	// The hub's own goroutine reads the key, since there may be only one reader. The ticks are the test's.
	key, read, err := f.follows.ask(f.onlySocket().caller, "k")
	f.must(err)
	defer f.follows.release(key)
	f.must(f.follows.await(read))
	behind := crowd
	for _, tell := range []func(context.Context){f.follows.publish, f.follows.sweep, f.follows.publish, f.follows.publish} {
		tell(t.Context())
		before := behind
		behind = 0
		f.follows.mu.Lock()
		f.follows.ticks++
		for follower := range key.followers {
			if follower.version != key.history.version {
				behind++
			}
		}
		f.follows.mu.Unlock()
		if updated := before - behind; updated < 1 || updated > perTick {
			t.Fatalf("a tick updated %d followers, want 1 to %d", updated, perTick)
		}
	}
	if behind > 0 {
		t.Errorf("%d followers are behind after all had a turn", behind)
	}
}
