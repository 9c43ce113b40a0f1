package cluster

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/testbed"
)

func open(t *testing.T, url string) *Store {
	t.Helper()
	s := storetest.Must(Open(t.Context(), Options{URL: url}))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestContract(t *testing.T) {
	for name, url := range map[string]string{"single": "redis://" + testbed.StartRedis(t), "cluster": testbed.StartCluster(t, false).URL()} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) store.Store {
				s := open(t, url)
				if err := s.engine.eachNode(t.Context(), false, func(ctx context.Context, node *redis.Client) error { return node.FlushAll(ctx).Err() }); err != nil {
					t.Fatal(err)
				}
				return s
			})
		})
	}
}

func TestReadsOfRecordsShareRoundTrips(t *testing.T) {
	const readers = 500
	s := open(t, "redis://"+testbed.StartRedis(t))
	for _, name := range []string{"0", "1"} {
		storetest.Must(s.Swap(t.Context(), name, nil, []byte("value "+name)))(t)
	}
	// The pause holds the first read until the others have arrived.
	if err := s.engine.single.ClientPause(t.Context(), 500*time.Millisecond).Err(); err != nil {
		t.Fatal(err)
	}
	before := s.Figures().RoundTrips
	var reading sync.WaitGroup
	for i := range readers {
		reading.Go(func() {
			name := strconv.Itoa(i % 3)
			if value, err := s.Record(t.Context(), name); err != nil || string(value) != []string{"value 0", "value 1", ""}[i%3] {
				t.Errorf("record %s is %q: %v", name, value, err)
			}
		})
	}
	reading.Wait()
	if trips := s.Figures().RoundTrips - before; trips > readers/10 {
		t.Errorf("%d round trips for %d reads", trips, readers)
	}
}

func TestEveryRegisterHasItsElement(t *testing.T) {
	for index := range uint16(hll.Registers) {
		for rank := range uint8(hll.MaxRank) {
			if r := (hll.Register{Index: index, Rank: rank + 1}); hll.RegisterOf(appendElement(nil, r)) != r {
				t.Fatalf("%+v", r)
			}
		}
	}
}

func TestAnyClientReadsTheKeys(t *testing.T) {
	address := testbed.StartRedis(t)
	s, other := open(t, "redis://"+address), redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = other.Close() })
	// Bits 2 and 3 alone would spell the digit 0.
	storetest.Apply(t, s, storetest.Raise("seen", "a", "b"), store.Change{Op: store.SetBits, Key: "bits", Bits: bitmap.Of(2, 3)})
	ctx := t.Context()
	if other.PFAdd(ctx, "seen", "a", "b").Val() != 0 || other.PFCount(ctx, "seen").Val() != 2 || other.GetBit(ctx, "bits", 3).Val() != 1 {
		t.Error("the keys are not native")
	}
	if info := storetest.Must(s.Stat(ctx, "bits"))(t)[0]; info.Type != store.Bitmap {
		t.Errorf("got %+v", info)
	}
	if slotOf("123456789") != 0x31c3 || slotOf("x{123456789}y") != 0x31c3 {
		t.Error("the slot is wrong")
	}
}

func TestAnEngineThatCouldLoseDataIsRefusedByName(t *testing.T) {
	address := testbed.StartRedis(t)
	other := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = other.Close() })
	refused := func(cause string) {
		if _, err := Open(t.Context(), Options{URL: "redis://" + address}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	other.HSet(t.Context(), recordsKey, formatRecord, "2")
	refused("format version 2")
	other.ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru")
	refused("volatile-lru")
}
