package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/client"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

const writingClients = 16

// sharedKeys are written by every write: a counter, a bitmap and an HLL.
var sharedKeys = []string{"total", "bits", "seen"}

// deployment is two servers over an engine, under load from Go clients behind a balancer. Each write has a
// number, and a counter of its own, which ends at 0 if the write is lost and above 1 if it is doubled.
type deployment struct {
	t        *testing.T
	engine   *testbed.Cluster
	servers  []*testbed.Server
	balancer *balancer

	writing  sync.WaitGroup
	stopping atomic.Bool
	numbered atomic.Uint32
	acks     [writingClients]atomic.Int64
}

func startDeployment(t *testing.T, engine *testbed.Cluster, settings string) *deployment {
	f := &deployment{t: t, engine: engine}
	for range 2 {
		f.servers = append(f.servers, testbed.StartServerOn(t, engine.URL()+settings, "--trusted-proxy", "127.0.0.0/8"))
	}
	f.balancer = startBalancer(t, f.servers)
	for i := range writingClients {
		c, err := client.Dial(t.Context(), client.Config{Server: f.balancer.url, Token: f.servers[0].AdminToken, Timeout: 2 * time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		f.writing.Go(func() { f.write(c, &f.acks[i]) })
	}
	t.Cleanup(f.writing.Wait)
	f.awaitAcks()
	return f
}

func ownCounter(number uint32) string { return fmt.Sprint("write:", number) }

func (f *deployment) write(c *client.Client, acks *atomic.Int64) {
	ctx := f.t.Context()
	for !f.stopping.Load() {
		number := f.numbered.Add(1) - 1
		err := errors.Join(c.Increment(ownCounter(number), 1), c.Increment("total", 1),
			c.Bitmap("bits").Set(number), c.HLL("seen").AddString(ownCounter(number)), c.Flush(ctx))
		if err != nil {
			if ctx.Err() == nil {
				f.t.Errorf("write %d: %v", number, err)
			}
			return
		}
		acks.Add(1)
	}
}

// awaitAcks waits until every client has had a few more acks.
func (f *deployment) awaitAcks() {
	var before [writingClients]int64
	for i := range before {
		before[i] = f.acks[i].Load()
	}
	for i := range before {
		testbed.Eventually(f.t, "a client's acks", func() bool { return f.acks[i].Load() >= before[i]+3 })
	}
}

// finish stops the load once every write is acked, fails if any was doubled, and counts the lost ones.
// With exact, the shared keys must also equal the model's.
func (f *deployment) finish(exact bool) (acked uint32, lost int) {
	f.stopping.Store(true)
	f.writing.Wait()
	t, ctx, acked := f.t, context.Background(), f.numbered.Load()
	var reader redis.Cmdable = f.engine.Primaries[0].Client
	if len(f.engine.Primaries) > 1 {
		all := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{f.engine.Primaries[1].Address}})
		defer func() { _ = all.Close() }()
		reader = all
	}
	pipeline, counters, model := reader.Pipeline(), make([]*redis.StringCmd, acked), new(hll.Sketch)
	for number := range acked {
		counters[number] = pipeline.Get(ctx, ownCounter(number))
		model.AddString(ownCounter(number))
	}
	_, _ = pipeline.Exec(ctx) // each command has its own error
	for number, counter := range counters {
		if errors.Is(counter.Err(), redis.Nil) {
			lost++
		} else if counter.Val() != "1" {
			t.Errorf("write %d was applied %q times: %v", number, counter.Val(), counter.Err())
		}
	}
	c := f.servers[0].Dial()
	total, totalErr := c.Count(ctx, "total")
	bits, bitsErr := c.Count(ctx, "bits")
	seen, seenErr := c.FetchSketch(ctx, "seen")
	if err := errors.Join(totalErr, bitsErr, seenErr); err != nil {
		t.Fatal(err)
	}
	same := slices.Equal(slices.Collect(seen.All()), slices.Collect(model.All()))
	if total > int64(acked) || exact && (lost > 0 || total != int64(acked) || bits != int64(acked) || !same) {
		t.Errorf("of %d acked writes %d are lost; the total is %d, with %d bits; registers match: %t", acked, lost, total, bits, same)
	}
	return acked, lost
}
