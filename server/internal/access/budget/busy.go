package budget

import (
	"slices"
	"sync"
)

const (
	// busyVisitors is how many visitors an address has been charged for when it starts to count as busy.
	busyVisitors = 64
	// maxBusyVisitors is for all busy addresses together, at 4 bytes each.
	maxBusyVisitors = 1 << 19
	// addressOverhead is what an address takes in its map, in members.
	addressOverhead = 32
)

// busyAddresses remembers the visitors of busy addresses exactly. The table spending.charged forgets
// under load, and an office would then be charged again for each of its people, page after page.
type busyAddresses struct {
	mu      sync.Mutex
	members map[budget][]uint32
	size    int
}

func (c *busyAddresses) has(from budget, fingerprint uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, found := slices.BinarySearch(c.members[from], uint32(fingerprint))
	return found
}

func (c *busyAddresses) add(from budget, fingerprint uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members[from] == nil {
		c.evictWhile(func(other budget) bool { return other.day != from.day })
		c.size += addressOverhead
	}
	if at, found := slices.BinarySearch(c.members[from], uint32(fingerprint)); !found {
		c.members[from] = slices.Insert(c.members[from], at, uint32(fingerprint))
		c.size++
	}
	if c.size > maxBusyVisitors {
		c.evictWhile(func(budget) bool { return c.size > maxBusyVisitors })
	}
}

// evictWhile forgets addresses, in no order, for as long as they are unwanted.
func (c *busyAddresses) evictWhile(unwanted func(budget) bool) {
	for other, members := range c.members {
		if !unwanted(other) {
			return
		}
		c.size -= len(members) + addressOverhead
		delete(c.members, other)
	}
}
