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
	// deletedAt is when the site was deleted, in Unix milliseconds. What other servers heard before that is ignored.
	deletedAt int64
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
	// revision rises with every change.
	revision uint64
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
	s.revision++
}

func (rc *Receiver) timestamp() time.Time { return rc.now().UTC().Truncate(time.Millisecond) }

// Refused notes a refusal, if there is such a site.
func (rc *Receiver) Refused(ctx context.Context, id string, code wire.Code, message string) {
	if site, err := rc.sites.Get(ctx, id); err == nil {
		rc.statuses.edit(site.ID, func(s *Status) { s.LastRefusal = &LastRefusal{At: rc.timestamp(), Code: code, Message: message} })
	}
}

// Status returns a site's status.
func (rc *Receiver) Status(site string) Status {
	rc.statuses.mu.Lock()
	defer rc.statuses.mu.Unlock()
	return rc.statuses.bySite[site]
}

// Forget drops the status of a deleted site.
func (rc *Receiver) Forget(site string) {
	if rc.statuses.shared {
		rc.statuses.edit(site, func(s *Status) { *s = Status{deletedAt: rc.now().UnixMilli()} })
		return
	}
	rc.statuses.mu.Lock()
	defer rc.statuses.mu.Unlock()
	delete(rc.statuses.bySite, site)
}
