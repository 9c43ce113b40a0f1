package access

import (
	"context"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const secondsPerDay = 24 * 60 * 60

// bill holds what anonymous batches are charged on their way to one commit. Budgets are taken
// first, so that parallel connections cannot overspend, and whatever the store did not apply is
// given back.
type bill struct {
	gate   *Gate
	site   *sites.Site
	caller *Caller
	now    time.Time

	holds     []*hold
	purchases map[uint64]*hold
	newKeys   map[string]newKey
}

// hold is a charge that is refunded unless something that needs it is stored.
type hold struct {
	charge   charge
	purchase uint64
	kept     bool
}

// keep does nothing to a nil hold, which stands for something free.
func (h *hold) keep() {
	if h != nil {
		h.kept = true
	}
}

// newKey is a missing key's charge and its place in a quota.
type newKey struct {
	hold    *hold
	quota   *quota
	created bool
}

// order is one batch on a bill.
type order struct {
	batch  store.Batch
	writer *hold
	// changes has what each of the batch's changes needs.
	changes [][]*hold
	// short says that a budget or a quota refused something.
	short bool
	// writerRefused says that the store must keep nothing about the batch, not even its mark.
	writerRefused bool
}

func newBill(gate *Gate, site *sites.Site, caller *Caller) *bill {
	return &bill{gate: gate, site: site, caller: caller, now: gate.now(), purchases: map[uint64]*hold{}, newKeys: map[string]newKey{}}
}

// apply stores the first of batches and as many more as it can, and returns their receipts.
func (b *bill) apply(ctx context.Context, batches []Batch) ([]store.Receipt, error) {
	defer b.settle()
	var orders []*order
	var allowed []store.Batch
	for i, batch := range batches {
		next, err := b.order(ctx, batch)
		if err != nil {
			return nil, err
		}
		if next.short && i > 0 {
			// The batches before may turn out to be repeats, and their refund may pay for this one.
			break
		}
		if next.writerRefused {
			return []store.Receipt{{Refusals: next.batch.Refusals}}, nil
		}
		orders, allowed = append(orders, next), append(allowed, next.batch)
	}
	receipts, err := b.gate.store.Apply(ctx, allowed...)
	if err != nil {
		return nil, err
	}
	for i, order := range orders {
		if receipts[i].Status == store.Applied {
			b.keep(order, receipts[i].Results)
		}
		receipts[i].Results = nil
	}
	return receipts, nil
}

func (b *bill) order(ctx context.Context, batch Batch) (*order, error) {
	o := &order{batch: emptied(batch.Batch)}
	if batch.Mark != nil {
		var refusal *fault.Error
		if o.writer, refusal = b.buy(writers, b.site.ID, 1, b.site.WriterBudget, batch.Mark.Writer[:]); refusal != nil {
			o.short, o.writerRefused = true, true
			for _, change := range batch.Changes {
				admit(&o.batch, change, refusal)
			}
			for _, visit := range batch.Visits {
				admit(&o.batch, store.Change{Item: visit.Entry}, refusal)
			}
			for _, checkIn := range batch.CheckIns {
				admit(&o.batch, store.Change{Item: checkIn.Entry}, refusal)
			}
			return o, nil
		}
	}
	for _, change := range batch.Changes {
		prefix, refusal := publicPrefix(b.site, change)
		if refusal != nil {
			admit(&o.batch, change, refusal)
			continue
		}
		held, refusal := b.buyChange(prefix, change)
		if refusal == nil {
			var err error
			if refusal, err = b.buyKey(ctx, prefix, change.Key); err != nil {
				return nil, err
			}
		}
		if refusal == nil {
			o.changes = append(o.changes, []*hold{held})
		}
		o.short = o.short || refusal != nil
		if prefix.TTLSeconds > 0 {
			change.Deadline = b.now.UnixMilli() + prefix.TTLSeconds*1000
		}
		admit(&o.batch, change, refusal)
	}
	for _, visit := range batch.Visits {
		if err := b.orderVisit(o, visit); err != nil {
			return nil, err
		}
	}
	for _, checkIn := range batch.CheckIns {
		if err := b.orderCheckIn(o, checkIn); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (b *bill) buyChange(prefix *sites.Prefix, change store.Change) (*hold, *fault.Error) {
	resource, amount, limit := price(change, prefix.Budgets)
	var delta []byte
	if change.Op == store.Raise && limit != sites.Unlimited {
		// A returning visitor sends the same registers on every page load, which does no more
		// harm than sending them once.
		delta = change.Registers.AppendDelta(nil)
	}
	return b.buy(resource, change.Key, amount, limit, delta)
}

// buyKey pays for a key and finds it a place in its prefix's quota, if the key is missing.
func (b *bill) buyKey(ctx context.Context, prefix *sites.Prefix, key string) (*fault.Error, error) {
	if _, bought := b.newKeys[key]; bought {
		return nil, nil
	}
	if exists, err := b.gate.store.Exists(ctx, key); exists || err != nil {
		return nil, err
	}
	held, refusal := b.buy(newKeys, prefix.Prefix, 1, prefix.Budgets.NewKeys, nil)
	if refusal != nil {
		return refusal, nil
	}
	quota := b.gate.quotas.of(prefix.Prefix)
	if reserved, err := quota.reserve(ctx, b.gate.store, prefix, key, b.now); !reserved {
		return fault.New(wire.CodeOverQuota, "prefix %q has its quota of %d keys", prefix.Prefix, prefix.MaxKeys), err
	}
	b.newKeys[key] = newKey{hold: held, quota: quota}
	return nil, nil
}

// buy spends from a budget. A thing that is named is paid for once a day.
func (b *bill) buy(of resource, subject string, amount uint64, limit int64, thing []byte) (*hold, *fault.Error) {
	if limit == sites.Unlimited {
		return nil, nil
	}
	ledger := b.gate.ledger
	from := budget{address: b.caller.Address(), resource: of, subject: subject, day: uint16(b.now.Unix() / secondsPerDay)}
	held := &hold{charge: charge{budget: from, amount: amount, limit: uint64(limit)}}
	if thing != nil {
		held.purchase = ledger.purchase(from, thing)
		if earlier := b.purchases[held.purchase]; earlier != nil || ledger.isPaid(from, held.purchase) {
			return earlier, nil
		}
	}
	if !ledger.spend(held.charge) {
		return nil, fault.New(wire.CodeOverBudget, "this would pass your address's daily budget of %d %s", limit, of)
	}
	b.holds = append(b.holds, held)
	if thing != nil {
		b.purchases[held.purchase] = held
	}
	return held, nil
}

func (b *bill) keep(o *order, results []store.Result) {
	o.writer.keep()
	for i, result := range results {
		if result.Err == nil {
			for _, held := range o.changes[i] {
				held.keep()
			}
		}
		name := o.batch.Changes[i].Key
		if key, bought := b.newKeys[name]; bought && result.Created {
			key.hold.keep()
			key.created = true
			b.newKeys[name] = key
		}
	}
}

func (b *bill) settle() {
	for _, held := range b.holds {
		if !held.kept {
			b.gate.ledger.refund(held.charge)
		} else if held.purchase != 0 {
			b.gate.ledger.markPaid(held.charge.budget, held.purchase)
		}
	}
	for name, key := range b.newKeys {
		key.quota.release(name, key.created)
	}
}
