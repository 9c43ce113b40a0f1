// Package visitors knows who is online, exactly, by site and by page.
//
// Someone is online while any lease of theirs lives. A connection holds a lease until it ends, and a
// beacon gives one for a short time. Leases and pages are bounded. Nothing is stored, but servers
// that share an engine trade snapshots, in which a visitor is a hash under a short-lived secret.
package visitors

import (
	"cmp"
	"container/list"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// BeaconLife is how long a beacon keeps its sender online.
	BeaconLife = 30 * time.Second
	// partingTime is how long after a connection's end a beacon is taken for the closing page's last.
	partingTime = 5 * time.Second

	maxLeases           = 200_000
	maxLeasesPerAddress = 4_000
	maxPages            = 30_000
	maxPagesPerSite     = 10_000
	// otherPage stands for the pages past those limits.
	otherPage = "(other)"
)

// Visitor is someone on a site. Leases with the same Site and Token are one person's.
type Visitor struct{ Site, Token string }

// Page is a page and how many are on it.
type Page struct {
	Path   string `json:"path"`
	Online int    `json:"online"`
}

// Lease keeps a visitor on a page.
type Lease struct {
	visitor Visitor
	address netip.Addr
	page    *room
}

// room counts the leases of each token, on a site or on a page.
type room struct {
	name   string
	leases map[string]int
}

func newRoom(name string) *room { return &room{name: strings.Clone(name), leases: map[string]int{}} }

type site struct {
	*room
	pages map[string]*room
}

// Board holds all leases.
type Board struct {
	now func() time.Time

	mu            sync.Mutex
	sites         map[string]*site
	byAddress     map[netip.Addr]int
	leases, pages int
	beacons       timeline
	// parted has the visitors whose connections have just ended.
	parted timeline
	// edition rises with every change.
	edition   uint64
	elsewhere elsewhere
}

// New returns an empty board.
func New() *Board {
	return &Board{
		now: time.Now, sites: map[string]*site{}, byAddress: map[netip.Addr]int{},
		beacons: timeline{places: map[Visitor]*list.Element{}}, parted: timeline{places: map[Visitor]*list.Element{}},
	}
}

// Hold gives a connection a lease in place of its previous one, which may be nil. Past a limit it
// returns nil. The zero address has no limit of its own.
func (b *Board) Hold(previous *Lease, visitor Visitor, address netip.Addr, page string) *Lease {
	b.lock()
	defer b.mu.Unlock()
	b.end(previous)
	// The connection will tell when its visitor leaves, which a beacon cannot.
	b.end(b.beacons.remove(visitor))
	return b.begin(visitor, address, page)
}

// Release ends a connection's lease, once. It may be nil.
func (b *Board) Release(lease *Lease) {
	if lease == nil {
		return
	}
	b.lock()
	defer b.mu.Unlock()
	b.end(lease)
	if b.parted.remove(lease.visitor); len(b.parted.places) < maxLeases {
		b.parted.add(lease.visitor, nil, b.now().Add(partingTime))
	}
}

// Beacon puts a visitor on one page for BeaconLife, unless they have a connection or just had one.
func (b *Board) Beacon(visitor Visitor, address netip.Addr, page string) {
	b.lock()
	defer b.mu.Unlock()
	b.end(b.beacons.remove(visitor))
	now := b.now()
	if b.holds(visitor) || b.parted.places[visitor] != nil || b.elsewhere.outdates(visitor, now.UnixMilli()) {
		return
	}
	if lease := b.begin(visitor, address, page); lease != nil {
		b.beacons.add(visitor, lease, now.Add(BeaconLife))
	}
}

// Online counts the visitors on a page or, if that is empty, on the whole site.
func (b *Board) Online(site, page string) int {
	b.lock()
	defer b.mu.Unlock()
	online := b.elsewhere.extra(site, page)
	switch s := b.sites[site]; {
	case s != nil && page == "":
		online += len(s.leases)
	case s != nil && s.pages[page] != nil:
		online += len(s.pages[page].leases)
	}
	return online
}

// Pages returns up to limit of the pages that have visitors, the fullest first.
func (b *Board) Pages(site string, limit int) []Page {
	pages := []Page{}
	b.lock()
	s := b.sites[site]
	if s != nil {
		for path, page := range s.pages {
			pages = append(pages, Page{Path: path, Online: len(page.leases) + b.elsewhere.extra(site, path)})
		}
	}
	if there := b.elsewhere.sites[site]; there != nil {
		for path, page := range there.pages {
			if s == nil || s.pages[path] == nil {
				pages = append(pages, Page{Path: path, Online: page.extra()})
			}
		}
	}
	b.mu.Unlock()
	slices.SortFunc(pages, func(x, y Page) int { return cmp.Or(y.Online-x.Online, strings.Compare(x.Path, y.Path)) })
	return pages[:min(len(pages), max(limit, 0))]
}

// lock also ends what has run out, so the board needs no timer.
func (b *Board) lock() {
	b.mu.Lock()
	now := b.now()
	b.beacons.expire(now, b.end)
	b.parted.expire(now, b.end)
}

func (b *Board) holds(visitor Visitor) bool {
	s := b.sites[visitor.Site]
	return s != nil && s.leases[visitor.Token] > 0
}

func (b *Board) begin(visitor Visitor, address netip.Addr, path string) *Lease {
	if b.leases >= maxLeases || address.IsValid() && b.byAddress[address] >= maxLeasesPerAddress {
		return nil
	}
	s := b.sites[visitor.Site]
	if s == nil {
		s = &site{room: newRoom(visitor.Site), pages: map[string]*room{}}
		b.sites[s.name] = s
	}
	if s.pages[path] == nil && (b.pages >= maxPages || len(s.pages) >= maxPagesPerSite) {
		path = otherPage
	}
	page := s.pages[path]
	if page == nil {
		page = newRoom(path)
		s.pages[page.name] = page
		b.pages++
	}
	s.leases[visitor.Token]++
	page.leases[visitor.Token]++
	b.byAddress[address]++
	b.leases++
	b.edition++
	lease := &Lease{visitor: visitor, address: address, page: page}
	b.elsewhere.follow(s, lease, 1)
	return lease
}

func (b *Board) end(lease *Lease) {
	// A parting that runs out has no lease, and is a change too.
	if b.edition++; lease == nil {
		return
	}
	s := b.sites[lease.visitor.Site]
	b.elsewhere.follow(s, lease, -1)
	if lower(lease.page.leases, lease.visitor.Token); len(lease.page.leases) == 0 {
		delete(s.pages, lease.page.name)
		b.pages--
	}
	if lower(s.leases, lease.visitor.Token); len(s.leases) == 0 {
		delete(b.sites, s.name)
	}
	lower(b.byAddress, lease.address)
	b.leases--
}

func lower[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
