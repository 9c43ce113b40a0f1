// Package usage counts what peers hold of a resource, in all and by address.
//
// An address is remembered only while it holds something, so the resource's limit bounds the table too.
package usage

import (
	"net/netip"
	"sync"
)

// Limit bounds a resource in all, and for one address.
type Limit struct{ Total, PerAddress int }

// Counter counts a resource in use. The zero address, that of token holders and trusted proxies, has
// no limit of its own.
type Counter struct {
	limit     Limit
	mu        sync.Mutex
	total     int
	byAddress map[netip.Addr]int
}

// New returns an empty counter.
func New(limit Limit) *Counter { return &Counter{limit: limit, byAddress: map[netip.Addr]int{}} }

// Acquire adds amount unless others have reached a limit. What the caller already holds is left out,
// so that the largest message can always pass when it is alone.
func (c *Counter) Acquire(address netip.Addr, amount, held int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total-held >= c.limit.Total || address.IsValid() && c.byAddress[address]-held >= c.limit.PerAddress {
		return false
	}
	c.total += amount
	c.byAddress[address] += amount
	return true
}

// Release returns what was acquired.
func (c *Counter) Release(address netip.Addr, amount int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total -= amount
	c.byAddress[address] -= amount
	if c.byAddress[address] == 0 {
		delete(c.byAddress, address)
	}
}

// Total is how much is in use.
func (c *Counter) Total() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// freeBytes lets everyday messages through however many large ones are in flight. The limit on
// connections bounds their sum.
const freeBytes = 8 << 10

// Allowance is the memory that one message takes from a counter of bytes.
type Allowance struct {
	Counter *Counter
	Address netip.Addr
	needed  int
	held    int
}

// Grow reports whether the message may take more.
func (a *Allowance) Grow(bytes int) bool {
	a.needed += bytes
	if a.needed <= freeBytes {
		return true
	}
	if !a.Counter.Acquire(a.Address, a.needed-a.held, a.held) {
		return false
	}
	a.held = a.needed
	return true
}

// Release gives all back, and leaves the allowance ready for another message.
func (a *Allowance) Release() {
	if a.held > 0 {
		a.Counter.Release(a.Address, a.held)
	}
	a.needed, a.held = 0, 0
}
