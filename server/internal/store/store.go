// Package store declares what features need from storage, whichever engine provides it.
//
// A store holds keys, which users see, and records, which only the server does. Every method answers
// only once the state that it reports is durable. Errors that a caller can cause are *fault.Error;
// any other error means that storage itself failed.
package store

import "context"

// Store is keys and records, and a way to change both at once.
type Store interface {
	Keys
	Records
	// Apply applies each batch atomically, in order, and returns a receipt for each. The batches
	// share one commit. After an error any of them may have been applied. See also Traits.SplitsBatches.
	Apply(ctx context.Context, batches ...Batch) ([]Receipt, error)
	Traits() Traits
}

// Traits are the ways in which a store differs from the embedded one.
type Traits struct {
	// Shared says that other servers write to it too.
	Shared bool
	// SplitsBatches says that a batch is atomic only slot by slot, its swaps first, and that a failover
	// can lose one slot's part. Sending a marked batch again completes it.
	SplitsBatches bool
	// FlatBitmaps says that a bitmap takes every byte up to its highest bit.
	FlatBitmaps bool
}
