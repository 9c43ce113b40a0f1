package users

import "github.com/headcount/headcount/server/internal/online/exchange"

// sharing is what a tracker needs among several servers. Each user of another server holds a lease
// here too, so every server knows all who are online. Only the leader writes the bitmaps.
type sharing struct {
	// own has the leases of this server's sockets and marks, and revision rises whenever it changes.
	own      map[*Lease]connection
	revision uint64
	// remote is used by merge alone, and needs no lock.
	remote   map[remoteConnection]*Lease
	isLeader bool
	// tookOver says that the bitmaps are as another server left them.
	tookOver bool
	disconnects
}

// connection is a user's socket or mark. Its serial tells a new one from an old one.
type connection struct {
	user   string
	offset uint32
	serial uint64
}

type remoteConnection struct {
	server, site string
	connection
}

// Topics makes the tracker hold the users of all servers. It must be called before any other method.
func (r *Tracker) Topics() []exchange.Topic {
	r.shared = &sharing{own: map[*Lease]connection{}, revision: 1}
	var published uint64
	// Disconnects come first, so that they spare a user who is back by the same round.
	return []exchange.Topic{r.disconnectTopic(), {
		Name: "users",
		Capture: func(string) *exchange.Writer {
			r.mu.Lock()
			if published == r.shared.revision {
				r.mu.Unlock()
				return nil
			}
			bySite := map[string][]connection{}
			for lease, s := range r.shared.own {
				bySite[lease.site] = append(bySite[lease.site], s)
			}
			published = r.shared.revision
			r.mu.Unlock()
			return writeConnections(bySite)
		},
		Merge: func(round exchange.Round) { r.merge(exchange.Parse(round, readConnections), round.IsLeader) },
	}}
}

// began, ended and isLocal need the tracker's lock, and take a nil s for a single server.
func (s *sharing) began(lease *Lease, offset uint32) {
	if s != nil {
		s.revision++
		s.own[lease] = connection{lease.user, offset, s.revision}
	}
}

func (s *sharing) ended(lease *Lease) {
	if s != nil && s.own[lease].serial != 0 {
		s.revision++
		delete(s.own, lease)
	}
}

func (s *sharing) isLocal(m *member) bool {
	for lease := range m.leases {
		if s == nil || s.own[lease].serial != 0 {
			return true
		}
	}
	return false
}

func writeConnections(bySite map[string][]connection) *exchange.Writer {
	w := exchange.NewWriter()
	w.List(len(bySite))
	for site, connections := range bySite {
		w.Text(site)
		w.List(len(connections))
		for _, s := range connections {
			w.Text(s.user)
			w.Number(uint64(s.offset))
			w.Number(s.serial)
		}
	}
	return w
}

func readConnections(r *exchange.Reader) map[string][]connection {
	bySite := map[string][]connection{}
	for range r.List() {
		site := r.Text()
		for range r.List() {
			bySite[site] = append(bySite[site], connection{r.Text(), uint32(r.Below(1 << 32)), r.Number()})
		}
	}
	return bySite
}

// merge holds the lock only for the connections that changed.
func (r *Tracker) merge(others map[string]map[string][]connection, isLeader bool) {
	gone, remote := r.shared.remote, make(map[remoteConnection]*Lease, len(r.shared.remote))
	var arrived []remoteConnection
	for server, bySite := range others {
		for site, connections := range bySite {
			for _, s := range connections {
				key := remoteConnection{server, site, s}
				if lease := gone[key]; lease != nil {
					delete(gone, key)
					remote[key] = lease
				} else if remote[key] == nil {
					remote[key], arrived = &Lease{site: site, user: s.user, onDisconnect: func() {}}, append(arrived, key)
				}
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// New leases come first, so that a user who moves between servers does not leave.
	for _, key := range arrived {
		r.begin(remote[key], key.offset)
	}
	for _, lease := range gone {
		r.end(lease)
	}
	if isLeader && !r.shared.isLeader {
		r.shared.tookOver = true
		r.wakeMirror()
	}
	r.shared.remote, r.shared.isLeader = remote, isLeader
}
