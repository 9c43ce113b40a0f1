package budget

import (
	"context"
	"net/netip"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Reservation holds what one commit takes of an address's budgets, until Settle. It is for one
// goroutine. A nil Reservation is that of a token's holder, to whom visits and check-ins are free.
type Reservation struct {
	limiter *Limiter
	site    *sites.Site
	address netip.Addr
	now     time.Time

	holds []*hold
	// byThing has the holds for things that are charged once a day, by their fingerprints.
	byThing map[uint64]*hold
	newKeys map[string]*newKey
}

// hold is a charge that is refunded unless something that needs it is stored.
type hold struct {
	charge      charge
	fingerprint uint64
	kept        bool
}

// Charges are what one write was charged.
type Charges []*hold

// Keep stops Settle from refunding the charges, as when their write was stored.
func (c Charges) Keep() {
	for _, held := range c {
		held.kept = true
	}
}

// newKey is a missing key's charge and its slot in a quota.
type newKey struct {
	charges Charges
	quota   *quota
	created bool
}

// Reserve starts a reservation, which must be settled.
func (l *Limiter) Reserve(site *sites.Site, address netip.Addr, now time.Time) *Reservation {
	return &Reservation{limiter: l, site: site, address: address, now: now}
}

// Writer charges for a writer of batches, once a day.
func (r *Reservation) Writer(writer [16]byte) (Charges, error) {
	if r == nil {
		return nil, nil
	}
	return r.take(writers, r.site.ID, 1, r.site.WriterBudget, writer[:])
}

// Change charges for a change under a public prefix, and for its key if that is missing.
func (r *Reservation) Change(ctx context.Context, prefix *sites.Prefix, change store.Change) (Charges, error) {
	of, amount, limit := price(change, prefix.Budgets)
	var delta []byte
	if change.Op == store.Raise && limit != sites.Unlimited {
		// A returning visitor sends the same registers on every page load, which does no more
		// harm than sending them once.
		delta = change.Registers.AppendDelta(nil)
	}
	charges, err := r.take(of, change.Key, amount, limit, delta)
	if err != nil {
		return nil, err
	}
	return charges, r.reserveKey(ctx, prefix, change.Key)
}

func (r *Reservation) reserveKey(ctx context.Context, prefix *sites.Prefix, key string) error {
	if r.newKeys[key] != nil {
		return nil
	}
	if exists, err := r.limiter.store.Exists(ctx, key); exists || err != nil {
		return err
	}
	charges, err := r.take(newKeys, prefix.Prefix, 1, prefix.Budgets.NewKeys, nil)
	if err != nil {
		return err
	}
	quota := r.limiter.quotas.of(prefix.Prefix)
	reserved, err := quota.reserve(ctx, r.limiter.store, prefix, key, r.now)
	if err != nil {
		return err
	}
	if !reserved {
		return fault.New(wire.CodeOverQuota, "prefix %q has its quota of %d keys", prefix.Prefix, prefix.MaxKeys)
	}
	if r.newKeys == nil {
		r.newKeys = map[string]*newKey{}
	}
	r.newKeys[key] = &newKey{charges: charges, quota: quota}
	return nil
}

// Created says that the store has created a key, which then keeps its charge and its slot.
func (r *Reservation) Created(key string) {
	if reserved := r.newKeys[key]; reserved != nil {
		reserved.charges.Keep()
		reserved.created = true
	}
}

// Visit charges for a view or an event, and once a day for its visitor.
func (r *Reservation) Visit(visitor hll.Register) (Charges, error) {
	if r == nil {
		return nil, nil
	}
	view, err := r.take(visits, r.site.ID, 1, r.site.VisitBudget, nil)
	if err != nil {
		return nil, err
	}
	register := []byte{visitor.Rank, byte(visitor.Index >> 8), byte(visitor.Index)}
	person, err := r.take(visitors, r.site.ID, 1, shareOfVisits(r.site, leastVisitors, visitsPerVisitor), register)
	return append(view, person...), err
}

// NewName reports whether the budget allows a new page, referrer or event. There is no refund,
// because a name is listed at once, ahead of its batch.
func (r *Reservation) NewName(weight uint64) bool {
	if r == nil {
		return true
	}
	charges, err := r.take(newNames, r.site.ID, weight, shareOfVisits(r.site, leastNames, visitsPerName), nil)
	charges.Keep()
	return err == nil
}

// CheckIn charges a signed-in user for a check-in, or for undoing one.
func (r *Reservation) CheckIn(user string) (Charges, error) {
	if r == nil {
		return nil, nil
	}
	from := budget{resource: checkIns, subject: r.site.ID + "/" + user, day: r.day()}
	held := &hold{charge: charge{budget: from, amount: 1, limit: checkInsPerUser}}
	if !r.limiter.spending.spend(held.charge) {
		return nil, errCheckIns
	}
	r.holds = append(r.holds, held)
	return Charges{held}, nil
}

func (r *Reservation) day() uint16 { return uint16(r.now.Unix() / calendar.DaySeconds) }

// take spends from one of the address's budgets. A thing that is given is charged once a day.
func (r *Reservation) take(of resource, subject string, amount uint64, limit int64, thing []byte) (Charges, error) {
	if limit == sites.Unlimited {
		return nil, nil
	}
	spending := r.limiter.spending
	from := budget{address: r.address, resource: of, subject: subject, day: r.day()}
	var fingerprint uint64
	if thing != nil {
		fingerprint = spending.fingerprint(from, thing)
		if earlier := r.byThing[fingerprint]; earlier != nil {
			return Charges{earlier}, nil
		}
		if spending.wasCharged(from, fingerprint) {
			return nil, nil
		}
	}
	held := &hold{charge: charge{budget: from, amount: amount, limit: uint64(limit)}, fingerprint: fingerprint}
	if !spending.spend(held.charge) {
		return nil, fault.New(wire.CodeOverBudget, "this would pass your address's daily budget of %d %s", limit, of)
	}
	r.holds = append(r.holds, held)
	if thing != nil {
		if r.byThing == nil {
			r.byThing = map[uint64]*hold{}
		}
		r.byThing[fingerprint] = held
	}
	return Charges{held}, nil
}

// Settle refunds the charges that were not kept, and frees the slots of keys that were not created.
func (r *Reservation) Settle() {
	if r == nil {
		return
	}
	for _, held := range r.holds {
		if !held.kept {
			r.limiter.spending.refund(held.charge)
		} else if held.fingerprint != 0 {
			r.limiter.spending.markCharged(held.charge.budget, held.fingerprint)
		}
	}
	for name, key := range r.newKeys {
		key.quota.release(name, key.created)
	}
}
