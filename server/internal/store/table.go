package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// tablePageSize lets a site's default cap of 50,000 pages be listed in a few reads.
const tablePageSize = 10_000

// ErrUnreadable marks the error of a record that was fetched and could not be decoded.
var ErrUnreadable = errors.New("cannot read record")

// privateKinds start the prefixes of the tables whose ids stay out of the log: users' ids, parts or
// digests of credentials, and the pages and referrers that visitors report.
var privateKinds = []string{"user", "token", "session", "name"}

// Table is the records whose names share a prefix, and whose values share a format. A row's id is
// the rest of its name.
type Table[T any] struct {
	records Records
	prefix  string
	format  Format[T]
}

// NewTable returns a table. It holds no state, so making one costs nothing.
func NewTable[T any](records Records, prefix string, format Format[T]) Table[T] {
	return Table[T]{records, prefix, format}
}

// Name returns the name of a row's record or, for a prefix of ids, the prefix of their names.
func (t Table[T]) Name(id string) string { return t.prefix + id }

// Row is a record as it was read. A missing or unreadable one has the zero Value.
type Row[T any] struct {
	ID    string
	Value T
	// stored is what a swap compares, since an older release may have spelt the same value otherwise.
	stored []byte
}

// Exists reports whether there was such a record.
func (r Row[T]) Exists() bool { return r.stored != nil }

func (t Table[T]) decode(id string, stored []byte) (Row[T], error) {
	row := Row[T]{ID: id, stored: stored}
	if stored == nil {
		return row, nil
	}
	value, err := t.format.Decode(stored)
	if err != nil {
		return row, fmt.Errorf("%w %.200q: %w", ErrUnreadable, t.nameForLog(id), err)
	}
	row.Value = value
	return row, nil
}

func (t Table[T]) nameForLog(id string) string {
	if kind, _, _ := strings.Cut(t.prefix, "/"); slices.Contains(privateKinds, kind) {
		return t.prefix + "…"
	}
	return t.prefix + id
}

// Get reads one row. After ErrUnreadable the row can still be replaced or deleted.
func (t Table[T]) Get(ctx context.Context, id string) (Row[T], error) {
	values, err := t.records.Lookup(ctx, t.prefix+id)
	if err != nil {
		return Row[T]{ID: id}, err
	}
	return t.decode(id, values[0])
}

// GetAll reads many rows at once.
func (t Table[T]) GetAll(ctx context.Context, ids []string) ([]Row[T], error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = t.prefix + id
	}
	values, err := t.records.Lookup(ctx, names...)
	if err != nil {
		return nil, err
	}
	rows := make([]Row[T], len(ids))
	for i, id := range ids {
		if rows[i], err = t.decode(id, values[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Scan yields, in order, the rows whose ids start with a prefix. It goes on after ErrUnreadable, and
// ends after any other error.
func (t Table[T]) Scan(ctx context.Context, idPrefix string) iter.Seq2[Row[T], error] {
	return func(yield func(Row[T], error) bool) {
		for page, err := range RecordPages(ctx, t.records, t.prefix+idPrefix, tablePageSize) {
			if err != nil {
				yield(Row[T]{}, err)
				return
			}
			for _, record := range page {
				if !yield(t.decode(record.Name[len(t.prefix):], record.Value)) {
					return
				}
			}
		}
	}
}

// Values returns the values of all rows, by id. The slice is not nil.
func (t Table[T]) Values(ctx context.Context) ([]T, error) {
	values := []T{}
	for row, err := range t.Scan(ctx, "") {
		if err != nil {
			return nil, err
		}
		values = append(values, row.Value)
	}
	return values, nil
}

// Update stores what edit makes of a row, unless that is what it holds. If another writer comes
// between, it calls edit again.
func (t Table[T]) Update(ctx context.Context, id string, edit func(Row[T]) (T, error)) (value T, err error) {
	for {
		row, err := t.Get(ctx, id)
		if err != nil {
			return value, err
		}
		if value, err = edit(row); err != nil {
			return value, err
		}
		swap := t.Replace(row, value)
		if bytes.Equal(swap.Old, swap.Value) {
			return value, nil
		}
		if swapped, err := t.records.Swap(ctx, swap); swapped || err != nil {
			return value, err
		}
	}
}

// Remove deletes a row, whatever it holds.
func (t Table[T]) Remove(ctx context.Context, id string) (existed bool, err error) {
	for {
		row, err := t.Get(ctx, id)
		if !row.Exists() {
			return false, err
		}
		if swapped, err := t.records.Swap(ctx, t.Delete(row)); swapped || err != nil {
			return true, err
		}
	}
}

// Insert returns the swap that creates a row, if there is none.
func (t Table[T]) Insert(id string, value T) Swap { return t.Replace(Row[T]{ID: id}, value) }

// Replace returns the swap that gives a row a value, if it is still as it was read.
func (t Table[T]) Replace(row Row[T], value T) Swap {
	return Swap{Name: t.prefix + row.ID, Old: row.stored, Value: t.format.Encode(value)}
}

// Delete returns the swap that deletes a row, if it is still as it was read.
func (t Table[T]) Delete(row Row[T]) Swap { return Swap{Name: t.prefix + row.ID, Old: row.stored} }

// Holding returns a row as it would be read if it held a value. It spares a swap its read, and suits
// only a format that spells each value in one way.
func (t Table[T]) Holding(id string, value T) Row[T] {
	return Row[T]{ID: id, Value: value, stored: t.format.Encode(value)}
}
