package visitors

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/online/exchange"
	"github.com/headcount/headcount/server/internal/online/exchange/exchangetest"
)

const secret = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// fleet is some boards under one stopped clock, and what each last published.
type fleet struct {
	t         *testing.T
	now       time.Time
	trackers  [3]*Tracker
	topics    [3]exchange.Topic
	published map[string]snapshot
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, now: time.Now(), published: map[string]snapshot{}}
	for i := range f.trackers {
		f.trackers[i] = New()
		f.trackers[i].now, f.topics[i] = func() time.Time { return f.now }, f.trackers[i].Topic()
	}
	return f
}

func (f *fleet) trade(server int, secret string) {
	if w := f.topics[server].Capture(secret); w != nil {
		f.published[strconv.Itoa(server)] = exchangetest.Reread(f.t, w, readSnapshot)
	}
	others := maps.Clone(f.published)
	delete(others, strconv.Itoa(server))
	f.trackers[server].merge(secret, others)
}

// settle takes a round to publish, one to end outdated beacons, and one to tell of that.
func (f *fleet) settle(secret string) {
	for turn := range 4 * len(f.trackers) {
		f.trade(turn%len(f.trackers), secret)
	}
}

type tab struct {
	Visitor
	page string
}

func randomTab(random *rand.Rand) tab {
	return tab{Visitor{[]string{"blog", "shop"}[random.IntN(2)], strconv.Itoa(random.IntN(6))}, "/" + strconv.Itoa(random.IntN(3))}
}

// figures has the site under "", and its pages.
func figures(t *testing.T, b *Tracker) map[string]int {
	found := map[string]int{"": b.Online("blog", "")}
	for _, page := range b.Pages("blog", 100) {
		found[page.Path] = page.Online
		if b.Online("blog", page.Path) != page.Online {
			t.Fatalf("%v is also counted as %d", page, b.Online("blog", page.Path))
		}
	}
	return found
}

func exactFigures(tabs []tab) map[string]int {
	want, seen := map[string]int{"": 0}, map[tab]bool{}
	for _, open := range tabs {
		for _, element := range []tab{open, {open.Visitor, ""}} {
			if open.Site == "blog" && !seen[element] {
				seen[element] = true
				want[element.page]++
			}
		}
	}
	return want
}

func TestEachServerCountsItsOwnTabsAndThoseItLastHeardOf(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		f, random := newFleet(t), rand.New(rand.NewPCG(seed, 0))
		var leases [3][10]*Lease
		var open, published [3][10]tab
		var heard [3][]tab
		for step := range 2000 {
			server, i := random.IntN(3), random.IntN(10)
			tracker := f.trackers[server]
			switch random.IntN(5) {
			case 0:
				f.trade(server, secret)
				published[server] = open[server]
				heard[server] = slices.Concat(published[(server+1)%3][:], published[(server+2)%3][:])
			case 1, 2:
				tracker.Release(leases[server][i])
				leases[server][i], open[server][i] = nil, tab{}
			default:
				next := randomTab(random)
				leases[server][i], open[server][i] = tracker.Acquire(leases[server][i], next.Visitor, home, next.page), next
			}
			if got, want := figures(t, tracker), exactFigures(slices.Concat(open[server][:], heard[server])); !maps.Equal(got, want) {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, got, want)
			}
		}
	}
}

func TestASettledFleetCountsBeaconsAsOneServerDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		f, one, random := newFleet(t), New(), rand.New(rand.NewPCG(seed, 0))
		one.now = f.trackers[0].now
		var leases, ones [6]*Lease
		for step := range 300 {
			i, next := random.IntN(len(leases)), randomTab(random)
			tracker := f.trackers[i%3]
			f.now = f.now.Add(time.Duration(1+random.IntN(2000)) * time.Millisecond)
			switch random.IntN(4) {
			case 0:
				leases[i], ones[i] = tracker.Acquire(leases[i], next.Visitor, home, next.page), one.Acquire(ones[i], next.Visitor, home, next.page)
			case 1:
				tracker.Release(leases[i])
				one.Release(ones[i])
				leases[i], ones[i] = nil, nil
			default:
				tracker.Beacon(next.Visitor, home, next.page)
				one.Beacon(next.Visitor, home, next.page)
			}
			f.settle(secret + strconv.Itoa(step/20))
			for server, tracker := range f.trackers {
				if got, want := figures(t, tracker), figures(t, one); !maps.Equal(got, want) {
					t.Fatalf("seed %d, step %d, server %d: got %v, want %v", seed, step, server, got, want)
				}
			}
		}
	}
}

func TestANewSecretCountsNobodyTwice(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for i, tracker := range f.trackers {
		tracker.Acquire(nil, Visitor{"blog", "everywhere"}, home, "/")
		tracker.Acquire(nil, Visitor{"blog", strconv.Itoa(i)}, home, "/")
	}
	f.trade(0, "")
	if len(f.published) > 0 {
		t.Fatal("visitors were published under no secret")
	}
	f.settle(secret)
	for turn := range 6 {
		f.trade(turn%3, "next")
		if f.trackers[turn%3].Online("blog", "/") != 4 {
			t.Fatalf("turn %d: %v", turn, figures(t, f.trackers[turn%3]))
		}
	}
}

func FuzzReadSnapshot(f *testing.F) {
	visitor := Visitor{"blog", "a"}
	seed := snapshot{hashOf(secret, Visitor{}), []pageSnapshot{
		{"blog", "/", []sighting{{hashOf(secret, visitor), connected}, {2, 1000}}}, {"blog", "", []sighting{{3, 2000}}},
	}}
	exchangetest.Fuzz(f, seed, snapshot.write, readSnapshot, func(t *testing.T, other snapshot) {
		tracker := New()
		tracker.Acquire(nil, visitor, home, "/")
		tracker.merge(secret, map[string]snapshot{"other": other})
		if found := figures(t, tracker); found["/"] < 1 || found[""] < found["/"] {
			t.Fatalf("got %v", found)
		}
	})
}

// crowdedBoard has generated visitors, each with a connection to one of 1,000 pages.
func crowdedBoard(server, visitors int) *Tracker {
	tracker := New()
	for i := range visitors {
		tracker.Acquire(nil, Visitor{"blog", fmt.Sprintf("%02x%06x", server, i)}, netip.Addr{}, "/articles/"+strconv.Itoa(i%1000))
	}
	return tracker
}

const visitorsPerServer = 100_000

func BenchmarkPublish(b *testing.B) {
	tracker, size := crowdedBoard(0, visitorsPerServer), 0
	for b.Loop() {
		size = len(tracker.Topic().Capture(secret).Bytes())
	}
	b.ReportMetric(float64(size)/visitorsPerServer, "B/visitor")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/visitorsPerServer, "ns/visitor")
}

// BenchmarkMerge reports what one server pays for each visitor of the others.
func BenchmarkMerge(b *testing.B) {
	for _, servers := range []int{2, 5, 16} {
		b.Run(fmt.Sprintf("servers=%d", servers), func(b *testing.B) {
			tracker, published := crowdedBoard(0, visitorsPerServer), map[string]*exchange.Writer{}
			for server := 1; server < servers; server++ {
				published[strconv.Itoa(server)] = crowdedBoard(server, visitorsPerServer).Topic().Capture(secret)
			}
			before := liveHeap()
			for b.Loop() {
				others := map[string]snapshot{}
				for server, w := range published {
					others[server] = exchangetest.Reread(b, w, readSnapshot)
				}
				tracker.merge(secret, others)
			}
			merged := float64(len(published) * visitorsPerServer)
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/merged, "ns/visitor")
			b.ReportMetric((liveHeap()-before)/merged, "heap-B/visitor")
			if got := tracker.Online("blog", ""); got != (len(published)+1)*visitorsPerServer {
				b.Fatalf("%d are online", got)
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
