package users

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/headcount/headcount/server/internal/online/exchange"
	"github.com/headcount/headcount/server/internal/online/exchange/exchangetest"
)

// server is a tracker among others, with what it last published and what its event stream adds up to.
type server struct {
	fixture
	topics      []exchange.Topic
	connections map[string][]connection
	disconnects []disconnect
	applied     map[string]uint64
	events      <-chan Event
	streamed    map[string]bool
}

func newFleet(t *testing.T) map[string]*server {
	f, fleet := newFixture(t), map[string]*server{}
	for _, name := range []string{"0", "1", "2"} {
		f.Tracker = New(f.store, f.activity)
		s := &server{fixture: f, topics: f.Topics(), streamed: map[string]bool{}}
		s.events, _, _ = s.Listen("blog")
		fleet[name] = s
	}
	return fleet
}

func (s *server) trade(fleet map[string]*server) {
	if w := s.topics[0].Capture(""); w != nil {
		s.disconnects = exchangetest.Reread(s.t, w, readDisconnects)
	}
	if w := s.topics[1].Capture(""); w != nil {
		s.connections = exchangetest.Reread(s.t, w, readConnections)
	}
	disconnects, connections := map[string][]disconnect{}, map[string]map[string][]connection{}
	for name, other := range fleet {
		if other != s {
			disconnects[name], connections[name] = other.disconnects, other.connections
		}
	}
	s.applied = s.applyDisconnects(disconnects, s.applied)
	s.merge(connections, s == fleet["0"])
	for len(s.events) > 0 {
		event := <-s.events
		if s.streamed[event.User] == (event.Kind == "join") {
			s.t.Fatalf("%v came twice", event)
		} else if s.streamed[event.User] = true; event.Kind == "leave" {
			delete(s.streamed, event.User)
		}
	}
}

func TestASettledFleetListsExactlyTheUsersWithASocket(t *testing.T) {
	t.Parallel()
	const seed = 1
	fleet, random := newFleet(t), rand.New(rand.NewPCG(seed, 0))
	var leases [12]*Lease
	var users [len(leases)]string
	for round := range 300 {
		for range 8 {
			i, user := random.IntN(len(leases)), strconv.Itoa(random.IntN(10))
			switch s := fleet[strconv.Itoa(i%3)]; random.IntN(8) {
			case 0:
				s.Disconnect(s.site, user)
			case 1, 2:
				s.trade(fleet)
			case 3, 4:
				s.Leave(leases[i])
				users[i] = ""
			default:
				s.Leave(leases[i])
				leases[i], users[i] = s.join(user, func() { users[i] = "" }), user
			}
		}
		for turn := range 12 {
			fleet[strconv.Itoa(turn%3)].trade(fleet)
		}
		want := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(users[:]))), func(user string) bool { return user == "" })
		for name, s := range fleet {
			listed, _ := s.List("blog", 0, 100)
			if streamed := slices.Sorted(maps.Keys(s.streamed)); !slices.Equal(listed, want) || !slices.Equal(streamed, want) {
				t.Fatalf("seed %d, round %d: server %s lists %q and streamed %q, want %q", seed, round, name, listed, streamed, want)
			}
		}
		if info := fleet["0"].mirror(false); int(info.Count) != len(want) || len(fleet["1"].takeChanges(true)) > 0 {
			t.Fatalf("seed %d, round %d: the bitmap has %d of %q, or has two writers", seed, round, info.Count, want)
		}
	}
}

func TestAUserWhoIsBackBeforeTheNewsTakesTheirNewBit(t *testing.T) {
	t.Parallel()
	s := newFleet(t)["0"]
	s.merge(map[string]map[string][]connection{"1": {"blog": {{"7", 99, 1}}}}, true)
	s.join("7", nil)
	if bits := &s.bySite["blog"].bits; bits.Count() != 1 || s.bySite["blog"].users[7] != "7" {
		t.Fatalf("the seats are %v", s.bySite["blog"].users)
	}
}

func FuzzReadConnections(f *testing.F) {
	exchangetest.Fuzz(f, map[string][]connection{"blog": {{"ann", 0, 1}, {"bob", 1 << 31, 300}}}, writeConnections, readConnections, func(t *testing.T, other map[string][]connection) {
		r := New(nil, nil)
		r.Topics()
		r.merge(map[string]map[string][]connection{"other": other}, true)
		r.merge(nil, true)
		r.takeChanges(true)
		if len(r.bySite) > 0 {
			t.Fatalf("%d sites are left", len(r.bySite))
		}
	})
}

func FuzzReadDisconnects(f *testing.F) {
	exchangetest.Fuzz(f, []disconnect{{site: "blog", user: "ann", number: 1}}, writeDisconnects, readDisconnects, func(_ *testing.T, list []disconnect) {
		New(nil, nil).applyDisconnects(map[string][]disconnect{"other": list}, nil)
	})
}

// BenchmarkSnapshot publishes 100,000 generated users with ids of 12 bytes, and merges them again and again.
func BenchmarkSnapshot(b *testing.B) {
	const users = 100_000
	here, there := New(nil, nil), New(nil, nil)
	here.Topics()
	topic := there.Topics()[1]
	for i := range uint32(users) {
		there.shared.began(&Lease{site: "blog", user: fmt.Sprintf("user-%07d", i)}, i)
	}
	w := topic.Capture("")
	for name, step := range map[string]func(){
		"publish": func() { there.shared.revision++; topic.Capture("") },
		"merge": func() {
			here.merge(map[string]map[string][]connection{"there": exchangetest.Reread(b, w, readConnections)}, false)
		},
	} {
		b.Run(name, func(b *testing.B) {
			for step(); b.Loop(); {
				step()
			}
			b.ReportMetric(float64(len(w.Bytes()))/users, "B/user")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/users, "ns/user")
		})
	}
}
