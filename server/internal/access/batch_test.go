package access

import (
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/test/testbed"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

// openCounters returns a gate, and a page that may write counters under "blog:".
func openCounters(t *testing.T, prefix sites.Prefix) (*Gate, *Caller) {
	features := NewFeatures(stores.Open(t), false)
	prefix.Prefix, prefix.Type, prefix.Budgets.NewKeys = "blog:", store.Counter, sites.Unlimited
	if _, err := features.Sites.Put(t.Context(), "blog", sites.Patch{Origins: &[]string{"*"}, Public: &[]sites.Prefix{prefix}}); err != nil {
		t.Fatal(err)
	}
	gate := NewGate(features, "token")
	page, err := gate.Identify(t.Context(), Peer{Address: netip.MustParseAddr("192.0.2.1")}, "", "blog")
	if err != nil {
		t.Fatal(err)
	}
	return gate, page
}

func increment(t *testing.T, gate *Gate, page *Caller, key string) (taken bool) {
	receipts, err := gate.Apply(t.Context(), page, Batch{Entries: []Entry{{Change: store.Change{Op: store.Increment, Key: key, Amount: 1}}}})
	if err != nil || receipts[0].Results != nil {
		t.Errorf("a page got %v, %v", receipts, err)
		return false
	}
	return len(receipts[0].Refusals) == 0
}

func TestParallelCallersCannotOverspend(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]func(int) string{
		"budget": func(int) string { return "blog:one" },
		"quota":  func(i int) string { return "blog:" + strconv.Itoa(i) },
	} {
		gate, page := openCounters(t, sites.Prefix{MaxKeys: 10, Budgets: sites.Budgets{Increments: 10}})
		var taken atomic.Int64
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				if increment(t, gate, page, key(i)) {
					taken.Add(1)
				}
			})
		}
		callers.Wait()
		if taken.Load() != 10 {
			t.Errorf("a %s of 10 let %d through", name, taken.Load())
		}
	}
}

func TestBudgetsAndQuotasRenew(t *testing.T) {
	t.Parallel()
	gate, page := openCounters(t, sites.Prefix{MaxKeys: 1, Budgets: sites.Budgets{Increments: 1}})
	now := time.Now()
	gate.now = func() time.Time { return now }
	if !increment(t, gate, page, "blog:a") || increment(t, gate, page, "blog:a") || increment(t, gate, page, "blog:b") {
		t.Fatal("want one increment of one key")
	}
	now = now.Add(24 * time.Hour)
	if !increment(t, gate, page, "blog:a") {
		t.Fatal("the next day brought no budget")
	}
	if _, err := gate.features.Store.Apply(t.Context(), store.Batch{Changes: []store.Change{{Op: store.Expire, Key: "blog:a", Deadline: 1}}}); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "an expired key to leave the quota", func() bool { return increment(t, gate, page, "blog:b") })
}
