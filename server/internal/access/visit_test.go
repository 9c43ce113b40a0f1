package access

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

var (
	damagedWriter = wire.Writer{0xff}
	errDamaged    = errors.New("a damaged mark")
)

// damagedMark fails at one writer's batch, after it has applied those before.
type damagedMark struct{ store.Store }

func (s damagedMark) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	at := slices.IndexFunc(batches, func(b store.Batch) bool { return b.Mark != nil && b.Mark.Writer == damagedWriter })
	if at < 0 {
		return s.Store.Apply(ctx, batches...)
	}
	_, err := s.Store.Apply(ctx, batches[:at]...)
	return nil, errors.Join(errDamaged, err)
}

func TestVisitsThatShareARoundKeepTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	const writers, batches = 40, 10
	keys, ctx := stores.Open(t), t.Context()
	gate := NewGate(NewFeatures(damagedMark{keys}, false), "token")
	storetest.Must(gate.features.Sites.Put(ctx, "blog", sites.Patch{Origins: &[]string{"*"}}))(t)
	storetest.Apply(t, keys, storetest.Raise("hc:blog:pv:all:/posts/0", "not a counter"))
	page := storetest.Must(gate.Identify(ctx, Peer{Address: netip.MustParseAddr("192.0.2.1")}, "", "blog"))(t)
	var senders sync.WaitGroup
	var failed atomic.Int64
	send := func(writer wire.Writer) {
		for n := range batches {
			post := (n + int(writer[0])) % 5
			receipts, err := gate.Apply(ctx, page, Batch{Mark: &store.Mark{Writer: writer, Sequence: uint64(n + 1)}, Entries: []Entry{visitOf(n, post)}})
			if err != nil {
				failed.Add(1)
			} else if refused := receipts[0].Err() != nil; refused != (post == 0) {
				t.Errorf("a visit to post %d got %+v", post, receipts[0])
			}
		}
	}
	senders.Go(func() { send(damagedWriter) })
	for i := range 2 * writers { // each batch is sent twice
		senders.Go(func() { send(wire.Writer{byte(i / 2)}) })
	}
	senders.Wait()
	if views := storetest.Must(keys.Stat(ctx, "hc:blog:pv:all"))(t)[0].Count; views != writers*batches || failed.Load() != batches {
		t.Errorf("%d views were counted, and %d batches failed", views, failed.Load())
	}
}
