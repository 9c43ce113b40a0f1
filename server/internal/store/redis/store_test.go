package redis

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
	"github.com/headcount/headcount/server/internal/store/dedupe"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

func open(t *testing.T, url string) *Store {
	t.Helper()
	s := storetest.Must(Open(t.Context(), Options{URL: url}))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestContract(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]string{"single": "redis://" + testbed.StartRedis(t), "cluster": testbed.StartCluster(t, false).URL()} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) store.Store {
				s := open(t, url)
				if err := s.engine.eachPrimary(t.Context(), func(ctx context.Context, node *redis.Client) error { return node.FlushAll(ctx).Err() }); err != nil {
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
		storetest.Must(s.Swap(t.Context(), store.Swap{Name: name, Value: []byte("value " + name)}))(t)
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
			if value, err := s.record(t.Context(), name); err != nil || string(value) != []string{"value 0", "value 1", ""}[i%3] {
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
	t.Parallel()
	for index := range uint16(hll.Registers) {
		for rank := range uint8(hll.MaxRank) {
			if r := (hll.Register{Index: index, Rank: rank + 1}); hll.RegisterOf(appendElement(nil, r)) != r {
				t.Fatalf("%+v", r)
			}
		}
	}
}

func TestAnyClientReadsTheKeys(t *testing.T) {
	t.Parallel()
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

func TestAnotherProgramsHashIsLeftAlone(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, "redis://"+testbed.StartRedis(t)), t.Context()
	s.engine.single.HSet(ctx, "cart", "item", 1)
	storetest.Apply(t, s, store.Change{Op: store.Expire, Key: "cart", Deadline: 1}, store.Change{Op: store.Delete, Key: "cart"})
	if !s.engine.single.HExists(ctx, "cart", "item").Val() {
		t.Error("the hash is gone")
	}
}

func TestAFullEngineTakesDeletionsBesideOtherWrites(t *testing.T) {
	t.Parallel()
	s := open(t, "redis://"+testbed.StartRedis(t))
	storetest.Apply(t, s, storetest.Raise("old", "a"))
	s.engine.single.ConfigSet(t.Context(), "maxmemory", "1")
	one := func(change store.Change) *submission {
		return &submission{batches: []store.Batch{{Changes: []store.Change{change}}}, receipts: make([]store.Receipt, 1)}
	}
	write, deletion := one(storetest.Raise("new", "a")), one(store.Change{Op: store.Delete, Key: "old"})
	newRound(s, []*submission{write, deletion}).run()
	if write.err == nil || deletion.err != nil || storetest.Must(s.Exists(t.Context(), "old"))(t) {
		t.Errorf("the write got %v, and the deletion %v", write.err, deletion.err)
	}
}

func TestAStuckShardHoldsUpOnlyItsRound(t *testing.T) {
	t.Parallel()
	engine, ctx := testbed.StartCluster(t, false), t.Context()
	s := open(t, engine.URL()+"&read_timeout=1m")
	// The key b is on the first primary, and a on the third.
	stuck, ended := engine.Primaries[0].Client, make(chan error, 1)
	storetest.Must(stuck.Do(ctx, "client", "pause", time.Minute.Milliseconds(), "write").Result())(t)
	before := s.Figures().RoundTrips
	go func() {
		_, err := s.Apply(ctx, store.Batch{Changes: []store.Change{storetest.Raise("b", "x")}})
		ended <- err
	}()
	testbed.Eventually(t, "the first round", func() bool { return s.Figures().RoundTrips > before })
	storetest.Apply(t, s, storetest.Raise("a", "x"))
	if len(ended) > 0 {
		t.Error("the second write waited for the first")
	}
	storetest.Must(stuck.ClientUnpause(ctx).Result())(t)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestAnEngineThatCouldLoseDataIsRefusedByName(t *testing.T) {
	t.Parallel()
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

func TestARepeatedDoneWritesNothing(t *testing.T) {
	t.Parallel()
	s := open(t, "redis://"+testbed.StartRedis(t))
	first, done := store.Batch{Mark: &store.Mark{Sequence: 1}}, store.Batch{Mark: &store.Mark{Sequence: 1, Done: true}}
	storetest.Must(s.Apply(t.Context(), first, done))(t)
	key := markKey(dedupe.Name(done.Mark))
	s.engine.single.Expire(t.Context(), key, time.Minute)
	storetest.Must(s.Apply(t.Context(), done))(t)
	if ttl := s.engine.single.TTL(t.Context(), key).Val(); ttl <= 0 || ttl > time.Minute {
		t.Errorf("the mark has %v left", ttl)
	}
}

func TestOnlyWritersThatAreDoneAreForgottenEarly(t *testing.T) {
	t.Parallel()
	s := open(t, "redis://"+testbed.StartRedis(t))
	storetest.CheckDone(t, s, func() {
		ctx, node := t.Context(), s.engine.single
		for _, key := range node.Keys(ctx, "*hc:*").Val() {
			// Dedupe keys go two minutes after their marks are written.
			if ttl := node.TTL(ctx, key).Val(); ttl > 0 && ttl <= time.Hour || strings.Contains(key, dedupeInfix) {
				node.Del(ctx, key)
			}
		}
	})
}
