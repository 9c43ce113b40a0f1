// Package heap measures the Go heap, and tunes the C allocator that Pebble uses when cgo is on.
// It is the local store's only cgo code, and offers the same API without cgo. The store sets the limits.
package heap

import "runtime/metrics"

// Stats are in bytes. Needed is the live heap and the stacks, and Held is all that the Go runtime has not
// returned to the system.
type Stats struct{ Needed, Held int64 }

// Read returns the current Stats.
func Read() Stats {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return Stats{Needed: at(0) + at(1), Held: at(2) - at(3)}
}
