package visitors

import "github.com/headcount/headcount/server/internal/online/exchange"

// elsewhere is who is on the other servers.
type elsewhere struct {
	secret string
	sites  map[string]*farSite
}

type farSite struct {
	crowd
	pages map[string]*crowd
	// claims has the latest of each visitor.
	claims map[alias]int64
}

// crowd is the visitors that other servers have on a site or on a page.
type crowd struct {
	visitors map[alias]struct{}
	// alsoHere is how many of them this server has there too.
	alsoHere int
}

// extra is what a crowd, which may be nil, adds to this server's count.
func (c *crowd) extra() int {
	if c == nil {
		return 0
	}
	return len(c.visitors) - c.alsoHere
}

func (c *crowd) overlap(visitor alias, change int) {
	if c == nil {
		return
	}
	if _, found := c.visitors[visitor]; found {
		c.alsoHere += change
	}
}

// Topic makes the board count the visitors of all servers.
func (b *Board) Topic() exchange.Topic {
	var edition uint64
	var used string
	return exchange.Topic{
		Name: "visitors",
		Capture: func(secret string) *exchange.Writer {
			b.lock()
			// Until the engine has given a secret, both are empty and no visitor leaves this server.
			if secret == used && (edition == b.edition || secret == "") {
				b.mu.Unlock()
				return nil
			}
			captured := b.capture(secret)
			used, edition = secret, b.edition
			b.mu.Unlock()
			return captured.write()
		},
		Merge: func(round exchange.Round) { b.merge(round.Secret, exchange.Parse(round, readSnapshot)) },
	}
}

func (b *Board) merge(secret string, others map[string]snapshot) {
	far := elsewhere{secret: secret, sites: map[string]*farSite{}}
	for _, other := range others {
		if len(other.pages) > 0 && other.nobody != aliasOf(secret, Visitor{}) {
			// Aliases under two secrets cannot be matched. That server's next snapshot has the new one.
			return
		}
		for _, page := range other.pages {
			far.add(page)
		}
	}
	b.lock()
	defer b.mu.Unlock()
	b.elsewhere = far
	for id, there := range far.sites {
		if here := b.sites[id]; here != nil {
			b.match(here, there)
		}
	}
}

func (e elsewhere) add(page pageSnapshot) {
	s := e.sites[page.site]
	if s == nil {
		s = &farSite{crowd: crowd{visitors: map[alias]struct{}{}}, pages: map[string]*crowd{}, claims: map[alias]int64{}}
		e.sites[page.site] = s
	}
	for _, c := range page.visitors {
		s.claims[c.visitor] = max(s.claims[c.visitor], c.before)
	}
	if page.path == "" {
		return
	}
	on := s.pages[page.path]
	if on == nil {
		on = &crowd{visitors: make(map[alias]struct{}, len(page.visitors))}
		s.pages[page.path] = on
	}
	for _, c := range page.visitors {
		s.visitors[c.visitor], on.visitors[c.visitor] = struct{}{}, struct{}{}
	}
}

// match finds a site's visitors who are both here and elsewhere, and ends beacons that are out of date.
func (b *Board) match(here *site, there *farSite) {
	both := map[string]alias{}
	for token := range here.leases {
		if visitor := aliasOf(b.elsewhere.secret, Visitor{here.name, token}); there.claims[visitor] != 0 {
			both[token] = visitor
			there.overlap(visitor, 1)
		}
	}
	for path, page := range here.pages {
		for token := range page.leases {
			if visitor, found := both[token]; found {
				there.pages[path].overlap(visitor, 1)
			}
		}
	}
	for token, known := range both {
		visitor := Visitor{here.name, token}
		if place := b.beacons.places[visitor]; place != nil && sentAt(place.Value.(*stay)) < there.claims[known] {
			b.end(b.beacons.remove(visitor))
		}
	}
}

// outdates reports whether another server knows better than a beacon sent at some Unix millisecond.
func (e elsewhere) outdates(visitor Visitor, sent int64) bool {
	there := e.sites[visitor.Site]
	return there != nil && sent < there.claims[aliasOf(e.secret, visitor)]
}

// follow keeps the overlaps right, just after a lease begins (1) or just before it ends (-1).
func (e elsewhere) follow(here *site, lease *Lease, change int) {
	there, token := e.sites[here.name], lease.visitor.Token
	if there == nil || lease.page.leases[token] > 1 {
		return
	}
	visitor := aliasOf(e.secret, lease.visitor)
	if there.pages[lease.page.name].overlap(visitor, change); here.leases[token] == 1 {
		there.overlap(visitor, change)
	}
}

// extra counts those who are only elsewhere, on a page or, if that is empty, on the whole site.
func (e elsewhere) extra(site, page string) int {
	switch there := e.sites[site]; {
	case there == nil:
		return 0
	case page == "":
		return there.extra()
	default:
		return there.pages[page].extra()
	}
}
