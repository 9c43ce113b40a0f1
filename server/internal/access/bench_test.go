package access

import (
	"log/slog"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/analytics/ingest"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

// benchmarkEntries has many connections to one site each send a batch of one entry, and wait for its sync.
func benchmarkEntries(b *testing.B, token string, entry func(n int) Entry) {
	const connections = 256
	var syncs, sent atomic.Int64
	keys := storetest.Must(local.Open(local.Options{
		Dir: b.TempDir(), Memory: 256 << 20, Logger: slog.New(slog.DiscardHandler), OnSync: func(time.Duration) { syncs.Add(1) },
	}))(b)
	b.Cleanup(func() { _ = keys.Close() })
	gate := NewGate(NewFeatures(keys, false), "token")
	settings := sites.Patch{Origins: &[]string{"https://blog.example"}, PageCap: new(int64(1_000_000))}
	storetest.Must(gate.features.Sites.Put(b.Context(), "blog", settings))(b)
	b.ReportAllocs()
	b.ResetTimer()
	var senders sync.WaitGroup
	for i := range connections {
		peer := Peer{Address: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)}), Origin: "https://blog.example"}
		caller := storetest.Must(gate.Identify(b.Context(), peer, token, "blog"))(b)
		senders.Go(func() {
			for sequence, n := uint64(1), sent.Add(1); n <= int64(b.N); sequence, n = sequence+1, sent.Add(1) {
				mark := &store.Mark{Writer: wire.Writer{byte(i)}, Sequence: sequence, Settled: sequence - 1}
				receipts, err := gate.Apply(b.Context(), caller, Batch{Mark: mark, Entries: []Entry{entry(int(n))}})
				if err != nil || receipts[0].Err() != nil {
					b.Error(receipts, err)
					return
				}
			}
		})
	}
	senders.Wait()
	b.ReportMetric(float64(syncs.Load())/float64(b.N), "syncs/op")
}

// visitOf has a referrer one time in three.
func visitOf(n, page int) Entry {
	visit := &wire.VisitValue{Identity: wire.ByRegister, Register: hll.RegisterOf([]byte(strconv.Itoa(n % 997)))}
	if n%3 == 0 {
		visit.Referrer = "news.example.org"
	}
	return Entry{Visit: &ingest.Visit{VisitValue: visit, URL: "/posts/" + strconv.Itoa(page)}}
}

func BenchmarkVisits(b *testing.B) {
	benchmarkEntries(b, "", func(n int) Entry { return visitOf(n, n%100) })
}

func BenchmarkNewPages(b *testing.B) {
	benchmarkEntries(b, "", func(n int) Entry { return visitOf(n, n) })
}

func BenchmarkNewUsers(b *testing.B) {
	benchmarkEntries(b, "token", func(n int) Entry {
		return Entry{CheckIn: &CheckIn{Site: "blog", Event: "visit", User: "user-" + strconv.Itoa(n)}}
	})
}
