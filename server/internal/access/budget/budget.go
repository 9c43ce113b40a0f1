// Package budget limits what anonymous pages and signed-in users may write: a daily budget for each
// address or user, and a quota of keys for each public prefix.
//
// A write reserves its charges first, so that parallel connections cannot overspend, and whatever
// the store did not apply is refunded. The tables have a fixed size, and start empty at a restart.
package budget

import (
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// An address's budgets of visitors and of new names grow with a visit budget above the default.
const (
	leastVisitors, visitsPerVisitor = 1_000, 20
	leastNames, visitsPerName       = 5_000, 4
)

// checkInsPerUser is a signed-in user's daily budget, from all their addresses together.
const checkInsPerUser = 1000

var errCheckIns = fault.New(wire.CodeOverBudget, "this would pass your daily budget of %d %s", checkInsPerUser, checkIns)

// Limiter holds the budgets and quotas of all sites.
type Limiter struct {
	store    store.Store
	spending *spending
	quotas   quotas
}

// New returns a limiter for the keys of a store.
func New(keys store.Store) *Limiter { return &Limiter{store: keys, spending: newSpending()} }

// price is what a change costs, by what it could do and not by its size in bytes.
func price(change store.Change, budgets sites.Budgets) (of resource, amount uint64, limit int64) {
	switch change.Op {
	case store.Raise:
		return registers, uint64(change.Registers.Len()), budgets.Registers
	case store.Increment:
		return increments, uint64(max(change.Amount, -change.Amount)), budgets.Increments
	}
	return bits, change.Bits.Count(), budgets.Bits
}

// shareOfVisits is a budget that grows with a site's visit budget.
func shareOfVisits(site *sites.Site, least, visitsEach int64) int64 {
	if site.VisitBudget == sites.Unlimited {
		return sites.Unlimited
	}
	return max(least, site.VisitBudget/visitsEach)
}
