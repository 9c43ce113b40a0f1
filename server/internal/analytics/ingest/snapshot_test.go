package ingest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/online/exchange/exchangetest"
)

func TestTheNewestStatusWinsInAnyOrder(t *testing.T) {
	t.Parallel()
	last, refusal := &LastVisit{time.UnixMilli(4), "/new"}, &LastRefusal{At: time.UnixMilli(1)}
	received := []Status{{LastVisit: &LastVisit{time.UnixMilli(3), "/old"}, LastRefusal: refusal}, {deletedAt: 2}, {LastVisit: last}}
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		if got := received[order[0]].with(received[order[1]]).with(received[order[2]]); got != (Status{LastVisit: last, deletedAt: 2}) {
			t.Errorf("%v: got %+v", order, got)
		}
	}
}

func FuzzReadStatuses(f *testing.F) {
	at := time.UnixMilli(1_700_000_000_000).UTC()
	seed := map[string]Status{"blog": {LastVisit: &LastVisit{at, "/"}, LastRefusal: &LastRefusal{at, wire.CodeBusy, "busy"}}, "shop": {deletedAt: 5}}
	exchangetest.Fuzz(f, seed, writeStatuses, readStatuses, func(t *testing.T, other map[string]Status) {
		s := statuses{bySite: map[string]Status{}}
		s.merge(other)
		revision := s.revision
		s.merge(other)
		if s.revision != revision {
			t.Fatal("old news would be passed on without end")
		}
		if _, err := json.Marshal(s.bySite); err != nil {
			t.Fatal(err)
		}
	})
}
