package local

import (
	"fmt"
	"time"
)

const (
	defaultMemory = 512 << 20
	minMemory     = 64 << 20
)

// budget is how the process's memory is divided, and how far write-back may lag.
type budget struct {
	memory int64
	// program is about how much of the binary is resident.
	program int64
	// table is what resident keys may take. Eviction starts at it, and writers wait a sixteenth above.
	table int64
	// cache is Pebble's block cache, out of which it also pays for its memtables.
	cache    int64
	memtable int64
	// heap is set aside for the rest of Go's memory, garbage included.
	heap int64
	// unsynced is how much of the journal may wait in memory before writers do.
	unsynced int64
	// building is how much of new bitmaps all transactions may hold in memory, before they stage them on disk.
	building int64
	// A checkpoint starts at either of these, and writers wait at twice as much. They bound recovery,
	// which reads each dirty key from disk once and replays the journal.
	dirtyKeys, journalBytes int64
	// reclaimInterval is the time between looks for disk to give back.
	reclaimInterval time.Duration
}

func newBudget(memory int64) (budget, error) {
	if memory == 0 {
		memory = defaultMemory
	}
	if memory < minMemory {
		return budget{}, fmt.Errorf("a memory budget of %d bytes is below the least, %d MiB", memory, minMemory>>20)
	}
	b := budget{
		memory: memory, program: min(20<<20+memory/16, 40<<20), memtable: min(memory/32, 16<<20), heap: min(8<<20+memory/10, 256<<20), unsynced: min(memory/16, 64<<20),
		dirtyKeys: 128 << 10, journalBytes: 24 << 20, reclaimInterval: 5 * time.Second,
	}
	b.cache = 2*b.memtable + min(memory/5, 256<<20)
	b.table = memory - b.cache - b.heap - b.program
	b.building = min(b.table/4, 64<<20)
	return b, nil
}
