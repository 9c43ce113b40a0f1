package access

import (
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// checkInsPerUser is a signed-in user's daily budget, from all their addresses together.
const checkInsPerUser = 1000

// CheckIn is a change to one user's bit: the server makes up the changes.
type CheckIn struct {
	// Entry is the index of the wire entry that reported it.
	Entry int
	// Changes is called, in order, only for a check-in that is within its budget.
	Changes func() ([]store.Change, error)
}

// addTo fails only for a passing reason. A check-in that can never be recorded becomes a refusal.
func (c CheckIn) addTo(batch *store.Batch) error {
	changes, err := c.Changes()
	if err != nil {
		refusal := fault.Of(err)
		if refusal.Transient() {
			return err
		}
		admit(batch, store.Change{Item: c.Entry}, refusal)
	}
	for _, change := range changes {
		change.Item = c.Entry
		batch.Changes = append(batch.Changes, change)
	}
	return nil
}

// MayCheckInSelf returns a site on which the caller may set, or clear, their own bit.
func (g *Gate) MayCheckInSelf(ctx context.Context, caller *Caller, id string, undo bool) (*sites.Site, error) {
	if caller.pass == nil || caller.site != id {
		return nil, fault.New(wire.CodeForbidden, "this needs the JWT of a user of site %.80q", id)
	}
	site, err := g.sites.Get(ctx, id)
	if err == nil && undo && !site.UsersMayUndo {
		return nil, fault.New(wire.CodeForbidden, "users of site %q may not undo: users_may_undo is off", id)
	}
	return site, err
}

// MayCheckInOthers returns a site on which the caller may set and clear any user's bit.
func (g *Gate) MayCheckInOthers(ctx context.Context, caller *Caller, id string) (*sites.Site, error) {
	return g.coveredSite(ctx, caller, id, true)
}

// ChargeCheckIn takes a check-in that does not pass through Apply from a signed-in user's budget.
// Other callers have none.
func (g *Gate) ChargeCheckIn(caller *Caller) error {
	if caller.pass != nil && !g.ledger.spend(checkInCharge(caller, g.now().Unix())) {
		return errCheckInBudget
	}
	return nil
}

var errCheckInBudget = fault.New(wire.CodeOverBudget, "this would pass your daily budget of %d %s", checkInsPerUser, checkIns)

func checkInCharge(caller *Caller, unixTime int64) charge {
	from := budget{resource: checkIns, subject: caller.site + "/" + caller.User(), day: uint16(unixTime / secondsPerDay)}
	return charge{budget: from, amount: 1, limit: checkInsPerUser}
}

func (b *bill) orderCheckIn(o *order, checkIn CheckIn) error {
	held := &hold{charge: checkInCharge(b.caller, b.now.Unix())}
	if !b.gate.ledger.spend(held.charge) {
		o.short = true
		admit(&o.batch, store.Change{Item: checkIn.Entry}, errCheckInBudget)
		return nil
	}
	b.holds = append(b.holds, held)
	err := checkIn.addTo(&o.batch)
	for len(o.changes) < len(o.batch.Changes) {
		o.changes = append(o.changes, []*hold{held})
	}
	return err
}
