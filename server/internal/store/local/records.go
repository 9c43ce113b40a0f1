package local

import (
	"bytes"
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// Records and the writers' marks share a namespace.
	recordPrefix = "r"
	markPrefix   = "m"

	maxNameSize = 4 * wire.MaxKey
	maxTextSize = store.MaxRecord
)

// Lookup implements store.Store.
func (s *Store) Lookup(_ context.Context, names ...string) ([][]byte, error) {
	values, keys := make([][]byte, len(names)), make([]string, len(names))
	for i, name := range names {
		keys[i] = recordPrefix + name
	}
	return values, s.view(private, keys, HeadOnly, toRead, func(i int, _ *Tx, c *cell) error {
		if c.exists() {
			values[i] = bytes.Clone(c.data)
		}
		return nil
	})
}

// Swap implements store.Store.
func (s *Store) Swap(ctx context.Context, swaps ...store.Swap) (swapped bool, err error) {
	receipts, err := s.Apply(ctx, store.Batch{Swaps: swaps})
	return err == nil && receipts[0].Status == store.Applied, err
}

// swap makes all the swaps or none.
func (tx *Tx) swap(swaps []store.Swap) (swapped bool) {
	var c cell
	for _, swap := range swaps {
		tx.open(&c, private, recordPrefix+swap.Name, toRead)
		if !bytes.Equal(c.data, swap.Old) {
			return false
		}
	}
	for _, swap := range swaps {
		tx.open(&c, private, recordPrefix+swap.Name, toWrite)
		if len(swap.Value) == 0 {
			tx.remove(&c)
		} else if !bytes.Equal(c.data, swap.Value) {
			tx.replace(&c, value{kind: kindText, data: swap.Value})
		}
	}
	return true
}

// ScanRecords implements store.Store.
func (s *Store) ScanRecords(_ context.Context, prefix, after string, limit int) (records []store.Record, err error) {
	err = s.scan(private, recordPrefix+prefix, nameAfter(recordPrefix, after), limit, func(c *cell) {
		records = append(records, store.Record{Name: c.key[len(recordPrefix):], Value: bytes.Clone(c.data)})
	})
	return records, err
}
