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
	heard := []Status{{LastVisit: &LastVisit{time.UnixMilli(3), "/old"}, LastRefusal: refusal}, {forgotten: 2}, {LastVisit: last}}
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		if got := heard[order[0]].with(heard[order[1]]).with(heard[order[2]]); got != (Status{LastVisit: last, forgotten: 2}) {
			t.Errorf("%v: got %+v", order, got)
		}
	}
}

func FuzzReadStatuses(f *testing.F) {
	at := time.UnixMilli(1_700_000_000_000).UTC()
	seed := map[string]Status{"blog": {LastVisit: &LastVisit{at, "/"}, LastRefusal: &LastRefusal{at, wire.CodeBusy, "busy"}}, "shop": {forgotten: 5}}
	exchangetest.Fuzz(f, seed, writeStatuses, readStatuses, func(t *testing.T, other map[string]Status) {
		s := statuses{bySite: map[string]Status{}}
		s.merge(other)
		edition := s.edition
		if s.merge(other); s.edition != edition {
			t.Fatal("old news would be passed on without end")
		}
		if _, err := json.Marshal(s.bySite); err != nil {
			t.Fatal(err)
		}
	})
}
