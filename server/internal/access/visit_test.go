package access

import (
	"testing"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

func TestAnOfficeIsCountedWholeOnABusyServer(t *testing.T) {
	t.Parallel()
	gate, page := openCounters(t, sites.Prefix{})
	names := 0
	view := func(mayName func(weight uint64) bool) ([]store.Change, error) {
		if mayName(1) {
			names++
		}
		return []store.Change{{Op: store.Increment, Key: "views", Amount: 1}}, nil
	}
	var everyone Batch
	for i := range 500 {
		everyone.Visits = append(everyone.Visits, Visit{Entry: i, Visitor: hll.Register{Index: uint16(i), Rank: 1}, Changes: view})
	}
	for round := range 40 {
		receipts, err := gate.ApplyWithVisits(t.Context(), page, []Batch{everyone})
		if err != nil || len(receipts[0].Refusals) > 0 {
			t.Fatalf("page %d: %v, %v", round, receipts, err)
		}
		// Other addresses' purchases take every slot.
		clear(gate.ledger.paid[:])
	}
	if names != leastNames {
		t.Errorf("%d new names were allowed, want %d", names, leastNames)
	}
}

func TestCrowdsStayBounded(t *testing.T) {
	t.Parallel()
	c := crowds{members: map[budget][]uint32{}}
	for i := range 2 * maxCrowdMembers / crowdOverhead {
		c.add(budget{subject: string(rune(i))}, 1)
	}
	if held := len(c.members) * (crowdOverhead + 1); held > maxCrowdMembers || held != c.size {
		t.Errorf("crowds take %d, and say %d", held, c.size)
	}
}
