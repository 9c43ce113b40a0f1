// Package rewrite applies batches that are planned from what keys hold, such as a move of views.
//
// Such a batch must land whole, and before the next of its kind is planned. The embedded store sees
// to that itself. A store that splits batches does not, so there the changes are first saved in
// records, along with their swaps. Whoever finds them applies them under a mark, which makes that
// happen once however many servers try, and whichever of them stops halfway.
package rewrite

import (
	"context"
	"errors"
	"slices"

	"github.com/headcount/headcount/server/internal/store"
)

// Turn is a store whose Apply answers Conflict if another turn of the same name has written since
// the plan was begun. The caller then plans again, with the same Turn. It is for one goroutine.
type Turn struct {
	store.Store
	name string
	// head is the record as it was when nothing was left to apply.
	head []byte
}

// Begin finishes what the last turn of a name left undone. Reads for a plan must come after it.
func Begin(ctx context.Context, keys store.Store, name string) (*Turn, error) {
	t := &Turn{Store: keys, name: name}
	if !store.SplitsBatches(keys) {
		return t, nil
	}
	return t, t.catchUp(ctx)
}

// FinishAll finishes what the turns of all names left undone.
func FinishAll(ctx context.Context, keys store.Store) (failures error) {
	const page = 1000
	for after := ""; ; {
		records, err := keys.Records(ctx, headPrefix, after, page)
		for _, record := range records {
			after = record.Name
			if h, err := parseHead(record.Value); err != nil || h.Pieces > 0 {
				_, err = Begin(ctx, keys, record.Name[len(headPrefix):])
				failures = errors.Join(failures, err)
			}
		}
		if err != nil || len(records) < page {
			return errors.Join(failures, err)
		}
	}
}

// Apply takes batches with no marks. Their receipts are good for Status and Refusals only.
//
// Ordinary writes do come between a plan and its batch. So a plan subtracts what it read right
// before it deletes a counter, and Apply puts back what the counter then still held.
func (t *Turn) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	if store.SplitsBatches(t.Store) {
		return t.saveAndApply(ctx, batches)
	}
	receipts, err := t.Store.Apply(ctx, batches...)
	for i := 0; i < len(receipts) && err == nil; i++ {
		err = t.putBack(ctx, batches[i].Changes, receipts[i].Results, nil)
	}
	return receipts, err
}

func (t *Turn) putBack(ctx context.Context, changes []store.Change, results []store.Result, mark *store.Mark) (err error) {
	restoring := store.Batch{Mark: mark}
	for i, result := range results {
		key := changes[i].Key
		if changes[i].Amount < 0 && result.Count > 0 && i+1 < len(changes) && changes[i+1].Op == store.Delete && changes[i+1].Key == key {
			restoring.Changes = append(restoring.Changes, store.Change{Op: store.Increment, Key: key, Amount: result.Count})
		}
	}
	if restoring.Changes != nil {
		_, err = t.Store.Apply(context.WithoutCancel(ctx), restoring)
	}
	return err
}

func (t *Turn) saveAndApply(ctx context.Context, batches []store.Batch) ([]store.Receipt, error) {
	var changes []store.Change
	var swaps []store.Swap
	for i, batch := range batches {
		for _, change := range batch.Changes {
			change.Entry = i
			changes = append(changes, change)
		}
		swaps = append(swaps, batch.Swaps...)
	}
	plan := newSaved(changes)
	saving, err := t.Store.Apply(ctx, store.Batch{Swaps: append(swaps, plan.saving(t.name, t.head)...)})
	if err != nil {
		return nil, err
	} else if saving[0].Status != store.Applied {
		return slices.Repeat(saving, len(batches)), t.catchUp(ctx)
	}
	whole, err := t.finish(context.WithoutCancel(ctx), plan)
	receipts := make([]store.Receipt, len(batches))
	for _, refusal := range whole.Refusals {
		receipts[refusal.Entry].Refusals = append(receipts[refusal.Entry].Refusals, refusal)
	}
	return receipts, err
}

func (t *Turn) catchUp(ctx context.Context) (err error) {
	for {
		if t.head, err = t.Record(ctx, headPrefix+t.name); err != nil || t.head == nil {
			return err
		}
		h, err := parseHead(t.head)
		if err != nil || h.Pieces == 0 {
			return err
		}
		plan, err := load(ctx, t.Store, h)
		if err == nil {
			_, err = t.finish(ctx, plan)
			return err
		}
		// The pieces also go when another server finishes first.
		if now, _ := t.Record(ctx, headPrefix+t.name); now == nil || slices.Equal(now, t.head) {
			return err
		}
	}
}

func (t *Turn) finish(ctx context.Context, plan *saved) (store.Receipt, error) {
	receipts, err := t.Store.Apply(ctx, store.Batch{Changes: plan.changes, Mark: plan.mark(1)})
	if err == nil {
		err = t.putBack(ctx, plan.changes, receipts[0].Results, plan.mark(2))
	}
	if err != nil {
		return store.Receipt{}, err
	}
	// A conflict means that another server has done the same.
	clearing := plan.clearing(t.name)
	t.head = clearing[0].Value
	_, err = t.Store.Apply(ctx, store.Batch{Swaps: clearing})
	return receipts[0], err
}
