package visitors

import "github.com/headcount/headcount/server/internal/online/exchange"

// remote is who is on the other servers.
type remote struct {
	secret string
	sites  map[string]*remoteSite
}

type remoteSite struct {
	visitorSet
	pages map[string]*visitorSet
	// validFrom has the latest sighting of each visitor.
	validFrom map[visitorHash]int64
}

// visitorSet is the visitors that other servers have on a site or on a page.
type visitorSet struct {
	visitors map[visitorHash]struct{}
	// alsoLocal is how many of them this server has there too.
	alsoLocal int
}

// extra is what a visitorSet, which may be nil, adds to this server's count.
func (c *visitorSet) extra() int {
	if c == nil {
		return 0
	}
	return len(c.visitors) - c.alsoLocal
}

func (c *visitorSet) overlap(visitor visitorHash, change int) {
	if c == nil {
		return
	}
	if _, found := c.visitors[visitor]; found {
		c.alsoLocal += change
	}
}

// Topic makes the tracker count the visitors of all servers.
func (tr *Tracker) Topic() exchange.Topic {
	var revision uint64
	var used string
	return exchange.Topic{
		Name: "visitors",
		Capture: func(secret string) *exchange.Writer {
			tr.lock()
			// Until the engine has given a secret, both are empty and no visitor leaves this server.
			if secret == used && (revision == tr.revision || secret == "") {
				tr.mu.Unlock()
				return nil
			}
			captured := tr.capture(secret)
			used, revision = secret, tr.revision
			tr.mu.Unlock()
			return captured.write()
		},
		Merge: func(round exchange.Round) { tr.merge(round.Secret, exchange.Parse(round, readSnapshot)) },
	}
}

func (tr *Tracker) merge(secret string, others map[string]snapshot) {
	merged := remote{secret: secret, sites: map[string]*remoteSite{}}
	for _, other := range others {
		if len(other.pages) > 0 && other.secretCheck != hashOf(secret, Visitor{}) {
			// Hashes under two secrets cannot be matched. That server's next snapshot has the new one.
			return
		}
		for _, page := range other.pages {
			merged.add(page)
		}
	}
	tr.lock()
	defer tr.mu.Unlock()
	tr.remote = merged
	for id, theirs := range merged.sites {
		if ours := tr.sites[id]; ours != nil {
			tr.match(ours, theirs)
		}
	}
}

func (e remote) add(page pageSnapshot) {
	s := e.sites[page.site]
	if s == nil {
		s = &remoteSite{visitorSet: visitorSet{visitors: map[visitorHash]struct{}{}}, pages: map[string]*visitorSet{}, validFrom: map[visitorHash]int64{}}
		e.sites[page.site] = s
	}
	for _, c := range page.visitors {
		s.validFrom[c.visitor] = max(s.validFrom[c.visitor], c.before)
	}
	if page.path == "" {
		return
	}
	on := s.pages[page.path]
	if on == nil {
		on = &visitorSet{visitors: make(map[visitorHash]struct{}, len(page.visitors))}
		s.pages[page.path] = on
	}
	for _, c := range page.visitors {
		s.visitors[c.visitor], on.visitors[c.visitor] = struct{}{}, struct{}{}
	}
}

// match finds a site's visitors who are both here and elsewhere, and ends beacons that are out of date.
func (tr *Tracker) match(ours *site, theirs *remoteSite) {
	both := map[string]visitorHash{}
	for token := range ours.leases {
		if visitor := hashOf(tr.remote.secret, Visitor{ours.name, token}); theirs.validFrom[visitor] != 0 {
			both[token] = visitor
			theirs.overlap(visitor, 1)
		}
	}
	for path, page := range ours.pages {
		for token := range page.leases {
			if visitor, found := both[token]; found {
				theirs.pages[path].overlap(visitor, 1)
			}
		}
	}
	for token, known := range both {
		visitor := Visitor{ours.name, token}
		if element := tr.beacons.elements[visitor]; element != nil && sentAt(element.Value.(*expiryEntry)) < theirs.validFrom[known] {
			tr.end(tr.beacons.remove(visitor))
		}
	}
}

// outdates reports whether another server knows better than a beacon sent at some Unix millisecond.
func (e remote) outdates(visitor Visitor, sent int64) bool {
	theirs := e.sites[visitor.Site]
	return theirs != nil && sent < theirs.validFrom[hashOf(e.secret, visitor)]
}

// updateOverlap keeps the overlaps right, just after a lease begins (1) or just before it ends (-1).
func (e remote) updateOverlap(ours *site, lease *Lease, change int) {
	theirs, token := e.sites[ours.name], lease.visitor.Token
	if theirs == nil || lease.page.leases[token] > 1 {
		return
	}
	visitor := hashOf(e.secret, lease.visitor)
	theirs.pages[lease.page.name].overlap(visitor, change)
	if ours.leases[token] == 1 {
		theirs.overlap(visitor, change)
	}
}

// extra counts those who are only elsewhere, on a page or, if that is empty, on the whole site.
func (e remote) extra(site, page string) int {
	switch theirs := e.sites[site]; {
	case theirs == nil:
		return 0
	case page == "":
		return theirs.extra()
	default:
		return theirs.pages[page].extra()
	}
}
