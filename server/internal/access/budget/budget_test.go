package budget

import (
	"net/netip"
	"testing"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/sites"
)

func TestAFloodNeitherResetsNorExhaustsABudget(t *testing.T) {
	t.Parallel()
	l := newSpending()
	spent := charge{budget: budget{address: netip.MustParseAddr("192.0.2.1"), subject: "key", day: 1}, amount: 900, limit: 1000}
	if !l.spend(spent) {
		t.Fatal("a fresh budget was refused")
	}
	for i := range 4 * spendingRows * rowSize {
		address := netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
		if !l.spend(charge{budget: budget{address: address, subject: "key", day: 1}, amount: 10, limit: 1000}) {
			t.Fatalf("newcomer %d was refused", i)
		}
	}
	if l.spend(spent) {
		t.Fatal("the flood reset a budget")
	}
}

func TestAnOfficeIsCountedWholeOnABusyServer(t *testing.T) {
	t.Parallel()
	limiter, site, now := New(nil), &sites.Site{ID: "blog", VisitBudget: 20_000}, time.Now()
	names := 0
	for round := range 40 {
		reservation := limiter.Reserve(site, netip.MustParseAddr("192.0.2.1"), now)
		for i := range 500 {
			charges, err := reservation.Visit(hll.Register{Index: uint16(i), Rank: 1})
			if err != nil {
				t.Fatalf("page %d: %v", round, err)
			}
			if reservation.NewName(1) {
				names++
			}
			charges.Keep()
		}
		reservation.Settle()
		// Other addresses take every slot.
		clear(limiter.spending.charged[:])
	}
	if names != leastNames {
		t.Errorf("%d new names were allowed, want %d", names, leastNames)
	}
}

func TestBusyAddressesStayBounded(t *testing.T) {
	t.Parallel()
	c := busyAddresses{members: map[budget][]uint32{}}
	for i := range 2 * maxBusyVisitors / addressOverhead {
		c.add(budget{subject: string(rune(i))}, 1)
	}
	if held := len(c.members) * (addressOverhead + 1); held > maxBusyVisitors || held != c.size {
		t.Errorf("the visitors take %d, and say %d", held, c.size)
	}
}
