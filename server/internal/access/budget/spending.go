package budget

import (
	"hash/maphash"
	"math"
	"net/netip"
	"sync"
	"sync/atomic"
)

const (
	ledgerRows = 1 << 15 // with 8 accounts of 16 bytes in a row, 4 MiB
	rowSize    = 8
	paidSlots  = 1 << 17 // 1 MiB
)

type resource uint8

const (
	registers resource = iota
	bits
	increments
	newKeys
	writers
	visits
	visitors
	newNames
	checkIns
)

func (r resource) String() string {
	return [...]string{"registers for this key", "bits for this key", "increments for this key", "new keys", "writers", "views and events", "visitors", "new names", "check-ins and events"}[r]
}

// budget names what one address may spend of one resource on one subject in one day.
type budget struct {
	address  netip.Addr
	resource resource
	subject  string // a key, a prefix or a site
	day      uint16
}

type account struct {
	id    uint64
	spent uint32
	day   uint16
	// share is spent as a fraction of the limit, which ranks accounts of different resources.
	share uint16
}

// ledger tracks spending in a table of fixed size. An account's row follows from a secret hash,
// and a full row gives up the account that has used least of its limit. So to push a spent
// account out, a flood must spend about as much on every account in the table.
type ledger struct {
	seed maphash.Seed
	mu   sync.Mutex
	rows *[ledgerRows][rowSize]account
	// paid remembers purchases that are free the second time. Forgetting one only charges it again.
	paid   *[paidSlots]atomic.Uint64
	crowds crowds
}

func newLedger() *ledger {
	return &ledger{seed: maphash.MakeSeed(), rows: new([ledgerRows][rowSize]account), paid: new([paidSlots]atomic.Uint64), crowds: crowds{members: map[budget][]uint32{}}}
}

// charge is an amount taken from a budget.
type charge struct {
	budget budget
	amount uint64
	limit  uint64
}

// spend takes the whole charge, or nothing if that would pass its limit.
func (l *ledger) spend(c charge) bool {
	if c.amount == 0 || c.amount > c.limit {
		return c.amount == 0
	}
	id := maphash.Comparable(l.seed, c.budget)
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.find(id, c.budget.day)
	if held.id != id {
		*held = account{id: id, day: c.budget.day}
	}
	if uint64(held.spent)+c.amount > c.limit {
		return false
	}
	held.set(uint64(held.spent)+c.amount, c.limit)
	return true
}

func (l *ledger) refund(c charge) {
	if c.amount == 0 {
		return
	}
	id := maphash.Comparable(l.seed, c.budget)
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.find(id, c.budget.day); held.id == id {
		held.set(uint64(held.spent)-min(uint64(held.spent), c.amount), c.limit)
	}
}

func (a *account) set(spent, limit uint64) {
	a.spent, a.share = uint32(spent), uint16(min(spent, limit)*math.MaxUint16/limit)
}

// find returns the account with this id, or else the one to replace.
func (l *ledger) find(id uint64, today uint16) *account {
	worth := func(a *account) int {
		if a.day != today {
			return -1
		}
		return int(a.share)
	}
	row := &l.rows[id%ledgerRows]
	cheapest := &row[0]
	for i := range row {
		if row[i].id == id {
			return &row[i]
		}
		if worth(&row[i]) < worth(cheapest) {
			cheapest = &row[i]
		}
	}
	return cheapest
}

// purchase identifies one particular thing bought from a budget.
func (l *ledger) purchase(from budget, thing []byte) uint64 {
	return maphash.Comparable(l.seed, struct {
		budget
		thing uint64
	}{from, maphash.Bytes(l.seed, thing)})
}

func (l *ledger) isPaid(from budget, purchase uint64) bool {
	return l.paid[purchase%paidSlots].Load() == purchase || from.resource == visitors && l.crowds.has(from, purchase)
}

func (l *ledger) markPaid(from budget, purchase uint64) {
	l.paid[purchase%paidSlots].Store(purchase)
	if from.resource == visitors && l.spent(from) >= crowdSize {
		l.crowds.add(from, purchase)
	}
}

func (l *ledger) spent(from budget) uint32 {
	id := maphash.Comparable(l.seed, from)
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.find(id, from.day); held.id == id {
		return held.spent
	}
	return 0
}
