package client_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/client"
)

func follow(t *testing.T, c *client.Client, key string) *client.Follower {
	t.Helper()
	f, err := c.Follow(t.Context(), key)
	check(t, err)
	return f
}

// awaitCount looks again only when told of a change, so it also fails if a change goes untold.
func awaitCount(t *testing.T, f *client.Follower, want int64) {
	t.Helper()
	for f.Count() != want {
		select {
		case _, open := <-f.Changed():
			if !open {
				t.Fatalf("the following ended: %v", f.Err())
			}
		case <-time.After(30 * time.Second):
			t.Fatalf("the view counts %d, want %d", f.Count(), want)
		}
	}
}

func TestAFollowerSeesAnotherClientsChangesAndItsOwnAtOnce(t *testing.T) {
	t.Parallel()
	config := serve(t)
	reader, writer := dial(t, config), dial(t, config)
	check(t, writer.Bitmap("b").Set(1, 70_000), writer.Flush(t.Context()))
	bits, sketch, counter := follow(t, reader, "b"), follow(t, reader, "h"), follow(t, reader, "n")
	if !bits.Get(70_000) || bits.Count() != 2 || bits.Sketch() != nil || sketch.Sketch() != nil || counter.Get(0) {
		t.Fatalf("the first value has %d bits", bits.Count())
	}

	check(t, reader.Bitmap("b").Clear(1), reader.Increment("n", 5))
	if bits.Get(1) || counter.Count() != 5 {
		t.Errorf("own writes do not show: bit %v, counter %d", bits.Get(1), counter.Count())
	}
	<-bits.Changed()

	check(t, writer.Bitmap("b").Set(2, 3, 4), writer.HLL("h").AddString("a", "b", "c"), writer.Increment("n", 100))
	awaitCount(t, bits, 4)
	awaitCount(t, sketch, 3)
	awaitCount(t, counter, 105)
	if bits.Bitmap().Clear(2); !bits.Get(2) || sketch.Sketch().Count() != 3 {
		t.Error("a copy is not one")
	}
}

func TestARefusedWriteIsTakenOffTheView(t *testing.T) {
	t.Parallel()
	c := dial(t, serve(t))
	check(t, c.Increment("n", 1<<63-1), c.Flush(t.Context()))
	f := follow(t, c, "n")
	check(t, c.Increment("n", 1))
	if err := c.Flush(t.Context()); err == nil {
		t.Fatal("an overflow was stored")
	}
	awaitCount(t, f, 1<<63-1)
}

func TestFollowersOfOneKeyEndApart(t *testing.T) {
	t.Parallel()
	config := serve(t)
	c, writer := dial(t, config), dial(t, config)
	ctx, cancel := context.WithCancel(t.Context())
	brief, err := c.Follow(ctx, "n")
	check(t, err)
	lasting := follow(t, c, "n")
	cancel()
	if _, open := <-brief.Changed(); open || !errors.Is(brief.Err(), context.Canceled) {
		t.Fatalf("open %v, error %v", open, brief.Err())
	}
	check(t, writer.Increment("n", 7))
	awaitCount(t, lasting, 7)

	check(t, c.Close())
	for range lasting.Changed() { //nolint:revive // drains it
	}
	if _, err := c.Follow(t.Context(), "n"); !errors.Is(err, client.ErrClosed) || !errors.Is(lasting.Err(), client.ErrClosed) || lasting.Count() != 7 {
		t.Errorf("after Close: %v, %v, count %d", err, lasting.Err(), lasting.Count())
	}
}

func TestATooLargeValueCannotBeFollowed(t *testing.T) {
	t.Parallel()
	c := dial(t, serve(t))
	ids := make([]uint32, wire.MaxFollowedBytes)
	for i := range ids {
		ids[i] = uint32(i) * 20
	}
	check(t, c.Bitmap("b").Set(ids...), c.Flush(t.Context()))
	_, err := c.Follow(t.Context(), "b")
	expectCode(t, err, wire.CodeTooLarge)
	expectCount(t, c, "b", int64(len(ids)))
}

func TestEachBitHasOneWinner(t *testing.T) {
	t.Parallel()
	const racers, seats = 4, 25
	config := serve(t)
	var wins [seats]atomic.Int32
	var running sync.WaitGroup
	for range racers {
		hall := dial(t, config).Bitmap("hall")
		running.Go(func() {
			for seat := range uint32(seats) {
				won, err := hall.Claim(t.Context(), seat)
				if err != nil {
					t.Error(err)
				} else if won {
					wins[seat].Add(1)
				}
			}
		})
	}
	running.Wait()
	for seat := range wins {
		if got := wins[seat].Load(); got != 1 {
			t.Errorf("seat %d has %d winners", seat, got)
		}
	}

	c := dial(t, config)
	check(t, c.Bitmap("hall").Clear(3), c.Increment("n", 1))
	if won, err := c.Bitmap("hall").Claim(t.Context(), 3); !won || err != nil {
		t.Errorf("a freed seat: %v, %v", won, err)
	}
	_, err := c.Bitmap("n").Claim(t.Context(), 3)
	expectCode(t, err, wire.CodeWrongType)
}
