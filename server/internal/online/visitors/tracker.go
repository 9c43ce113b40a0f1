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
	// BeaconTTL is how long a beacon keeps its sender online.
	BeaconTTL = 30 * time.Second
	// closingGrace is how long after a connection's end a beacon is taken for the closing page's last.
	closingGrace = 5 * time.Second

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
	page    *leaseSet
}

// leaseSet counts the leases of each token, on a site or on a page.
type leaseSet struct {
	name   string
	leases map[string]int
}

func newLeaseSet(name string) *leaseSet {
	return &leaseSet{name: strings.Clone(name), leases: map[string]int{}}
}

type site struct {
	*leaseSet
	pages map[string]*leaseSet
}

// Tracker holds all leases.
type Tracker struct {
	now func() time.Time

	mu            sync.Mutex
	sites         map[string]*site
	byAddress     map[netip.Addr]int
	leases, pages int
	beacons       expiryQueue
	// disconnected has the visitors whose connections have just ended.
	disconnected expiryQueue
	// revision rises with every change.
	revision uint64
	remote   remote
}

// New returns an empty tracker.
func New() *Tracker {
	return &Tracker{
		now: time.Now, sites: map[string]*site{}, byAddress: map[netip.Addr]int{},
		beacons: expiryQueue{elements: map[Visitor]*list.Element{}}, disconnected: expiryQueue{elements: map[Visitor]*list.Element{}},
	}
}

// Acquire gives a connection a lease in place of its previous one, which may be nil. Past a limit it
// returns nil. The zero address has no limit of its own.
func (tr *Tracker) Acquire(previous *Lease, visitor Visitor, address netip.Addr, page string) *Lease {
	tr.lock()
	defer tr.mu.Unlock()
	tr.end(previous)
	// The connection will tell when its visitor leaves, which a beacon cannot.
	tr.end(tr.beacons.remove(visitor))
	return tr.begin(visitor, address, page)
}

// Release ends a connection's lease, once. It may be nil.
func (tr *Tracker) Release(lease *Lease) {
	if lease == nil {
		return
	}
	tr.lock()
	defer tr.mu.Unlock()
	tr.end(lease)
	tr.disconnected.remove(lease.visitor)
	if len(tr.disconnected.elements) < maxLeases {
		tr.disconnected.add(lease.visitor, nil, tr.now().Add(closingGrace))
	}
}

// Beacon puts a visitor on one page for BeaconTTL, unless they have a connection or just had one.
func (tr *Tracker) Beacon(visitor Visitor, address netip.Addr, page string) {
	tr.lock()
	defer tr.mu.Unlock()
	tr.end(tr.beacons.remove(visitor))
	now := tr.now()
	if tr.holds(visitor) || tr.disconnected.elements[visitor] != nil || tr.remote.outdates(visitor, now.UnixMilli()) {
		return
	}
	if lease := tr.begin(visitor, address, page); lease != nil {
		tr.beacons.add(visitor, lease, now.Add(BeaconTTL))
	}
}

// Online counts the visitors on a page or, if that is empty, on the whole site.
func (tr *Tracker) Online(site, page string) int {
	tr.lock()
	defer tr.mu.Unlock()
	online := tr.remote.extra(site, page)
	switch s := tr.sites[site]; {
	case s != nil && page == "":
		online += len(s.leases)
	case s != nil && s.pages[page] != nil:
		online += len(s.pages[page].leases)
	}
	return online
}

// Pages returns up to limit of the pages that have visitors, the fullest first.
func (tr *Tracker) Pages(site string, limit int) []Page {
	pages := []Page{}
	tr.lock()
	s := tr.sites[site]
	if s != nil {
		for path, page := range s.pages {
			pages = append(pages, Page{Path: path, Online: len(page.leases) + tr.remote.extra(site, path)})
		}
	}
	if theirs := tr.remote.sites[site]; theirs != nil {
		for path, page := range theirs.pages {
			if s == nil || s.pages[path] == nil {
				pages = append(pages, Page{Path: path, Online: page.extra()})
			}
		}
	}
	tr.mu.Unlock()
	slices.SortFunc(pages, func(x, y Page) int { return cmp.Or(y.Online-x.Online, strings.Compare(x.Path, y.Path)) })
	return pages[:min(len(pages), max(limit, 0))]
}

// lock also ends what has run out, so the tracker needs no timer.
func (tr *Tracker) lock() {
	tr.mu.Lock()
	now := tr.now()
	tr.beacons.expire(now, tr.end)
	tr.disconnected.expire(now, tr.end)
}

func (tr *Tracker) holds(visitor Visitor) bool {
	s := tr.sites[visitor.Site]
	return s != nil && s.leases[visitor.Token] > 0
}

func (tr *Tracker) begin(visitor Visitor, address netip.Addr, path string) *Lease {
	if tr.leases >= maxLeases || address.IsValid() && tr.byAddress[address] >= maxLeasesPerAddress {
		return nil
	}
	s := tr.sites[visitor.Site]
	if s == nil {
		s = &site{leaseSet: newLeaseSet(visitor.Site), pages: map[string]*leaseSet{}}
		tr.sites[s.name] = s
	}
	if s.pages[path] == nil && (tr.pages >= maxPages || len(s.pages) >= maxPagesPerSite) {
		path = otherPage
	}
	page := s.pages[path]
	if page == nil {
		page = newLeaseSet(path)
		s.pages[page.name] = page
		tr.pages++
	}
	s.leases[visitor.Token]++
	page.leases[visitor.Token]++
	tr.byAddress[address]++
	tr.leases++
	tr.revision++
	lease := &Lease{visitor: visitor, address: address, page: page}
	tr.remote.updateOverlap(s, lease, 1)
	return lease
}

func (tr *Tracker) end(lease *Lease) {
	// An expired disconnection has no lease, and is a change too.
	tr.revision++
	if lease == nil {
		return
	}
	s := tr.sites[lease.visitor.Site]
	tr.remote.updateOverlap(s, lease, -1)
	decrement(lease.page.leases, lease.visitor.Token)
	if len(lease.page.leases) == 0 {
		delete(s.pages, lease.page.name)
		tr.pages--
	}
	decrement(s.leases, lease.visitor.Token)
	if len(s.leases) == 0 {
		delete(tr.sites, s.name)
	}
	decrement(tr.byAddress, lease.address)
	tr.leases--
}

func decrement[K comparable](counts map[K]int, key K) {
	counts[key]--
	if counts[key] == 0 {
		delete(counts, key)
	}
}
