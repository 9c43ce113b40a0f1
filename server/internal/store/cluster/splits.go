package cluster

// SplitsBatches is for store.SplitsBatches.
func (*Store) SplitsBatches() bool { return true }
