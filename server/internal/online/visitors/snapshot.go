package visitors

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/headcount/headcount/server/internal/online/exchange"
)

// connected is the claim of a visitor who has a connection.
const connected = math.MaxInt64

// alias stands for a visitor between servers. It is lost with the secret, and differs by site.
type alias uint64

func aliasOf(secret string, visitor Visitor) alias {
	text := append(append(make([]byte, 0, 128), secret...), visitor.Site...)
	digest := sha256.Sum256(append(append(text, 0), visitor.Token...))
	return alias(binary.BigEndian.Uint64(digest[:]))
}

// snapshot is one server's board:
//
//	the alias of nobody, which tells the secret that was used
//	for each page: its site and its path, which is empty for those who have just parted
//	  for each visitor: an alias, and a claim or 0 for connected
type snapshot struct {
	nobody alias
	pages  []pageSnapshot
}

type pageSnapshot struct {
	site, path string
	visitors   []claim
}

// claim says that a visitor's beacons from before some Unix millisecond are out of date: they have
// sent a later one, have just parted, or are connected.
type claim struct {
	visitor alias
	before  int64
}

// capture needs b.mu.
func (b *Board) capture(secret string) snapshot {
	all := snapshot{nobody: aliasOf(secret, Visitor{})}
	for id, s := range b.sites {
		for path, page := range s.pages {
			visitors := make([]claim, 0, len(page.leases))
			for token := range page.leases {
				visitor, before := Visitor{id, token}, int64(connected)
				if place := b.beacons.places[visitor]; place != nil {
					before = sentAt(place.Value.(*stay))
				}
				visitors = append(visitors, claim{aliasOf(secret, visitor), before})
			}
			all.pages = append(all.pages, pageSnapshot{id, path, visitors})
		}
	}
	parted := map[string][]claim{}
	for visitor, place := range b.parted.places {
		parted[visitor.Site] = append(parted[visitor.Site], claim{aliasOf(secret, visitor), place.Value.(*stay).until.UnixMilli()})
	}
	for id, visitors := range parted {
		all.pages = append(all.pages, pageSnapshot{id, "", visitors})
	}
	return all
}

func sentAt(beacon *stay) int64 { return beacon.until.Add(-BeaconLife).UnixMilli() }

func (s snapshot) write() *exchange.Writer {
	w := exchange.NewWriter()
	w.Hash(uint64(s.nobody))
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
	s := snapshot{nobody: alias(r.Hash())}
	for range r.List() {
		page := pageSnapshot{site: r.Text(), path: r.Text()}
		for range r.List() {
			page.visitors = append(page.visitors, claim{alias(r.Hash()), cmp.Or(int64(r.Number()), connected)})
		}
		s.pages = append(s.pages, page)
	}
	return s
}
