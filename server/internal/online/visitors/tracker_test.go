package visitors

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"
)

var home = netip.MustParseAddr("192.0.2.1")

func stoppedBoard() (tracker *Tracker, wait func(time.Duration)) {
	tracker, now := New(), time.Now()
	tracker.now = func() time.Time { return now }
	return tracker, func(d time.Duration) { now = now.Add(d) }
}

func TestABeaconsLeaseMovesAndRunsOut(t *testing.T) {
	t.Parallel()
	tracker, wait := stoppedBoard()
	visitor := Visitor{"blog", "a"}
	tracker.Beacon(visitor, home, "/a")
	wait(BeaconTTL - time.Second)
	tracker.Beacon(visitor, home, "/b")
	wait(BeaconTTL - time.Second)
	if pages := tracker.Pages("blog", 10); !slices.Equal(pages, []Page{{"/b", 1}}) {
		t.Fatalf("got %v", pages)
	}
	wait(time.Second)
	if tracker.Online("blog", "") != 0 {
		t.Fatal("the lease outlived its time")
	}
}

func TestAClosingPagesBeaconGivesNoLease(t *testing.T) {
	t.Parallel()
	tracker, wait := stoppedBoard()
	visitor := Visitor{"blog", "a"}
	lease := tracker.Acquire(nil, visitor, home, "/")
	tracker.Beacon(visitor, home, "/")
	tracker.Release(lease)
	tracker.Beacon(visitor, home, "/")
	if tracker.Online("blog", "") != 0 {
		t.Fatal("a closed page is online")
	}
	wait(closingGrace)
	tracker.Beacon(visitor, home, "/")
	if tracker.Online("blog", "") != 1 {
		t.Fatal("a later beacon was ignored")
	}
}

func TestCountsMatchTheLeasesHeld(t *testing.T) {
	t.Parallel()
	tracker, random := New(), rand.New(rand.NewPCG(1, 2))
	var leases [30]*Lease
	var pages [len(leases)]string
	for range 5000 {
		i := random.IntN(len(leases))
		if random.IntN(3) == 0 {
			tracker.Release(leases[i])
			leases[i], pages[i] = nil, ""
		} else {
			pages[i] = "/" + strconv.Itoa(random.IntN(4))
			leases[i] = tracker.Acquire(leases[i], Visitor{"blog", strconv.Itoa(i / 3)}, home, pages[i])
		}
		onSite, onPage := map[int]bool{}, map[int]bool{}
		for tab, page := range pages {
			if page != "" {
				onSite[tab/3] = true
			}
			if page == "/0" {
				onPage[tab/3] = true
			}
		}
		if tracker.Online("blog", "") != len(onSite) || tracker.Online("blog", "/0") != len(onPage) {
			t.Fatalf("the board disagrees with %q", pages)
		}
	}
}

func TestAFloodIsBoundedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	tracker, wait := stoppedBoard()
	for i := range maxLeasesPerAddress + 10 {
		tracker.Beacon(Visitor{"shop", strconv.Itoa(i)}, home, "/")
	}
	for i := range maxLeases {
		tracker.Beacon(Visitor{"blog", strconv.Itoa(i)}, netip.Addr{}, "/"+strconv.Itoa(i))
	}
	pages := tracker.Pages("blog", maxLeases)
	if tracker.Online("shop", "") != maxLeasesPerAddress || tracker.leases != maxLeases || len(pages) != maxPagesPerSite+1 || pages[0].Path != otherPage {
		t.Errorf("%d from one address, %d in all, on %d pages led by %v", tracker.Online("shop", ""), tracker.leases, len(pages), pages[0])
	}
	wait(BeaconTTL)
	if left := tracker.Online("blog", "") + tracker.leases + tracker.pages + len(tracker.sites) + len(tracker.byAddress) + len(tracker.beacons.elements); left != 0 {
		t.Errorf("%d things are left", left)
	}
}
