package online

import (
	"math"

	"github.com/headcount/headcount/server/internal/snapshots"
)

// sharing is what a roster needs among several servers. Each user of another server holds a lease
// here too, so every server has the whole roster, and the one that leads writes the bitmaps.
type sharing struct {
	leases map[farSeat]*Lease
	leads  bool
	// tookOver says that the bitmaps are as another server left them.
	tookOver bool
	expulsions
}

// seat is a user on one server. Its serial, that of their newest lease, tells a return from a stay.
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
func (r *Roster) Topics() []snapshots.Topic {
	r.shared = &sharing{}
	published := uint64(math.MaxUint64)
	return []snapshots.Topic{r.expulsionTopic(), {
		Name: "users",
		Capture: func(string) *snapshots.Writer {
			r.mu.Lock()
			defer r.mu.Unlock()
			if published == r.edition {
				return nil
			}
			published = r.edition
			return writeSeats(r.seats())
		},
		Merge: func(round snapshots.Round) { r.merge(snapshots.Parse(round, readSeats), round.Leads) },
	}}
}

// serial is that of a member's newest lease on this server, or 0.
func (m *member) serial() (newest uint64) {
	for lease := range m.leases {
		newest = max(newest, lease.serial)
	}
	return newest
}

func (r *Roster) seats() map[string][]seat {
	bySite := map[string][]seat{}
	for site, in := range r.rooms {
		for user, m := range in.members {
			if serial := m.serial(); serial != 0 {
				bySite[site] = append(bySite[site], seat{user, m.offset, serial})
			}
		}
	}
	return bySite
}

func writeSeats(bySite map[string][]seat) *snapshots.Writer {
	w := snapshots.NewWriter()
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

func readSeats(r *snapshots.Reader) map[string][]seat {
	bySite := map[string][]seat{}
	for range r.List() {
		site := r.Text()
		for range r.List() {
			bySite[site] = append(bySite[site], seat{r.Text(), uint32(r.Below(1 << 32)), r.Number()})
		}
	}
	return bySite
}

func (r *Roster) merge(others map[string]map[string][]seat, leads bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// New leases come first, so that a user who moves between servers does not leave.
	before, now := r.shared.leases, make(map[farSeat]*Lease, len(r.shared.leases))
	for server, bySite := range others {
		for site, seats := range bySite {
			for _, s := range seats {
				key := farSeat{server, site, s}
				if now[key] != nil {
					continue
				}
				if now[key] = before[key]; now[key] == nil {
					now[key] = &Lease{site: site, user: s.user, expelled: func() {}}
					r.begin(now[key], s.offset)
				}
			}
		}
	}
	for key, lease := range before {
		if now[key] == nil {
			r.end(lease)
		}
	}
	if leads && !r.shared.leads {
		r.shared.tookOver = true
		r.wakeMirror()
	}
	r.shared.leases, r.shared.leads = now, leads
}
