package local

import (
	"bytes"
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// recordPrefix keeps records apart from the writers' marks, which share their namespace.
	recordPrefix = "r"

	maxNameSize = 4 * wire.MaxKey
	maxTextSize = store.MaxRecord
)

// Record implements store.Store.
func (s *Store) Record(_ context.Context, name string) (data []byte, err error) {
	err = s.view(private, []string{recordPrefix + name}, toRead, func(_ int, c *cell) error {
		if c.exists() {
			data = bytes.Clone(c.data)
		}
		return nil
	})
	return data, err
}

// Swap implements store.Store.
func (s *Store) Swap(_ context.Context, name string, old, data []byte) (swapped bool, err error) {
	name = recordPrefix + name
	if len(name) > maxNameSize || len(data) > store.MaxRecord {
		return false, fault.New(wire.CodeTooLarge, "a record has at most %d bytes", store.MaxRecord)
	}
	err = s.durably(func(tx *Tx) error {
		return tx.run(private, []string{name}, true, func() error {
			var c cell
			tx.open(&c, private, name, toWrite)
			if swapped = bytes.Equal(c.data, old); swapped && len(data) == 0 {
				tx.remove(&c)
			} else if swapped {
				tx.replace(&c, value{kind: kindText, data: data})
			}
			return nil
		})
	})
	return swapped && err == nil, err
}

// Records implements store.Store.
func (s *Store) Records(_ context.Context, prefix, after string, limit int) (records []store.Record, err error) {
	err = s.scan(private, recordPrefix+prefix, following(recordPrefix, after), limit, func(c *cell) {
		records = append(records, store.Record{Name: c.key[len(recordPrefix):], Value: bytes.Clone(c.data)})
	})
	return records, err
}
