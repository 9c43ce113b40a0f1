package local

import (
	"math"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/headcount/headcount/server/internal/store/local/heap"
)

const (
	balanceTick = 100 * time.Millisecond
	// Once writes stop, this much unused heap is worth a collection to give it back at once.
	idleSurplus = 4 << 20
	quietTicks  = 10
	trimTicks   = 10
)

// balanceMemory keeps the table and the Go heap within one budget until the store closes. Go's memory
// limit is what the table leaves, and the table shrinks when the live heap outgrows its share.
func (s *Store) balanceMemory() {
	defer debug.SetMemoryLimit(math.MaxInt64)
	ticker := time.NewTicker(balanceTick)
	defer ticker.Stop()
	var lastGroup uint64
	var heldAtRest, onHeapAtRest int64
	for tick, quiet := 0, 0; ; tick, quiet = tick+1, quiet+1 {
		select {
		case <-ticker.C:
		case <-s.flusher.stopping:
			return
		}
		if tick%trimTicks == 0 {
			heap.TrimMalloc()
		}
		b, stats, onHeap := s.budget, heap.Read(), s.onHeap.Load()
		outside, inside := b.program+s.resident.Load()-onHeap+b.cache, onHeap
		if heap.HoldsPebbleCache {
			outside, inside = outside-b.cache, inside+b.cache
		}
		// With less than a fifth to spare, the collector would take most of the processor.
		minLimit := stats.Needed + stats.Needed/5 + 12<<20
		debug.SetMemoryLimit(max(b.memory-outside, minLimit))
		s.tableLimit.Store(max(b.table-max(minLimit-inside-b.heap, 0), b.table/4))

		if group := s.journal.Durable(); group != lastGroup || s.dirty.Load() > 0 {
			lastGroup, quiet = group, 0
		} else if quiet == quietTicks && max(stats.Held-heldAtRest, onHeapAtRest-onHeap) > idleSurplus {
			s.journal.DropBuffers()
			runtime.GC() // pools let go of their buffers only at the second collection
			debug.FreeOSMemory()
			heldAtRest, onHeapAtRest = heap.Read().Held, onHeap
		}
	}
}
