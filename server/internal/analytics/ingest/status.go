package ingest

import (
	"context"
	"sync"
	"time"

	"github.com/headcount/headcount/core/wire"
)

const maxStatuses = 10_000

// Status is what was last heard from a site's pages. It holds nothing about a visitor.
type Status struct {
	LastVisit   *LastVisit   `json:"last_visit"`
	LastRefusal *LastRefusal `json:"last_refusal"`
	// forgotten is when the site was deleted, in Unix milliseconds. What other servers heard before that is void.
	forgotten int64
}

// LastVisit is when a visit arrived, and on which page.
type LastVisit struct {
	At   time.Time `json:"at"`
	Path string    `json:"path"`
}

// LastRefusal is when a visit or a Hello was refused, and why.
type LastRefusal struct {
	At      time.Time `json:"at"`
	Code    wire.Code `json:"code"`
	Message string    `json:"message"`
}

type statuses struct {
	mu     sync.Mutex
	bySite map[string]Status
	// edition rises with every change.
	edition uint64
	// shared says that other servers hold statuses too.
	shared bool
}

func (s *statuses) edit(site string, change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, known := s.bySite[site]
	if !known && len(s.bySite) >= maxStatuses {
		for other := range s.bySite {
			delete(s.bySite, other)
			break
		}
	}
	change(&status)
	s.bySite[site] = status
	s.edition++
}

func (d *Desk) stamp() time.Time { return d.now().UTC().Truncate(time.Millisecond) }

// Refused notes a refusal, if there is such a site.
func (d *Desk) Refused(ctx context.Context, id string, code wire.Code, message string) {
	if site, err := d.sites.Get(ctx, id); err == nil {
		d.statuses.edit(site.ID, func(s *Status) { s.LastRefusal = &LastRefusal{At: d.stamp(), Code: code, Message: message} })
	}
}

// Status returns a site's status.
func (d *Desk) Status(site string) Status {
	d.statuses.mu.Lock()
	defer d.statuses.mu.Unlock()
	return d.statuses.bySite[site]
}

// Forget drops the status of a deleted site.
func (d *Desk) Forget(site string) {
	if d.statuses.shared {
		d.statuses.edit(site, func(s *Status) { *s = Status{forgotten: d.now().UnixMilli()} })
		return
	}
	d.statuses.mu.Lock()
	defer d.statuses.mu.Unlock()
	delete(d.statuses.bySite, site)
}
