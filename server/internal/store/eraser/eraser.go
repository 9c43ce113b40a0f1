// Package eraser deletes keys and records by prefix, in bounded batches.
//
// Each batch is guarded by some records. Once one has changed, an eraser deletes nothing more, so a slow
// one cannot reach what was stored after another had finished the same job.
package eraser

import (
	"context"
	"errors"
	"slices"

	"github.com/headcount/headcount/server/internal/store"
)

const (
	// A store over Redis scans all its keys for each listing, so listings are long.
	keysListed = 50_000
	batchSize  = 500
)

// ErrSuperseded says that a guard no longer holds.
var ErrSuperseded = errors.New("the erasure has been finished or called off")

// Eraser deletes for as long as Guards, swaps that change nothing, would succeed.
type Eraser struct {
	Store  store.Store
	Guards []store.Swap
}

// Keys deletes the keys with a prefix.
func (e Eraser) Keys(ctx context.Context, prefix string) error {
	for page, err := range store.KeyPages(ctx, e.Store, prefix, keysListed) {
		if err != nil {
			return err
		}
		for some := range slices.Chunk(page, batchSize) {
			changes := make([]store.Change, len(some))
			for i, info := range some {
				changes[i] = store.Change{Op: store.Delete, Key: info.Key}
			}
			if _, err := e.apply(ctx, store.Batch{Changes: changes}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Records deletes the records whose names have one of some prefixes, in that order.
func (e Eraser) Records(ctx context.Context, prefixes ...string) error {
	for _, prefix := range prefixes {
		for page, err := range store.RecordPages(ctx, e.Store, prefix, batchSize) {
			if err == nil {
				err = e.deleteRecords(ctx, page)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Record deletes one record.
func (e Eraser) Record(ctx context.Context, name string) error {
	return e.deleteRecords(ctx, []store.Record{{Name: name}})
}

// deleteRecords reads the records again if their values prove wrong.
func (e Eraser) deleteRecords(ctx context.Context, records []store.Record) error {
	names, swaps := make([]string, len(records)), make([]store.Swap, len(records))
	for i, record := range records {
		names[i], swaps[i] = record.Name, store.Swap{Name: record.Name, Old: record.Value}
	}
	for {
		if applied, err := e.apply(ctx, store.Batch{Swaps: swaps}); applied || err != nil {
			return err
		}
		values, err := e.Store.Lookup(ctx, names...)
		if err != nil {
			return err
		}
		for i := range swaps {
			swaps[i].Old = values[i]
		}
	}
}

func (e Eraser) apply(ctx context.Context, batch store.Batch) (applied bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	batch.Swaps = slices.Concat(batch.Swaps, e.Guards)
	receipts, err := e.Store.Apply(ctx, batch)
	if err != nil || receipts[0].Status == store.Applied {
		return err == nil, err
	}
	holds, err := e.Store.Swap(ctx, e.Guards...)
	if err == nil && (!holds || len(batch.Swaps) == len(e.Guards)) {
		err = ErrSuperseded
	}
	return false, err
}
