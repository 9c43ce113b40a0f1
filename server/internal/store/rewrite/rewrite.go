// Package rewrite applies batches that are planned from what keys hold, such as a move of views.
//
// Such a batch must be applied whole, and before the next of its name is planned. The embedded store
// does that itself. For a store that splits batches, the changes are first saved in records as an
// intent, in one step with their swaps. Whoever finds an intent applies it under a mark, so it
// happens once however many servers try, and whichever of them stops halfway.
package rewrite

import (
	"context"
	"errors"
	"slices"

	"github.com/headcount/headcount/server/internal/store"
)

// Writer applies the rewrites of one name. Its Apply answers Conflict if another has written since
// the plan was begun, and the caller then plans again with the same Writer. It is for one goroutine.
type Writer struct {
	store store.Store
	log   intentLog
	// head is the name's record as it was when nothing was left to apply.
	head store.Row[head]
}

// Begin finishes what the last rewrite of a name left undone. Reads for a plan must come after it.
func Begin(ctx context.Context, keys store.Store, name string) (*Writer, error) {
	w := &Writer{store: keys, log: intentLogOf(keys), head: store.Row[head]{ID: name}}
	if !keys.Traits().SplitsBatches {
		return w, nil
	}
	return w, w.finishPending(ctx)
}

// FinishAll finishes what the rewrites of all names left undone.
func FinishAll(ctx context.Context, keys store.Store) (failures error) {
	for row, err := range intentLogOf(keys).heads.Scan(ctx, "") {
		if err == nil && row.Value.Pieces > 0 {
			_, err = Begin(ctx, keys, row.ID)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// Apply takes batches with no marks. Their receipts are good for Status and Refusals only.
//
// Ordinary writes do come between a plan and its batch. So a plan removes a counter by subtracting
// what it read, and then store.DeleteUnlessPositive.
func (w *Writer) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	if w.store.Traits().SplitsBatches {
		return w.saveAndApply(ctx, batches)
	}
	return w.store.Apply(ctx, batches...)
}

func (w *Writer) saveAndApply(ctx context.Context, batches []store.Batch) ([]store.Receipt, error) {
	var changes []store.Change
	var swaps []store.Swap
	for i, batch := range batches {
		for _, change := range batch.Changes {
			change.Item = i
			changes = append(changes, change)
		}
		swaps = append(swaps, batch.Swaps...)
	}
	plan := newIntent(changes)
	saved, err := w.store.Swap(ctx, append(swaps, w.log.save(w.head, plan)...)...)
	if err != nil {
		return nil, err
	}
	if !saved {
		return slices.Repeat([]store.Receipt{{Status: store.Conflict}}, len(batches)), w.finishPending(ctx)
	}
	whole, err := w.finish(context.WithoutCancel(ctx), plan)
	receipts := make([]store.Receipt, len(batches))
	for _, refusal := range whole.Refusals {
		receipts[refusal.Item].Refusals = append(receipts[refusal.Item].Refusals, refusal)
	}
	return receipts, err
}

func (w *Writer) finishPending(ctx context.Context) (err error) {
	for {
		if w.head, err = w.log.heads.Get(ctx, w.head.ID); err != nil || w.head.Value.Pieces == 0 {
			return err
		}
		plan, err := w.log.load(ctx, w.head.Value)
		if err == nil {
			_, err = w.finish(ctx, plan)
			return err
		}
		// The pieces also go when another server finishes first.
		if now, _ := w.log.heads.Get(ctx, w.head.ID); !now.Exists() || now.Value == w.head.Value {
			return err
		}
	}
}

func (w *Writer) finish(ctx context.Context, plan *intent) (store.Receipt, error) {
	receipts, err := w.store.Apply(ctx, store.Batch{Changes: plan.changes, Mark: plan.mark(1)})
	if err == nil {
		err = w.restoreIncrements(ctx, plan, receipts[0].Results)
	}
	if err != nil {
		return store.Receipt{}, err
	}
	// A swap that fails means that another server has done the same.
	_, err = w.store.Swap(ctx, w.log.clear(w.head.ID, plan)...)
	w.head = w.log.heads.Holding(w.head.ID, plan.cleared())
	return receipts[0], err
}

// restoreIncrements is for an intent that a server of the first release began to apply. That deleted
// counters outright, and meant to put back what they still held. The slots that it reached repeat the
// results that it got, counts included. This build asks for no counts, so no server restores a counter
// that was spared.
func (w *Writer) restoreIncrements(ctx context.Context, plan *intent, results []store.Result) (err error) {
	restoring := store.Batch{Mark: plan.mark(2)}
	for i := 1; i < len(results); i++ {
		if held := results[i-1].Count; held > 0 && results[i].Changed && deletesAfterSubtracting(plan.changes, i) {
			restoring.Changes = append(restoring.Changes, store.Change{Op: store.Increment, Key: plan.changes[i].Key, Amount: held})
		}
	}
	if restoring.Changes != nil {
		_, err = w.store.Apply(context.WithoutCancel(ctx), restoring)
	}
	return err
}
