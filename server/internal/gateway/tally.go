package gateway

import (
	"net/netip"
	"sync"
)

// Share limits a resource in all, and for one anonymous address.
type Share struct{ Total, PerAddress int }

// tally counts a resource in use. The zero address, that of token holders, has no limit of its own.
type tally struct {
	limit     Share
	mu        sync.Mutex
	total     int
	byAddress map[netip.Addr]int
}

func newTally(limit Share) *tally { return &tally{limit: limit, byAddress: map[netip.Addr]int{}} }

// take adds amount unless others have reached a limit. What the taker already holds is left out,
// so that the largest message can always pass when it is alone.
func (t *tally) take(address netip.Addr, amount, held int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total-held >= t.limit.Total || address.IsValid() && t.byAddress[address]-held >= t.limit.PerAddress {
		return false
	}
	t.total += amount
	t.byAddress[address] += amount
	return true
}

func (t *tally) give(address netip.Addr, amount int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total -= amount
	if t.byAddress[address] -= amount; t.byAddress[address] == 0 {
		delete(t.byAddress, address)
	}
}

// freeBytes lets everyday messages through however many large ones are in flight. The limit on
// connections bounds their sum.
const freeBytes = 8 << 10

// allowance is the memory that one message takes.
type allowance struct {
	tally   *tally
	address netip.Addr
	needed  int
	held    int
}

func (a *allowance) grow(bytes int) error {
	if a.needed += bytes; a.needed <= freeBytes {
		return nil
	}
	if !a.tally.take(a.address, a.needed-a.held, a.held) {
		return busy("too many large messages are in flight")
	}
	a.held = a.needed
	return nil
}

func (a *allowance) release() {
	if a.held > 0 {
		a.tally.give(a.address, a.held)
	}
}
