package ingest

import (
	"math"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/online/exchange"
)

// latestMillisecond is the end of the year 9999, after which a time has no JSON.
const latestMillisecond = 253_402_300_800_000

// Topic makes each status the newest of all servers'. Each passes on what it has heard, so a
// status lasts as long as any server runs. It must be called before any other method.
func (rc *Receiver) Topic() exchange.Topic {
	s, published := &rc.statuses, uint64(math.MaxUint64)
	s.shared = true
	return exchange.Topic{
		Name: "statuses", KeepOnStop: true,
		Capture: func(string) *exchange.Writer {
			s.mu.Lock()
			defer s.mu.Unlock()
			if published == s.revision {
				return nil
			}
			published = s.revision
			return writeStatuses(s.bySite)
		},
		Merge: func(round exchange.Round) {
			for _, bySite := range exchange.Parse(round, readStatuses) {
				s.merge(bySite)
			}
		},
	}
}

func (s *statuses) merge(others map[string]Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for site, other := range others {
		// Making room for other servers' statuses would have full servers trade statuses without end.
		own, known := s.bySite[site]
		if merged := own.with(other); merged != own && (known || len(s.bySite) < maxStatuses) {
			s.bySite[site] = merged
			s.revision++
		}
	}
}

func (s Status) with(other Status) Status {
	s.deletedAt = max(s.deletedAt, other.deletedAt)
	if other.LastVisit != nil && (s.LastVisit == nil || other.LastVisit.At.After(s.LastVisit.At)) {
		s.LastVisit = other.LastVisit
	}
	if other.LastRefusal != nil && (s.LastRefusal == nil || other.LastRefusal.At.After(s.LastRefusal.At)) {
		s.LastRefusal = other.LastRefusal
	}
	if s.LastVisit != nil && s.LastVisit.At.UnixMilli() <= s.deletedAt {
		s.LastVisit = nil
	}
	if s.LastRefusal != nil && s.LastRefusal.At.UnixMilli() <= s.deletedAt {
		s.LastRefusal = nil
	}
	return s
}

// writeStatuses writes the time 0 for a visit or a refusal that there has not been.
func writeStatuses(bySite map[string]Status) *exchange.Writer {
	w := exchange.NewWriter()
	w.List(len(bySite))
	for site, s := range bySite {
		w.Text(site)
		w.Number(uint64(s.deletedAt))
		if s.LastVisit == nil {
			w.Number(0)
		} else {
			w.Number(uint64(s.LastVisit.At.UnixMilli()))
			w.Text(s.LastVisit.Path)
		}
		if s.LastRefusal == nil {
			w.Number(0)
		} else {
			w.Number(uint64(s.LastRefusal.At.UnixMilli()))
			w.Text(string(s.LastRefusal.Code))
			w.Text(s.LastRefusal.Message)
		}
	}
	return w
}

func readStatuses(r *exchange.Reader) map[string]Status {
	bySite := map[string]Status{}
	for range r.List() {
		site, s := r.Text(), Status{deletedAt: int64(r.Below(latestMillisecond))}
		if at := r.Below(latestMillisecond); at != 0 {
			s.LastVisit = &LastVisit{At: time.UnixMilli(int64(at)).UTC(), Path: r.Text()}
		}
		if at := r.Below(latestMillisecond); at != 0 {
			s.LastRefusal = &LastRefusal{At: time.UnixMilli(int64(at)).UTC(), Code: wire.Code(r.Text()), Message: r.Text()}
		}
		bySite[site] = s
	}
	return bySite
}
