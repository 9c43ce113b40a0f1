package visitors

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/headcount/headcount/server/internal/online/exchange"
)

// connected is the time in the sighting of a visitor who has a connection.
const connected = math.MaxInt64

// visitorHash stands for a visitor between servers. It is lost with the secret, and differs by site.
type visitorHash uint64

func hashOf(secret string, visitor Visitor) visitorHash {
	text := append(append(make([]byte, 0, 128), secret...), visitor.Site...)
	digest := sha256.Sum256(append(append(text, 0), visitor.Token...))
	return visitorHash(binary.BigEndian.Uint64(digest[:]))
}

// snapshot is the visitors who are online at one server, as it tells the others:
//
//	the hash of the zero Visitor, which tells the secret that was used
//	for each page: its site and its path, which is empty for those who have just disconnected
//	  for each visitor: a hash, and the time of a sighting or 0 for connected
type snapshot struct {
	secretCheck visitorHash
	pages       []pageSnapshot
}

type pageSnapshot struct {
	site, path string
	visitors   []sighting
}

// sighting says that a visitor's beacons from before some Unix millisecond are out of date: they have
// sent a later one, have just disconnected, or are connected.
type sighting struct {
	visitor visitorHash
	before  int64
}

// capture needs tr.mu.
func (tr *Tracker) capture(secret string) snapshot {
	all := snapshot{secretCheck: hashOf(secret, Visitor{})}
	for id, s := range tr.sites {
		for path, page := range s.pages {
			visitors := make([]sighting, 0, len(page.leases))
			for token := range page.leases {
				visitor, before := Visitor{id, token}, int64(connected)
				if element := tr.beacons.elements[visitor]; element != nil {
					before = sentAt(element.Value.(*expiryEntry))
				}
				visitors = append(visitors, sighting{hashOf(secret, visitor), before})
			}
			all.pages = append(all.pages, pageSnapshot{id, path, visitors})
		}
	}
	disconnected := map[string][]sighting{}
	for visitor, element := range tr.disconnected.elements {
		disconnected[visitor.Site] = append(disconnected[visitor.Site], sighting{hashOf(secret, visitor), element.Value.(*expiryEntry).until.UnixMilli()})
	}
	for id, visitors := range disconnected {
		all.pages = append(all.pages, pageSnapshot{id, "", visitors})
	}
	return all
}

func sentAt(beacon *expiryEntry) int64 { return beacon.until.Add(-BeaconTTL).UnixMilli() }

func (s snapshot) write() *exchange.Writer {
	w := exchange.NewWriter()
	w.Hash(uint64(s.secretCheck))
	w.List(len(s.pages))
	for _, page := range s.pages {
		w.Text(page.site)
		w.Text(page.path)
		w.List(len(page.visitors))
		for _, c := range page.visitors {
			w.Hash(uint64(c.visitor))
			w.Number(uint64(c.before % connected))
		}
	}
	return w
}

func readSnapshot(r *exchange.Reader) snapshot {
	s := snapshot{secretCheck: visitorHash(r.Hash())}
	for range r.List() {
		page := pageSnapshot{site: r.Text(), path: r.Text()}
		for range r.List() {
			page.visitors = append(page.visitors, sighting{visitorHash(r.Hash()), cmp.Or(int64(r.Number()), connected)})
		}
		s.pages = append(s.pages, page)
	}
	return s
}
