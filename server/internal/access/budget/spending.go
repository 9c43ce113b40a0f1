package budget

import (
	"hash/maphash"
	"math"
	"net/netip"
	"sync"
	"sync/atomic"
)

const (
	spendingRows = 1 << 15 // with 8 accounts of 16 bytes in a row, 4 MiB
	rowSize      = 8
	chargedSlots = 1 << 17 // 1 MiB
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

// spending has what each budget has spent, in a table of fixed size. An account's row follows from a secret hash,
// and a full row gives up the account that has used least of its limit. So to push a spent
// account out, a flood must spend about as much on every account in the table.
type spending struct {
	seed maphash.Seed
	mu   sync.Mutex
	rows *[spendingRows][rowSize]account
	// charged has the fingerprints of things that are charged once a day. Forgetting one only charges it again.
	charged       *[chargedSlots]atomic.Uint64
	busyAddresses busyAddresses
}

func newSpending() *spending {
	return &spending{seed: maphash.MakeSeed(), rows: new([spendingRows][rowSize]account), charged: new([chargedSlots]atomic.Uint64), busyAddresses: busyAddresses{members: map[budget][]uint32{}}}
}

// charge is an amount taken from a budget.
type charge struct {
	budget budget
	amount uint64
	limit  uint64
}

// spend takes the whole charge, or nothing if that would pass its limit.
func (l *spending) spend(c charge) bool {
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

func (l *spending) refund(c charge) {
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
func (l *spending) find(id uint64, today uint16) *account {
	priority := func(a *account) int {
		if a.day != today {
			return -1
		}
		return int(a.share)
	}
	row := &l.rows[id%spendingRows]
	victim := &row[0]
	for i := range row {
		if row[i].id == id {
			return &row[i]
		}
		if priority(&row[i]) < priority(victim) {
			victim = &row[i]
		}
	}
	return victim
}

// fingerprint identifies one thing that is charged to a budget, such as a visitor or a writer.
func (l *spending) fingerprint(from budget, thing []byte) uint64 {
	return maphash.Comparable(l.seed, struct {
		budget
		thing uint64
	}{from, maphash.Bytes(l.seed, thing)})
}

func (l *spending) wasCharged(from budget, fingerprint uint64) bool {
	return l.charged[fingerprint%chargedSlots].Load() == fingerprint || from.resource == visitors && l.busyAddresses.has(from, fingerprint)
}

func (l *spending) markCharged(from budget, fingerprint uint64) {
	l.charged[fingerprint%chargedSlots].Store(fingerprint)
	if from.resource == visitors && l.spent(from) >= busyVisitors {
		l.busyAddresses.add(from, fingerprint)
	}
}

func (l *spending) spent(from budget) uint32 {
	id := maphash.Comparable(l.seed, from)
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.find(id, from.day); held.id == id {
		return held.spent
	}
	return 0
}
