// Package usage counts what peers hold of a resource, in all and by address.
//
// An address is remembered only while it holds something, so the resource's limit bounds the table too.
package usage

import (
	"net/netip"
	"sync"
)

// Share limits a resource in all, and for one address.
type Share struct{ Total, PerAddress int }

// Tally counts a resource in use. The zero address, that of token holders and trusted proxies, has
// no limit of its own.
type Tally struct {
	limit     Share
	mu        sync.Mutex
	total     int
	byAddress map[netip.Addr]int
}

// New returns an empty tally.
func New(limit Share) *Tally { return &Tally{limit: limit, byAddress: map[netip.Addr]int{}} }

// Take adds amount unless others have reached a limit. What the taker already holds is left out,
// so that the largest message can always pass when it is alone.
func (t *Tally) Take(address netip.Addr, amount, held int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total-held >= t.limit.Total || address.IsValid() && t.byAddress[address]-held >= t.limit.PerAddress {
		return false
	}
	t.total += amount
	t.byAddress[address] += amount
	return true
}

// Give returns what was taken.
func (t *Tally) Give(address netip.Addr, amount int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total -= amount
	if t.byAddress[address] -= amount; t.byAddress[address] == 0 {
		delete(t.byAddress, address)
	}
}

// Total is how much is in use.
func (t *Tally) Total() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// freeBytes lets everyday messages through however many large ones are in flight. The limit on
// connections bounds their sum.
const freeBytes = 8 << 10

// Allowance is the memory that one message takes from a tally of bytes.
type Allowance struct {
	Tally   *Tally
	Address netip.Addr
	needed  int
	held    int
}

// Grow reports whether the message may take more.
func (a *Allowance) Grow(bytes int) bool {
	if a.needed += bytes; a.needed <= freeBytes {
		return true
	}
	if !a.Tally.Take(a.Address, a.needed-a.held, a.held) {
		return false
	}
	a.held = a.needed
	return true
}

// Release gives all back, and leaves the allowance ready for another message.
func (a *Allowance) Release() {
	if a.held > 0 {
		a.Tally.Give(a.Address, a.held)
	}
	a.needed, a.held = 0, 0
}
