package users

import "github.com/headcount/headcount/server/internal/online/exchange"

// sharing is what a roster needs among several servers. Each user of another server holds a lease
// here too, so every server has the whole roster, and the one that leads writes the bitmaps.
type sharing struct {
	// own has the leases of this server's sockets, and edition rises whenever it changes.
	own     map[*Lease]seat
	edition uint64
	// far is used by merge alone, and needs no lock.
	far   map[farSeat]*Lease
	leads bool
	// tookOver says that the bitmaps are as another server left them.
	tookOver bool
	expulsions
}

// seat is a user's socket. Its serial tells a return from a stay.
type seat struct {
	user   string
	offset uint32
	serial uint64
}

type farSeat struct {
	server, site string
	seat
}

// Topics makes the roster hold the users of all servers. It must be called before any other method.
func (r *Roster) Topics() []exchange.Topic {
	r.shared = &sharing{own: map[*Lease]seat{}, edition: 1}
	var published uint64
	// Expulsions come first, so that they spare a user who is back by the same round.
	return []exchange.Topic{r.expulsionTopic(), {
		Name: "users",
		Capture: func(string) *exchange.Writer {
			r.mu.Lock()
			if published == r.shared.edition {
				r.mu.Unlock()
				return nil
			}
			bySite := map[string][]seat{}
			for lease, s := range r.shared.own {
				bySite[lease.site] = append(bySite[lease.site], s)
			}
			published = r.shared.edition
			r.mu.Unlock()
			return writeSeats(bySite)
		},
		Merge: func(round exchange.Round) { r.merge(exchange.Parse(round, readSeats), round.Leads) },
	}}
}

// began, ended and isHere need the roster's lock, and take a nil s for a single server.
func (s *sharing) began(lease *Lease, offset uint32) {
	if s != nil {
		s.edition++
		s.own[lease] = seat{lease.user, offset, s.edition}
	}
}

func (s *sharing) ended(lease *Lease) {
	if s != nil && s.own[lease].serial != 0 {
		s.edition++
		delete(s.own, lease)
	}
}

func (s *sharing) isHere(m *member) bool {
	for lease := range m.leases {
		if s == nil || s.own[lease].serial != 0 {
			return true
		}
	}
	return false
}

func writeSeats(bySite map[string][]seat) *exchange.Writer {
	w := exchange.NewWriter()
	w.List(len(bySite))
	for site, seats := range bySite {
		w.Text(site)
		w.List(len(seats))
		for _, s := range seats {
			w.Text(s.user)
			w.Number(uint64(s.offset))
			w.Number(s.serial)
		}
	}
	return w
}

func readSeats(r *exchange.Reader) map[string][]seat {
	bySite := map[string][]seat{}
	for range r.List() {
		site := r.Text()
		for range r.List() {
			bySite[site] = append(bySite[site], seat{r.Text(), uint32(r.Below(1 << 32)), r.Number()})
		}
	}
	return bySite
}

// merge holds the lock only for the seats that changed.
func (r *Roster) merge(others map[string]map[string][]seat, leads bool) {
	gone, far := r.shared.far, make(map[farSeat]*Lease, len(r.shared.far))
	var arrived []farSeat
	for server, bySite := range others {
		for site, seats := range bySite {
			for _, s := range seats {
				key := farSeat{server, site, s}
				if lease := gone[key]; lease != nil {
					delete(gone, key)
					far[key] = lease
				} else if far[key] == nil {
					far[key], arrived = &Lease{site: site, user: s.user, expelled: func() {}}, append(arrived, key)
				}
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// New leases come first, so that a user who moves between servers does not leave.
	for _, key := range arrived {
		r.begin(far[key], key.offset)
	}
	for _, lease := range gone {
		r.end(lease)
	}
	if leads && !r.shared.leads {
		r.shared.tookOver = true
		r.wakeMirror()
	}
	r.shared.far, r.shared.leads = far, leads
}
