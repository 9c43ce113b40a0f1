package redis

// SplitsBatches is for store.SplitsBatches.
func (*Store) SplitsBatches() bool { return true }
