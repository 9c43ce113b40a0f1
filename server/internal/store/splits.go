package store

// SplitsBatches reports whether a store applies a batch slot by slot, for any number of servers.
// Such a store says so with a method of this name.
func SplitsBatches(s Store) bool {
	splitter, ok := s.(interface{ SplitsBatches() bool })
	return ok && splitter.SplitsBatches()
}
