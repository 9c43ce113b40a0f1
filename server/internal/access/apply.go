package access

import (
	"context"
	"slices"

	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// Apply is store.Apply for the changes that the caller may make; the others come back as refusals.
// An anonymous caller's receipts have no Results.
func (g *Gate) Apply(ctx context.Context, caller *Caller, batches ...store.Batch) ([]store.Receipt, error) {
	plain := make([]Batch, len(batches))
	for i, batch := range batches {
		plain[i].Batch = batch
	}
	return g.ApplyWithVisits(ctx, caller, plain)
}

// ApplyWithVisits is Apply for batches whose visits and check-ins a May method has allowed.
func (g *Gate) ApplyWithVisits(ctx context.Context, caller *Caller, batches []Batch) ([]store.Receipt, error) {
	if caller.Anonymous() {
		// A caller who could cancel the wait would have the write without its charge.
		return g.applyPublic(context.WithoutCancel(ctx), caller, batches)
	}
	if err := g.Confirm(ctx, caller); err != nil {
		return nil, err
	}
	allowed := make([]store.Batch, len(batches))
	for i, batch := range batches {
		allowed[i] = emptied(batch.Batch)
		for _, change := range batch.Changes {
			admit(&allowed[i], change, caller.reach(change.Key, true))
		}
		for _, checkIn := range batch.CheckIns {
			if err := checkIn.addTo(&allowed[i]); err != nil {
				return nil, err
			}
		}
		for _, visit := range batch.Visits {
			if err := visit.addTo(&allowed[i], nil); err != nil {
				return nil, err
			}
		}
	}
	return g.store.Apply(ctx, allowed...)
}

func emptied(batch store.Batch) store.Batch {
	return store.Batch{Mark: batch.Mark, Swaps: batch.Swaps, Refusals: slices.Clone(batch.Refusals), Changes: make([]store.Change, 0, len(batch.Changes))}
}

// admit adds a change to a batch, or else its refusal.
func admit(batch *store.Batch, change store.Change, refusal *fault.Error) {
	if refusal == nil {
		batch.Changes = append(batch.Changes, change)
		return
	}
	at, _ := slices.BinarySearchFunc(batch.Refusals, change.Item, func(r store.Refusal, entry int) int { return r.Item - entry })
	batch.Refusals = slices.Insert(batch.Refusals, at, store.Refusal{Item: change.Item, Err: refusal})
}

func (g *Gate) applyPublic(ctx context.Context, caller *Caller, batches []Batch) ([]store.Receipt, error) {
	site, err := g.siteOf(ctx, caller)
	if err != nil {
		return nil, err
	}
	receipts := make([]store.Receipt, 0, len(batches))
	for len(receipts) < len(batches) {
		more, err := newBill(g, site, caller).apply(ctx, batches[len(receipts):])
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, more...)
	}
	return receipts, nil
}
