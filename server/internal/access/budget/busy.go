package budget

import (
	"slices"
	"sync"
)

const (
	// crowdSize is how many visitors an address has paid for when it starts to count as a crowd.
	crowdSize = 64
	// maxCrowdMembers is for all crowds together, at 4 bytes each.
	maxCrowdMembers = 1 << 19
	// crowdOverhead is what a crowd takes in its map, in members.
	crowdOverhead = 32
)

// crowds remembers the visitors of busy addresses exactly. The ledger's table of purchases forgets
// under load, and an office would then pay again for each of its people, page after page.
type crowds struct {
	mu      sync.Mutex
	members map[budget][]uint32
	size    int
}

func (c *crowds) has(from budget, purchase uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, found := slices.BinarySearch(c.members[from], uint32(purchase))
	return found
}

func (c *crowds) add(from budget, purchase uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members[from] == nil {
		c.makeRoom(func(other budget) bool { return other.day != from.day })
		c.size += crowdOverhead
	}
	if at, found := slices.BinarySearch(c.members[from], uint32(purchase)); !found {
		c.members[from] = slices.Insert(c.members[from], at, uint32(purchase))
		c.size++
	}
	if c.size > maxCrowdMembers {
		c.makeRoom(func(budget) bool { return c.size > maxCrowdMembers })
	}
}

// makeRoom forgets crowds, in no order, for as long as they are unwanted.
func (c *crowds) makeRoom(unwanted func(budget) bool) {
	for other, members := range c.members {
		if !unwanted(other) {
			return
		}
		c.size -= len(members) + crowdOverhead
		delete(c.members, other)
	}
}
