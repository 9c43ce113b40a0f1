package ingest

import (
	"bytes"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

func TestASaltIsSharedForADayAndThenDeleted(t *testing.T) {
	t.Parallel()
	keys := stores.Open(t)
	one, other := NewReceiver(keys, nil, nil, nil), NewReceiver(keys, nil, nil, nil)
	morning := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	saltOf := func(receiver *Receiver, site string, later time.Duration) salt {
		found, err := receiver.salts.of(t.Context(), &sites.Site{ID: site}, morning.Add(later))
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	first := saltOf(one, "blog", 0)
	if !bytes.Equal(first, saltOf(other, "blog", 23*time.Hour)) {
		t.Error("two servers have two salts on one day")
	}
	for _, different := range []salt{saltOf(one, "shop", 0), saltOf(one, "blog", 24*time.Hour)} {
		if bytes.Equal(first[saltHeader:], different[saltHeader:]) {
			t.Error("another site or day has the same salt")
		}
	}
	one.now = func() time.Time { return morning.Add(25 * time.Hour) }
	if err := one.DropOldSalts(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left, err := keys.ScanRecords(t.Context(), saltPrefix, "", 10); err != nil || len(left) != 1 || left[0].Name != "salt/blog" || len(one.salts.bySite) != 1 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestASaltLastsUntilTheDateChanges(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "America/Havana", "Asia/Beirut"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for now := time.Date(2026, 1, 1, 0, 30, 0, 0, zone); now.Year() == 2026; now = now.Add(time.Hour) {
			fresh, next := newSalt(now, zone), now.Add(time.Hour)
			if !fresh.liveAt(now) || fresh.liveAt(next) != (next.Day() == now.Day()) {
				t.Fatalf("the salt of %v ends at the wrong time", now)
			}
		}
	}
}
