package client_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/client"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T) client.Config {
	url, stop := runServer()
	t.Cleanup(stop)
	return client.Config{Server: url, Token: token}
}

func dial(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	c, err := client.Dial(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func expectCount(t *testing.T, c *client.Client, key string, want int64) {
	t.Helper()
	if got, err := c.Count(t.Context(), key); err != nil || got != want {
		t.Errorf("%s counts %d (%v), want %d", key, got, err, want)
	}
}

func expectCode(t *testing.T, err error, want wire.Code) {
	t.Helper()
	if named, ok := errors.AsType[*client.Error](err); !ok || named.Code != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestConcurrentWritersShareAClient(t *testing.T) {
	t.Parallel()
	const writers, each = 8, 2000
	c := dial(t, serve(t))
	sketch, bits := c.HLL("h"), c.Bitmap("b")
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			for i := w * each; i < (w+1)*each; i++ {
				err := errors.Join(sketch.AddString(strconv.Itoa(i)), bits.Set(uint32(i)), bits.Clear(uint32(i&^1)), c.Increment("n", 2))
				if i%500 == 0 {
					err = errors.Join(err, c.Flush(t.Context()))
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	var want hll.Sketch
	for i := range writers * each {
		want.AddString(strconv.Itoa(i))
	}
	expectCount(t, c, "h", int64(want.Count()))
	expectCount(t, c, "n", 2*writers*each)
	fetched, err := c.FetchBitmap(t.Context(), "b")
	check(t, err)
	if fetched.Count() != writers*each/2 || !fetched.Get(1) || !bits.LocalGet(1) || bits.LocalGet(0) || sketch.LocalCount() != want.Count() {
		t.Errorf("fetched %d bits; the local count is %d", fetched.Count(), sketch.LocalCount())
	}
	check(t, c.Close())
}

func TestARefusalIsReportedOnceAndTheRestIsStored(t *testing.T) {
	t.Parallel()
	config, heard := serve(t), make(chan error, 1)
	config.OnError = func(err error) { heard <- err }
	c := dial(t, config)
	check(t, c.Increment("n", 1), c.HLL("n").AddString("x"), c.HLL("h").AddString("x"))
	expectCode(t, <-heard, wire.CodeWrongType)
	err := c.Flush(t.Context())
	if named, ok := errors.AsType[*client.Error](err); !ok || named.Key != "n" {
		t.Errorf("got %v", err)
	}
	check(t, c.Flush(t.Context()))
	expectCount(t, c, "h", 1)

	_, err = c.Count(t.Context(), "h", "n")
	expectCode(t, err, wire.CodeWrongType)
	_, err = c.FetchSketch(t.Context(), "n")
	expectCode(t, err, wire.CodeWrongType)
}

func TestWatchSeesAnotherClientWithNoFlush(t *testing.T) {
	t.Parallel()
	config := serve(t)
	watcher, writer := dial(t, config), dial(t, config)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	counts, err := watcher.Watch(ctx, "h")
	check(t, err)
	first := <-counts
	check(t, writer.HLL("h").AddString("a", "b"))
	second := <-counts
	cancel()
	if _, open := <-counts; first != 0 || second != 2 || open {
		t.Errorf("got %d, then %d; open: %v", first, second, open)
	}
}

func TestManyKeysAreCompressed(t *testing.T) {
	t.Parallel()
	const keys, prefix = 3000, "site:blog:2026-01-01:views:/posts/"
	config := serve(t)
	config.MaxKeys = 1000
	c := dial(t, config)
	for i := range keys {
		check(t, c.Increment(prefix+strconv.Itoa(i), 1))
	}
	expectCount(t, c, prefix+"2999", 1)
	if stats := c.Stats(); stats.BytesSent == 0 || stats.BytesSent > keys*uint64(len(prefix))/4 || stats.UnackedBatches > 0 {
		t.Errorf("%+v", stats)
	}
}

func TestForgetMakesRoom(t *testing.T) {
	t.Parallel()
	config := serve(t)
	config.MaxKeys = 1
	c := dial(t, config)
	a, b := c.HLL("a"), c.HLL("b")
	check(t, a.AddString("1"))
	if err := b.AddString("1"); !errors.Is(err, replica.ErrTooManyKeys) {
		t.Fatal(err)
	}
	c.Forget("a")
	check(t, b.AddString("1"))
	c.Forget("b")
	check(t, a.AddString("2"))
	expectCount(t, c, "a", 2)
}

func TestDialFailsAtOnce(t *testing.T) {
	t.Parallel()
	config := serve(t)
	config.Token = "wrong"
	_, err := client.Dial(t.Context(), config)
	expectCode(t, err, wire.CodeUnauthorized)

	other := httptest.NewServer(http.NotFoundHandler())
	for _, want := range []string{"404", "refused"} {
		if _, err := client.Dial(t.Context(), client.Config{Server: other.URL}); !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		other.Close()
	}
}

// stalledServer welcomes a client and then acks nothing until resume is closed.
func stalledServer(t *testing.T, resume <-chan struct{}) string {
	stalled := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		for answer := wire.Append(nil, wire.Welcome{}); ; answer = wire.Append(nil, wire.Pong{}) {
			_, message, err := conn.ReadMessage()
			frames, _ := wire.Parse(message)
			for _, frame := range frames {
				if batch, ok := frame.(wire.Batch); ok {
					<-resume
					answer = wire.Append(answer, wire.Ack{Writer: batch.Writer, Sequence: batch.Sequence})
				}
			}
			if err != nil || conn.WriteMessage(websocket.BinaryMessage, answer) != nil {
				return
			}
		}
	}))
	t.Cleanup(stalled.Close)
	return stalled.URL
}

func TestAFullBacklogHoldsWritesBack(t *testing.T) {
	resume := make(chan struct{})
	c := dial(t, client.Config{Server: stalledServer(t, resume), Timeout: time.Second})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	// One batch goes out alone, so that the server stalls on a frame that is not compressed.
	check(t, c.Increment("n", 1))
	if err := c.Flush(t.Context()); !errors.Is(err, client.ErrUnreachable) {
		t.Fatal(err)
	}
	var err error
	for ; err == nil; err = c.Increment("n", 1) {
		if err := c.Flush(cancelled); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	if batches := c.Stats().UnackedBatches; !errors.Is(err, client.ErrUnreachable) || batches != 10_000 {
		t.Fatalf("%v, with %d batches", err, batches)
	}
	close(resume)
	check(t, c.Increment("n", 1))
	if err := c.Close(); !errors.Is(err, client.ErrUnflushed) {
		t.Errorf("Close returned %v", err)
	}
	if _, err := c.Count(t.Context(), "n"); !errors.Is(err, client.ErrClosed) || !errors.Is(c.Increment("n", 1), client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
