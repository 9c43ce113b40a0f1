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

func stoppedBoard() (board *Board, wait func(time.Duration)) {
	board, now := New(), time.Now()
	board.now = func() time.Time { return now }
	return board, func(d time.Duration) { now = now.Add(d) }
}

func TestABeaconsLeaseMovesAndRunsOut(t *testing.T) {
	t.Parallel()
	board, wait := stoppedBoard()
	visitor := Visitor{"blog", "a"}
	board.Beacon(visitor, home, "/a")
	wait(BeaconLife - time.Second)
	board.Beacon(visitor, home, "/b")
	wait(BeaconLife - time.Second)
	if pages := board.Pages("blog", 10); !slices.Equal(pages, []Page{{"/b", 1}}) {
		t.Fatalf("got %v", pages)
	}
	if wait(time.Second); board.Online("blog", "") != 0 {
		t.Fatal("the lease outlived its time")
	}
}

func TestAClosingPagesBeaconGivesNoLease(t *testing.T) {
	t.Parallel()
	board, wait := stoppedBoard()
	visitor := Visitor{"blog", "a"}
	lease := board.Hold(nil, visitor, home, "/")
	board.Beacon(visitor, home, "/")
	board.Release(lease)
	if board.Beacon(visitor, home, "/"); board.Online("blog", "") != 0 {
		t.Fatal("a closed page is online")
	}
	wait(partingTime)
	if board.Beacon(visitor, home, "/"); board.Online("blog", "") != 1 {
		t.Fatal("a later beacon was ignored")
	}
}

func TestCountsMatchTheLeasesHeld(t *testing.T) {
	t.Parallel()
	board, random := New(), rand.New(rand.NewPCG(1, 2))
	var leases [30]*Lease
	var pages [len(leases)]string
	for range 5000 {
		i := random.IntN(len(leases))
		if random.IntN(3) == 0 {
			board.Release(leases[i])
			leases[i], pages[i] = nil, ""
		} else {
			pages[i] = "/" + strconv.Itoa(random.IntN(4))
			leases[i] = board.Hold(leases[i], Visitor{"blog", strconv.Itoa(i / 3)}, home, pages[i])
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
		if board.Online("blog", "") != len(onSite) || board.Online("blog", "/0") != len(onPage) {
			t.Fatalf("the board disagrees with %q", pages)
		}
	}
}

func TestAFloodIsBoundedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	board, wait := stoppedBoard()
	for i := range maxLeasesPerAddress + 10 {
		board.Beacon(Visitor{"shop", strconv.Itoa(i)}, home, "/")
	}
	for i := range maxLeases {
		board.Beacon(Visitor{"blog", strconv.Itoa(i)}, netip.Addr{}, "/"+strconv.Itoa(i))
	}
	pages := board.Pages("blog", maxLeases)
	if board.Online("shop", "") != maxLeasesPerAddress || board.leases != maxLeases || len(pages) != maxPagesPerSite+1 || pages[0].Path != otherPage {
		t.Errorf("%d from one address, %d in all, on %d pages led by %v", board.Online("shop", ""), board.leases, len(pages), pages[0])
	}
	wait(BeaconLife)
	if left := board.Online("blog", "") + board.leases + board.pages + len(board.sites) + len(board.byAddress) + len(board.beacons.places); left != 0 {
		t.Errorf("%d things are left", left)
	}
}
