package store

import (
	"context"
	"iter"
)

// Records reads and writes records as bytes. Features use a Table, which gives them types.
type Records interface {
	// Lookup returns each record's value, or nil if there is none.
	Lookup(ctx context.Context, names ...string) ([][]byte, error)
	// ScanRecords returns, in byte order, up to limit records that start with prefix and sort after after.
	ScanRecords(ctx context.Context, prefix, after string, limit int) ([]Record, error)
	// Swap makes all of the swaps, or none if a record no longer holds its old value.
	Swap(ctx context.Context, swaps ...Swap) (swapped bool, err error)
}

// MaxRecord is the most bytes in a record's value.
const MaxRecord = 32 << 10

// SensitiveTable is a table whose old contents must also leave a store's files.
type SensitiveTable struct {
	Prefix string
	// Replaced says that its rows are overwritten, and not only deleted.
	Replaced bool
}

// SensitiveTables hold users' ids, and what would identify a visitor or sign for a user.
var SensitiveTables = [...]SensitiveTable{{"user/", false}, {"offset/", false}, {"salt/", true}, {"secret/", true}}

// Record is a named value in the private namespace.
type Record struct {
	Name  string
	Value []byte
}

// Swap is a compare-and-swap of one record. An empty value stands for no record.
type Swap struct {
	Name       string
	Old, Value []byte
}

// RecordPages yields all the records that start with prefix, in order, up to size at a time.
func RecordPages(ctx context.Context, from Records, prefix string, size int) iter.Seq2[[]Record, error] {
	fetch := func(after string) ([]Record, error) { return from.ScanRecords(ctx, prefix, after, size) }
	return Pages(size, fetch, func(record Record) string { return record.Name })
}
