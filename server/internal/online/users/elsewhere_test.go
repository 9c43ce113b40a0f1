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

// server is a roster among others, with what it last published and what its event stream adds up to.
type server struct {
	fixture
	topics     []exchange.Topic
	seats      map[string][]seat
	expulsions []expulsion
	obeyed     map[string]uint64
	events     <-chan Event
	streamed   map[string]bool
}

func newFleet(t *testing.T) map[string]*server {
	f, fleet := newFixture(t), map[string]*server{}
	for _, name := range []string{"0", "1", "2"} {
		f.Roster = New(f.store, f.activity)
		s := &server{fixture: f, topics: f.Topics(), streamed: map[string]bool{}}
		s.events, _, _ = s.Listen("blog")
		fleet[name] = s
	}
	return fleet
}

func (s *server) trade(fleet map[string]*server) {
	if w := s.topics[0].Capture(""); w != nil {
		s.expulsions = exchangetest.Reread(s.t, w, readExpulsions)
	}
	if w := s.topics[1].Capture(""); w != nil {
		s.seats = exchangetest.Reread(s.t, w, readSeats)
	}
	expulsions, seats := map[string][]expulsion{}, map[string]map[string][]seat{}
	for name, other := range fleet {
		if other != s {
			expulsions[name], seats[name] = other.expulsions, other.seats
		}
	}
	s.obeyed = s.obey(expulsions, s.obeyed)
	s.merge(seats, s == fleet["0"])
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
				s.Expel(s.site, user)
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
	s.merge(map[string]map[string][]seat{"1": {"blog": {{"7", 99, 1}}}}, true)
	s.join("7", nil)
	if bits := &s.rooms["blog"].bits; bits.Count() != 1 || s.rooms["blog"].users[7] != "7" {
		t.Fatalf("the seats are %v", s.rooms["blog"].users)
	}
}

func FuzzReadSeats(f *testing.F) {
	exchangetest.Fuzz(f, map[string][]seat{"blog": {{"ann", 0, 1}, {"bob", 1 << 31, 300}}}, writeSeats, readSeats, func(t *testing.T, other map[string][]seat) {
		r := New(nil, nil)
		r.Topics()
		r.merge(map[string]map[string][]seat{"other": other}, true)
		r.merge(nil, true)
		if r.takeChanges(true); len(r.rooms) > 0 {
			t.Fatalf("%d sites are left", len(r.rooms))
		}
	})
}

func FuzzReadExpulsions(f *testing.F) {
	exchangetest.Fuzz(f, []expulsion{{site: "blog", user: "ann", number: 1}}, writeExpulsions, readExpulsions, func(_ *testing.T, list []expulsion) {
		New(nil, nil).obey(map[string][]expulsion{"other": list}, nil)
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
		"publish": func() { there.shared.edition++; topic.Capture("") },
		"merge":   func() { here.merge(map[string]map[string][]seat{"there": exchangetest.Reread(b, w, readSeats)}, false) },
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
